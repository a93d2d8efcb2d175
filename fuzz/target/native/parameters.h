// Holds inputs and signatures against the C++ types that are to take them. All throw BadInput.
#pragma once

#include <string>

#include "generate/signature.h"
#include "jacfuzz/black_box.h"

namespace jacfuzz {

// That the function has rules, and that each of them can be checked.
void check_rules(const BlackBox& f);

// `what` names the callable, such as "the jvp of norm".
void check_arguments(const Callable& callable, const Tensors& args, const std::string& what);

// The signature, with the dtypes of the function's parameters.
Signature fit_signature(const BlackBox& f, Signature signature);

// A mistake in the use of the library, which must not pass for a finding about the function.
struct Misuse : BadInput {
  using BadInput::BadInput;
};

}  // namespace jacfuzz
