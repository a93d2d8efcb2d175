// Functions of the singular values of a matrix that stay smooth where singular values tie, as
// the singular values and vectors themselves do not.
#pragma once

#include "jacfuzz/array.h"

namespace jacfuzz {

// What becomes of an eigenvalue w of x^T x.
enum class GramFunction : std::uint8_t {
  root,      // sqrt(w)
  inverse,   // 1 / w, or 0 if w is at most `cutoff` times the largest.
  largest,   // The largest keeps its value, which ties share. The others become 0.
  smallest,  // Likewise.
};

// The function of the matrix x^T x, for an extended x.
Array gram_function(Array x, GramFunction function, double cutoff = 0);

}  // namespace jacfuzz
