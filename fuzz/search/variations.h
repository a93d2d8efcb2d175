// The ways in which a call may differ from its example: an option, or a signature that lacks one of
// the example's coincidences. The function has shown that it takes them, or soon does. Nobody has
// asked for them, so a finding that needs one has to say so.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "generate/extension.h"
#include "oracle/decide/verdict.h"

namespace jacfuzz {

struct Variation {
  std::string what;  // Completes "It needs ...".
  std::string hold;  // Completes "To hold that fixed, ...". Empty if the user has asked for it.
  bool of_values = false;
  bool rare = false;  // Only its planned cases are checked.
  // Either an attribute of the step,
  std::string option;
  Attr value;
  // or the calls of another signature.
  std::unique_ptr<Generator> calls;

  // Of the cases that had it alone.
  int tried = 0;
  int decided = 0;
  std::string why_not;

  bool is_refused() const { return tried >= 3 && decided == 0; }
};

// Whether the user has asked for each of them, as with `one_of`.
inline bool all_asked_for(const std::vector<const Variation*>& variations) {
  return std::ranges::all_of(variations, &std::string::empty, &Variation::hold);
}

class Variations final : public Extension {
 public:
  Variations(std::unique_ptr<Generator> plain, std::vector<Variation> all,
             std::optional<Case> example);

  Case draw(Random& random) override;
  Case draw_as(const Theme& theme, Random& random) override;
  bool admits(const Case& c) const override;

  const std::vector<Variation>& all() const { return all_; }
  // A case with that variation and no other. Empty if the function refuses it, or none was drawn.
  std::optional<Case> draw_with(std::size_t variation, Theme theme, Random& random);
  // The example's own signature, with the options of the model.
  Case draw_like_the_example(const Case& model, const Theme& theme, Random& random);
  // Those that a case has. One of the signature comes first.
  std::vector<const Variation*> of(const Case& c) const;
  // Takes every case that was checked.
  void note(const Case& c, const Judgement& judgement);

 private:
  Case stripped(Case c) const override;
  Case extended(Case call, const Theme& theme, Random& random) const override;
  Case restored(const Case& model, Case call) const override;
  Generator& source_of(const Case& c) const override;
  const Variation* other_signature_of(const Case& call) const;

  std::vector<Variation> all_;
  std::optional<Case> example_;
};

}  // namespace jacfuzz
