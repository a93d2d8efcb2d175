// Reads a case of one step as a call of a signature.
#pragma once

#include "case/case.h"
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
                                    const Case& c);

}  // namespace jacfuzz
