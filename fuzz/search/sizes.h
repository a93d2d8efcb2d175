// Kernels go wrong at the edges of their tiles. So a sweep takes one size at a time up to 8,193, as
// far as the counted work of a case stays small. Later cases land beside powers of two.
#pragma once

#include <optional>
#include <vector>

#include "generate/generator.h"
#include "oracle/decide/verdict.h"

namespace jacfuzz {

struct CaseWork {
  double all = 0;
  double inner = 0;  // See count_inner_work.
};

class SizeSweep {
 public:
  SizeSweep(Generator& generator, Target& target, std::uint64_t seed);

  // A large case, if one is due. If `urgent`, any that the sweep has left is.
  std::optional<Case> next(bool urgent);
  // Takes every case that was checked, and its counted work. One that has passed, and that is like
  // the example, may give the other sizes of the large ones.
  void note(const Case& c, bool may_be_a_base, Verdict verdict, CaseWork work);
  bool is_under_way() const;

 private:
  // How far one size has got. Its lengths are powers of two, plus one.
  struct Progress {
    int exponent;           // Of the next length.
    int top = 0;            // The highest exponent that the function has accepted.
    bool off_edge = false;  // The function has refused one more than the power of two.
    bool retried = false;   // The next length has had a case that decided nothing.
    bool arrived = false;
    std::size_t dtypes_done = 0;  // At the top.
    int cases = 0;
    int last_exponent = 0;
    CaseWork last_work{};
  };

  bool is_done(const Progress& size) const;
  // Empty if the signature does not allow that size, or if the case would be too much work.
  std::optional<Case> resized(const Case& c, std::size_t size, int length) const;
  std::optional<Case> sweep_on();
  std::optional<Case> any_edge();
  void advance(Progress& size, Verdict verdict, CaseWork work) const;
  // How often the length doubles after a case of so much work. Zero ends the sweep of that size.
  int doublings(const Progress& size, CaseWork work) const;

  Generator& generator_;
  Target& target_;
  TargetTraits traits_;
  Random random_;
  std::vector<Progress> sizes_;
  std::optional<Case> base_;  // A small case that has passed, and gives the other sizes.
  std::size_t next_size_ = 0;
  std::optional<std::size_t> swept_now_;
  bool large_now_ = false;
  int small_in_a_row_ = 0;
  double large_work_ = 0;
  double all_work_ = 0;
};

}  // namespace jacfuzz
