// Generates calls of a function from its signature.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "generate/generator.h"
#include "generate/signature.h"

namespace jacfuzz {

struct SignatureOptions {
  std::string op{call_op};
  // All `float` parameters of a case share one of these.
  std::vector<DType> dtypes{DType::f32, DType::f64};
  DType integer_dtype = DType::i64;  // Of `int`.
  int min_size = 1;                  // Of the named sizes.
  int order = 1;
  bool vmap = false;     // Runs some cases, or their tangents and cotangents, under vmap.
  bool layouts = false;  // Varies memory layouts.
  // Holds some float inputs constant. It is off for a rule that always differentiates all inputs,
  // since a singular constant would then put 0 * inf into the other derivatives.
  bool constants = true;
  bool aliases = false;     // Passes one tensor twice in some cases.
  bool few_shapes = false;  // Planned cases share their shapes, since each new one is compiled.
  // For one of a framework's many functions, which gets little time and must take any call. Most
  // cases are small and of order 1, and some mix dtypes.
  bool in_a_campaign = false;
  bool is_inferred = false;  // Its ranges then make no value ordinary.
  Tolerance tolerance;
};

// Each case is one step, with an input for each tensor and an attribute for each option. A null
// attribute stands for an optional tensor that is left out before one that is given. Throws
// BadInput if no case fits the signature and the options.
std::unique_ptr<Generator> make_signature_generator(Signature signature, SignatureOptions options);

}  // namespace jacfuzz
