#include "jacfuzz/big_float.h"

#include <mpfr.h>

#include <ctime>
#include <utility>

namespace jacfuzz::math {
namespace {

thread_local int working_bits = 128;
thread_local int open_scopes = 0;
thread_local double seconds_in_scopes = 0;

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

struct Mpfr {
  static_assert(sizeof(mpfr_t) <= sizeof(BigFloat::storage_));
  static mpfr_ptr of(BigFloat& x) { return reinterpret_cast<mpfr_ptr>(x.storage_.data()); }
  static mpfr_srcptr of(const BigFloat& x) {
    return reinterpret_cast<mpfr_srcptr>(x.storage_.data());
  }
  // A number that was moved from has no digits.
  static bool alive(const BigFloat& x) { return of(x)->_mpfr_d != nullptr; }
  static mpfr_ptr revived(BigFloat& x) {
    if (!alive(x)) mpfr_init2(of(x), working_bits);
    return of(x);
  }

  template <class Function, class... Operands>
  static BigFloat call(Function function, const Operands&... operands) {
    BigFloat result;
    function(of(result), of(operands)..., MPFR_RNDN);
    return result;
  }
};

BigFloat::Precision::Precision(int bits) : previous_(std::exchange(working_bits, bits)) {
  if (open_scopes++ == 0) seconds_in_scopes -= thread_seconds();
}

BigFloat::Precision::~Precision() {
  working_bits = previous_;
  if (--open_scopes == 0) seconds_in_scopes += thread_seconds();
}

int BigFloat::precision() { return working_bits; }

double BigFloat::seconds_spent() {
  return seconds_in_scopes + (open_scopes > 0 ? thread_seconds() : 0);
}

BigFloat::BigFloat(double value) : storage_() {
  mpfr_init2(Mpfr::of(*this), working_bits);
  if (value == 0) {
    mpfr_set_zero(Mpfr::of(*this), std::signbit(value) ? -1 : 1);
  } else {
    mpfr_set_d(Mpfr::of(*this), value, MPFR_RNDN);
  }
}

BigFloat::BigFloat(const BigFloat& other) : storage_() { *this = other; }

BigFloat::BigFloat(BigFloat&& other) noexcept : storage_(std::exchange(other.storage_, {})) {}

BigFloat& BigFloat::operator=(const BigFloat& other) {
  if (this != &other) mpfr_set(Mpfr::revived(*this), Mpfr::of(other), MPFR_RNDN);
  return *this;
}

BigFloat& BigFloat::operator=(BigFloat&& other) noexcept {
  std::swap(storage_, other.storage_);
  return *this;
}

BigFloat::~BigFloat() {
  if (Mpfr::alive(*this)) mpfr_clear(Mpfr::of(*this));
}

BigFloat::operator double() const { return mpfr_get_d(Mpfr::of(*this), MPFR_RNDN); }

#define JACFUZZ_DEFINE_OPERATOR(symbol, function)                           \
  BigFloat& BigFloat::operator symbol##=(const BigFloat & other) {          \
    function(Mpfr::of(*this), Mpfr::of(*this), Mpfr::of(other), MPFR_RNDN); \
    return *this;                                                           \
  }                                                                         \
  BigFloat operator symbol(const BigFloat& a, const BigFloat& b) {          \
    return Mpfr::call(function, a, b);                                      \
  }
JACFUZZ_DEFINE_OPERATOR(+, mpfr_add)
JACFUZZ_DEFINE_OPERATOR(-, mpfr_sub)
JACFUZZ_DEFINE_OPERATOR(*, mpfr_mul)
JACFUZZ_DEFINE_OPERATOR(/, mpfr_div)

BigFloat operator-(const BigFloat& x) { return Mpfr::call(mpfr_neg, x); }

bool operator==(const BigFloat& a, const BigFloat& b) {
  return mpfr_equal_p(Mpfr::of(a), Mpfr::of(b)) != 0;
}

std::partial_ordering operator<=>(const BigFloat& a, const BigFloat& b) {
  if (isnan(a) || isnan(b)) return std::partial_ordering::unordered;
  return mpfr_cmp(Mpfr::of(a), Mpfr::of(b)) <=> 0;
}

#define JACFUZZ_DEFINE_UNARY(name, mpfr_name) \
  BigFloat name(const BigFloat& x) { return Mpfr::call(mpfr_##mpfr_name, x); }
#define JACFUZZ_DEFINE_BINARY(name, mpfr_name) \
  BigFloat name(const BigFloat& a, const BigFloat& b) { return Mpfr::call(mpfr_##mpfr_name, a, b); }
// Reducing an argument takes time that grows with its exponent, which can reach billions.
#define JACFUZZ_DEFINE_PERIODIC(name, mpfr_name)                                     \
  BigFloat name(const BigFloat& x) {                                                 \
    if (mpfr_regular_p(Mpfr::of(x)) && mpfr_get_exp(Mpfr::of(x)) > 8192) return NAN; \
    return Mpfr::call(mpfr_##mpfr_name, x);                                          \
  }
JACFUZZ_UNARY_FUNCTIONS(JACFUZZ_DEFINE_UNARY)
JACFUZZ_PERIODIC_FUNCTIONS(JACFUZZ_DEFINE_PERIODIC)
JACFUZZ_BINARY_FUNCTIONS(JACFUZZ_DEFINE_BINARY)

bool isfinite(const BigFloat& x) { return mpfr_number_p(Mpfr::of(x)) != 0; }
bool isinf(const BigFloat& x) { return mpfr_inf_p(Mpfr::of(x)) != 0; }
bool isnan(const BigFloat& x) { return mpfr_nan_p(Mpfr::of(x)) != 0; }
bool signbit(const BigFloat& x) { return mpfr_signbit(Mpfr::of(x)) != 0; }

BigFloat ldexp(const BigFloat& x, int exponent) {
  BigFloat result;
  mpfr_mul_2si(Mpfr::of(result), Mpfr::of(x), exponent, MPFR_RNDN);
  return result;
}

BigFloat lgamma(const BigFloat& x) {
  BigFloat result;
  int sign = 0;
  mpfr_lgamma(Mpfr::of(result), &sign, Mpfr::of(x), MPFR_RNDN);
  return result;
}

BigFloat digamma(const BigFloat& x) { return Mpfr::call(mpfr_digamma, x); }

BigFloat zeta(unsigned n) {
  BigFloat result;
  mpfr_zeta_ui(Mpfr::of(result), n, MPFR_RNDN);
  return result;
}

BigFloat big_pi() { return Mpfr::call(mpfr_const_pi); }

}  // namespace jacfuzz::math
