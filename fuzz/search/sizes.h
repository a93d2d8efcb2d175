// Kernels go wrong at the edges of their tiles. So one size at a time climbs to 8,193, as far as a
// case stays cheap, and later cases land beside powers of two.
#pragma once

#include <optional>
#include <vector>

#include "generate/generator.h"
#include "oracle/decide/verdict.h"

namespace jacfuzz {

class SizeLadder {
 public:
  // If `repeatable`, time has no say but that a slow case ends its climb.
  SizeLadder(Generator& generator, Target& target, std::uint64_t seed, bool repeatable);

  // A large case, if one is due. If `urgent`, any that the climb has left is.
  std::optional<Case> next(bool urgent);
  // Takes every case that was checked, and its processor time.
  void note(const Case& c, const Judgement& judgement, double seconds);
  bool is_climbing() const;

 private:
  struct Climb {
    int exponent;           // Of the next rung.
    int top = 0;            // The highest exponent that was decided.
    bool off_edge = false;  // The function has refused one more than the power of two.
    bool arrived = false;
    std::size_t dtypes_done = 0;  // At the top.
    int rungs = 0;
    int last_exponent = 0;
    double last_seconds = 0;
  };

  bool is_done(const Climb& climb) const;
  // Empty if the signature does not allow that size, or if the case would be too much work.
  std::optional<Case> resized(const Case& c, std::size_t size, int length) const;
  std::optional<Case> climb_on();
  std::optional<Case> any_edge();
  void advance(Climb& climb, bool decided, double seconds) const;
  // How far the next rung lies above one that took so long. Zero if there is to be none.
  int doublings(const Climb& climb, double seconds) const;

  Generator& generator_;
  Target& target_;
  TargetTraits traits_;
  Random random_;
  bool repeatable_;
  std::vector<Climb> climbs_;
  std::optional<Case> base_;  // A small case that has passed, and gives the other sizes.
  std::size_t next_size_ = 0;
  std::optional<std::size_t> climbing_now_;
  bool large_now_ = false;
  int small_in_a_row_ = 0;
  double large_seconds_ = 0;
  double all_seconds_ = 0;
};

}  // namespace jacfuzz
