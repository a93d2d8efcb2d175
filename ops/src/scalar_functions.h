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

// Whether a method that triples the correct digits at each step has finished with this one.
template <class T>
bool converged(const T& step, const T& root) {
  return !(abs(step) > ldexp(abs(root), -precision<T>() / 3 - 6));
}

template <class T>
T erf_slope(const T& x) {
  return 2 / sqrt(pi<T>()) * exp(-x * x);
}

template <class T>
T erfinv(const T& x);

// The n-th derivative of sin(pi x) / (pi x).
template <class T>
T sinc_derivative(const T& x, int n);

// lgamma, which in MPFR takes too long at thousands of bits.
inline double log_gamma(double x) { return std::lgamma(x); }
BigFloat log_gamma(const BigFloat& x);

// The n-th derivative of digamma.
template <class T>
T polygamma(const T& x, int n);

}  // namespace jacfuzz::math
