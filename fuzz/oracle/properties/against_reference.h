// The value and each mode against a plain implementation that the user gives.
#pragma once

#include "oracle/effort.h"
#include "oracle/subject.h"

namespace jacfuzz {

class ReferenceCheck {
 public:
  // The target must have a reference. The case and the effort must outlive this.
  ReferenceCheck(Target& target, const Case& c, const Effort& effort);

  // Of the case, or of a lower derivative of it.
  Judgement judge(const Subject& subject);

 private:
  std::optional<Judgement> unlike_results(const Subject& subject) const;
  Judgement judge_mode(const Subject& subject, Mode mode);
  std::optional<Judgement> fault_of_the_reference(bool thorough) const;

  Target& reference_;
  Case widened_;
  std::unique_ptr<Function> function_;
  const Effort& effort_;
};

}  // namespace jacfuzz
