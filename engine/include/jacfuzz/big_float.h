// The scalar functions that kernels use, for double and for the MPFR number of the reference.
#pragma once

#include <array>
#include <cmath>
#include <compare>
#include <cstddef>
#include <numbers>
#include <type_traits>

namespace jacfuzz::math {

// A number with the precision of the innermost BigFloat::Precision on this thread.
class BigFloat {
 public:
  class Precision {
   public:
    explicit Precision(int bits);
    ~Precision();
    Precision(const Precision&) = delete;
    Precision& operator=(const Precision&) = delete;

   private:
    int previous_;
  };
  // Limits the work done while it lives, or throws OverBudget. Work is estimated from the
  // operations and their precision, not timed, so that a verdict does not depend on the machine.
  class Budget {
   public:
    explicit Budget(double seconds);
    ~Budget();
    Budget(const Budget&) = delete;
    Budget& operator=(const Budget&) = delete;

   private:
    double previous_;
  };
  // No std::exception, which would pass for an op's own.
  struct OverBudget {};

  static int precision();
  // The processor time that this thread has spent within any Precision.
  static double seconds_spent();

  BigFloat() : BigFloat(0.0) {}
  BigFloat(double value);  // NOLINT(google-explicit-constructor): kernels mix in plain numbers.
  BigFloat(const BigFloat& other);
  BigFloat(BigFloat&& other) noexcept;
  BigFloat& operator=(const BigFloat& other);
  BigFloat& operator=(BigFloat&& other) noexcept;
  ~BigFloat();

  explicit operator double() const;

  BigFloat& operator+=(const BigFloat& other);
  BigFloat& operator-=(const BigFloat& other);
  BigFloat& operator*=(const BigFloat& other);
  BigFloat& operator/=(const BigFloat& other);

 private:
  friend struct Mpfr;
  alignas(8) std::array<std::byte, 32> storage_;
};

BigFloat operator-(const BigFloat& x);
BigFloat operator+(const BigFloat& a, const BigFloat& b);
BigFloat operator-(const BigFloat& a, const BigFloat& b);
BigFloat operator*(const BigFloat& a, const BigFloat& b);
BigFloat operator/(const BigFloat& a, const BigFloat& b);
bool operator==(const BigFloat& a, const BigFloat& b);
std::partial_ordering operator<=>(const BigFloat& a, const BigFloat& b);

// X(name in <cmath>, name in MPFR)
// clang-format off
#define JACFUZZ_UNARY_FUNCTIONS(X)                                                          \
  X(abs, abs) X(sqrt, sqrt) X(cbrt, cbrt) X(exp, exp) X(exp2, exp2) X(expm1, expm1)         \
  X(log, log) X(log1p, log1p) X(log2, log2) X(log10, log10) X(asin, asin) X(acos, acos)     \
  X(atan, atan) X(sinh, sinh) X(cosh, cosh) X(tanh, tanh) X(asinh, asinh) X(acosh, acosh)   \
  X(atanh, atanh) X(floor, rint_floor) X(ceil, rint_ceil) X(trunc, rint_trunc)              \
  X(nearbyint, rint_roundeven)
#define JACFUZZ_PERIODIC_FUNCTIONS(X) X(sin, sin) X(cos, cos) X(tan, tan)
#define JACFUZZ_BINARY_FUNCTIONS(X) \
  X(pow, pow) X(atan2, atan2) X(hypot, hypot) X(fmod, fmod) X(copysign, copysign)
// clang-format on

#define JACFUZZ_DECLARE_UNARY(name, mpfr_name) \
  using std::name;                             \
  BigFloat name(const BigFloat& x);
#define JACFUZZ_DECLARE_BINARY(name, mpfr_name) \
  using std::name;                              \
  BigFloat name(const BigFloat& a, const BigFloat& b);
JACFUZZ_UNARY_FUNCTIONS(JACFUZZ_DECLARE_UNARY)
JACFUZZ_PERIODIC_FUNCTIONS(JACFUZZ_DECLARE_UNARY)
JACFUZZ_BINARY_FUNCTIONS(JACFUZZ_DECLARE_BINARY)
#undef JACFUZZ_DECLARE_UNARY
#undef JACFUZZ_DECLARE_BINARY

using std::erf, std::erfc, std::isfinite, std::isinf, std::isnan, std::ldexp, std::lgamma,
    std::signbit;
bool isfinite(const BigFloat& x);
bool isinf(const BigFloat& x);
bool isnan(const BigFloat& x);
bool signbit(const BigFloat& x);
BigFloat ldexp(const BigFloat& x, int exponent);
BigFloat erf(const BigFloat& x);
BigFloat erfc(const BigFloat& x);
BigFloat lgamma(const BigFloat& x);
BigFloat digamma(const BigFloat& x);
// Riemann's zeta function at a whole number.
BigFloat zeta(unsigned n);
BigFloat big_pi();

template <class T>
T pi() {
  if constexpr (std::is_same_v<T, double>) {
    return std::numbers::pi;
  } else {
    return big_pi();
  }
}

// The bits in T's significand, for series and iterations that run until they converge.
template <class T>
int precision() {
  return std::is_same_v<T, double> ? 53 : BigFloat::precision();
}

}  // namespace jacfuzz::math
