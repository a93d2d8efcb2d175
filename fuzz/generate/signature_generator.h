// Generates calls of a user's function from its signature.
#pragma once

#include <memory>
#include <vector>

#include "generate/generator.h"
#include "generate/signature.h"

namespace jacfuzz {

struct SignatureOptions {
  // All `float` parameters of a case share one of these.
  std::vector<DType> dtypes{DType::f32, DType::f64};
  DType integer_dtype = DType::i64;  // Of `int`.
  int min_size = 1;                  // Of the named sizes.
  int order = 1;
  bool vmap = false;     // Maps some cases over a batch, and batches the seeds of some.
  bool layouts = false;  // Varies memory layouts.
  // Draws many values for each shape, for a function that is compiled anew for every shape.
  bool reuse_shapes = false;
  Tolerance tolerance;
};

// Each case is one step of the op `call`, on an input for each parameter. Throws BadInput if no
// case fits the signature and the options.
std::unique_ptr<Generator> make_signature_generator(Signature signature, SignatureOptions options);

}  // namespace jacfuzz
