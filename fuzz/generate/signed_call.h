// Reads a case of one step as a call of a signature.
#pragma once

#include "case/case.h"
#include "generate/domain.h"
#include "generate/extents.h"

namespace jacfuzz {

struct SignedCall {
  struct Argument {
    const Signature::Parameter* parameter;
    std::string input;
  };
  std::vector<Argument> arguments;  // The tensors that are given.
  Extents extents;
};

// Empty unless the shapes, values and options fit. The op and the dtypes are not looked at.
std::optional<SignedCall> read_call(const Signature& signature, const ExtentSpace& space,
                                    const Case& c, bool any_values = false);
Setting setting_of(const Signature& signature, const Case& c, const Signature::Parameter& p,
                   const Extents& extents);

// A function that is only ever given symmetric or triangular matrices need not be right about
// others. So differences keep them so, and a sparse one keeps to the triangle that its example has.
Signature beside_an_example(Signature signature, const Case* example);
// Gives a case's first inputs the names, sets and constants that the signature has for them.
Case as_a_call_of(const Signature& signature, Case c);

}  // namespace jacfuzz
