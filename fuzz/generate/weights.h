// Adds a module's weights to the calls that another generator makes.
#pragma once

#include <memory>
#include <vector>

#include "generate/generator.h"

namespace jacfuzz {

struct Weights {
  std::vector<Input> own;  // As the module has them.
  // If not empty, the weights take the widest float dtype of the arguments, or else one of these.
  std::vector<DType> dtypes;
};

// Fresh weights are often all zero or one, which hides faults. So most cases move them a little.
std::unique_ptr<Generator> with_weights(std::unique_ptr<Generator> calls, Weights weights);

}  // namespace jacfuzz
