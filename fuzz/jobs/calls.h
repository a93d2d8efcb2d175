// The calls that a caller's job describes: its signature, example, weights and variations.
#pragma once

#include "case/json_text.h"
#include "generate/signature_generator.h"
#include "search/variations.h"

namespace jacfuzz {

class Calls {
 public:
  // The job must outlive this.
  Calls(const Json& job, SignatureOptions options);

  // That of the job, or of one of its variations. Throws BadInput.
  Signature signature_of(const Json& holder) const;
  std::optional<Case> example_as(const Signature& signature) const;
  std::unique_ptr<Variations> with_variations(const std::optional<Case>& example) const;

 private:
  std::unique_ptr<Generator> generator_of(const Json& holder) const;

  const Json& job_;
  SignatureOptions options_;
  std::vector<Input> weights_;
  std::optional<Case> example_;
};

}  // namespace jacfuzz
