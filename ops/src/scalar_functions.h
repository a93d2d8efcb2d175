// Scalar functions that <cmath> and MPFR lack, for double and BigFloat.
#pragma once

#include "jacfuzz/big_float.h"

namespace jacfuzz::math {

template <class T>
T sigmoid(const T& x) {
  const T small = exp(-abs(x));
  return (x < 0 ? small : T(1)) / (1 + small);
}

template <class T>
T sigmoid_slope(const T& x) {
  const T small = exp(-abs(x));
  return small / ((1 + small) * (1 + small));
}

}  // namespace jacfuzz::math
