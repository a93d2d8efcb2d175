// One central difference in f64: the first look of the exact reference and of the fine one.
#pragma once

#include "oracle/reference/reference.h"

namespace jacfuzz {

// One for each input. A `fine` step is far smaller, and in proportion to a tiny input. Empty if the
// target cannot.
std::optional<Estimates> central_differences(const Subject& subject, const Block& block, bool fine);

}  // namespace jacfuzz
