// Lets Eigen's matrices hold BigFloat. The scalar functions are found by argument-dependent lookup.
#pragma once

#include <Eigen/Core>
#include <limits>

#include "jacfuzz/big_float.h"

template <>
struct std::numeric_limits<jacfuzz::math::BigFloat> : std::numeric_limits<double> {
  using BigFloat = jacfuzz::math::BigFloat;
  // Far beyond any value that matters, and a few products short of MPFR's own limit.
  static constexpr int max_exponent = 1 << 26;

  static BigFloat epsilon() { return ldexp(BigFloat(1), 1 - BigFloat::precision()); }
  static BigFloat min() { return ldexp(BigFloat(1), -max_exponent); }
  static BigFloat max() { return ldexp(BigFloat(1), max_exponent); }
  static BigFloat lowest() { return -max(); }
};

template <>
struct Eigen::NumTraits<jacfuzz::math::BigFloat>
    : Eigen::GenericNumTraits<jacfuzz::math::BigFloat> {
  enum : std::uint8_t { ReadCost = 10, AddCost = 50, MulCost = 100 };
  static Real dummy_precision() { return 1024 * epsilon(); }
};
