// The value and each mode against a plain implementation that the user gives.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

class ReferenceCheck {
 public:
  // The target must have a reference.
  ReferenceCheck(Target& target, const Case& c);

  // Empty if the reference works, and gives results of the same shapes.
  std::optional<Judgement> unlike_results(const Subject& subject) const;
  // Of the case, or of a lower derivative of it. The reference itself is held against finite
  // differences before an error, and always if it is `doubted`.
  Judgement judge(const Subject& subject, bool doubted);

 private:
  Judgement judge_mode(const Subject& subject, Mode mode, DType precision);
  std::optional<Judgement> fault_of_the_reference(const Subject& subject) const;

  Case widened_;
  std::unique_ptr<Function> function_;
};

}  // namespace jacfuzz
