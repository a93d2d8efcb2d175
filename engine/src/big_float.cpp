#include "jacfuzz/big_float.h"

#include <mpfr.h>

#include <bit>
#include <ctime>
#include <string_view>
#include <utility>
#include <vector>

namespace jacfuzz::math {
namespace {

thread_local int working_bits = 128;
thread_local int open_scopes = 0;
thread_local double seconds_in_scopes = 0;
thread_local double nanoseconds_left = INFINITY;

// The cost of an operation, in multiplications.
constexpr double addition = 0.1;
constexpr double multiplication = 1;
constexpr double division = 2;

consteval double cost_of(std::string_view function) {
  if (function == "abs" || function == "copysign" || function.starts_with("rint")) return addition;
  if (function == "sqrt" || function == "hypot" || function == "fmod") return 2 * division;
  return function.starts_with("erf") ? 1500 : 100;
}

void charge(double multiplications) {
  const double limbs = working_bits / 64.0;
  nanoseconds_left -= 30 + multiplications * (20 + 0.6 * limbs * limbs);
  if (nanoseconds_left < 0) throw BigFloat::OverBudget();
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

// Kernels make and drop numbers all the time, so their digits are recycled, by powers of two.
class DigitPool {
 public:
  DigitPool() = default;
  DigitPool(const DigitPool&) = delete;
  DigitPool& operator=(const DigitPool&) = delete;
  ~DigitPool() {
    for (std::vector<mp_limb_t*>& blocks : spare_) {
      for (mp_limb_t* block : std::exchange(blocks, {})) delete[] block;
    }
    closed_ = true;
  }

  mp_limb_t* take(mpfr_prec_t bits) {
    const int size = size_class(bits);
    std::vector<mp_limb_t*>& blocks = spare_[size];
    if (blocks.empty()) return new mp_limb_t[std::size_t{1} << size];
    mp_limb_t* block = blocks.back();
    blocks.pop_back();
    return block;
  }

  void give_back(mp_limb_t* block, mpfr_prec_t bits) {
    const int size = size_class(bits);
    if (closed_ || spare_[size].size() << size >= most_spare_limbs) {
      delete[] block;
    } else {
      spare_[size].push_back(block);
    }
  }

 private:
  static constexpr std::size_t most_spare_limbs = 1 << 18;
  static int size_class(mpfr_prec_t bits) {
    return static_cast<int>(std::bit_width(static_cast<unsigned>(bits - 1) / GMP_NUMB_BITS));
  }

  std::array<std::vector<mp_limb_t*>, 32> spare_;
  static thread_local bool closed_;  // Other thread-local numbers may outlive the pool.
};
thread_local bool DigitPool::closed_ = false;
thread_local DigitPool digit_pool;

void initialise(mpfr_ptr x) {
  mpfr_custom_init_set(x, MPFR_ZERO_KIND, 0, working_bits, digit_pool.take(working_bits));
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
    if (!alive(x)) initialise(of(x));
    return of(x);
  }

  template <class Function, class... Operands>
  static BigFloat call(double cost, Function function, const Operands&... operands) {
    charge(cost);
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

BigFloat::Budget::Budget(double seconds)
    : previous_(std::exchange(nanoseconds_left, 1e9 * seconds)) {}

BigFloat::Budget::~Budget() { nanoseconds_left = previous_; }

int BigFloat::precision() { return working_bits; }

double BigFloat::seconds_spent() {
  return seconds_in_scopes + (open_scopes > 0 ? thread_seconds() : 0);
}

BigFloat::BigFloat(double value) : storage_() {
  initialise(Mpfr::of(*this));
  if (value != 0 || std::signbit(value)) mpfr_set_d(Mpfr::of(*this), value, MPFR_RNDN);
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
  if (!Mpfr::alive(*this)) return;
  digit_pool.give_back(Mpfr::of(*this)->_mpfr_d, mpfr_get_prec(Mpfr::of(*this)));
}

BigFloat::operator double() const { return mpfr_get_d(Mpfr::of(*this), MPFR_RNDN); }

#define JACFUZZ_DEFINE_OPERATOR(symbol, function, cost)                     \
  BigFloat& BigFloat::operator symbol##=(const BigFloat & other) {          \
    charge(cost);                                                           \
    function(Mpfr::of(*this), Mpfr::of(*this), Mpfr::of(other), MPFR_RNDN); \
    return *this;                                                           \
  }                                                                         \
  BigFloat operator symbol(const BigFloat& a, const BigFloat& b) {          \
    return Mpfr::call(cost, function, a, b);                                \
  }
JACFUZZ_DEFINE_OPERATOR(+, mpfr_add, addition)
JACFUZZ_DEFINE_OPERATOR(-, mpfr_sub, addition)
JACFUZZ_DEFINE_OPERATOR(*, mpfr_mul, multiplication)
JACFUZZ_DEFINE_OPERATOR(/, mpfr_div, division)

BigFloat operator-(const BigFloat& x) { return Mpfr::call(addition, mpfr_neg, x); }

bool operator==(const BigFloat& a, const BigFloat& b) {
  return mpfr_equal_p(Mpfr::of(a), Mpfr::of(b)) != 0;
}

std::partial_ordering operator<=>(const BigFloat& a, const BigFloat& b) {
  if (isnan(a) || isnan(b)) return std::partial_ordering::unordered;
  return mpfr_cmp(Mpfr::of(a), Mpfr::of(b)) <=> 0;
}

#define JACFUZZ_DEFINE_UNARY(name, mpfr_name) \
  BigFloat name(const BigFloat& x) { return Mpfr::call(cost_of(#mpfr_name), mpfr_##mpfr_name, x); }
#define JACFUZZ_DEFINE_BINARY(name, mpfr_name)                      \
  BigFloat name(const BigFloat& a, const BigFloat& b) {             \
    return Mpfr::call(cost_of(#mpfr_name), mpfr_##mpfr_name, a, b); \
  }
// Reducing an argument takes time that grows with its exponent, which can reach billions.
#define JACFUZZ_DEFINE_PERIODIC(name, mpfr_name)                                     \
  BigFloat name(const BigFloat& x) {                                                 \
    if (mpfr_regular_p(Mpfr::of(x)) && mpfr_get_exp(Mpfr::of(x)) > 8192) return NAN; \
    return Mpfr::call(cost_of(#mpfr_name), mpfr_##mpfr_name, x);                     \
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

// MPFR's series for erf cancels at the root of 3, and aborts if over a thousand bits do.
static bool aborts_erf(const BigFloat& x) { return abs(x * x - 3) < 0x1p-900; }

BigFloat erf(const BigFloat& x) {
  return aborts_erf(x) ? 1 - erfc(x) : Mpfr::call(cost_of("erf"), mpfr_erf, x);
}

BigFloat erfc(const BigFloat& x) {
  if (!aborts_erf(x)) return Mpfr::call(cost_of("erfc"), mpfr_erfc, x);
  const BigFloat tail =
      Mpfr::call(cost_of("erfc"), mpfr_gamma_inc, BigFloat(0.5), x * x) / sqrt(big_pi());
  return x > 0 ? tail : 2 - tail;
}

BigFloat lgamma(const BigFloat& x) {
  BigFloat result;
  int sign = 0;
  mpfr_lgamma(Mpfr::of(result), &sign, Mpfr::of(x), MPFR_RNDN);
  return result;
}

BigFloat digamma(const BigFloat& x) { return Mpfr::call(cost_of("digamma"), mpfr_digamma, x); }

BigFloat zeta(unsigned n) {
  BigFloat result;
  mpfr_zeta_ui(Mpfr::of(result), n, MPFR_RNDN);
  return result;
}

BigFloat big_pi() { return Mpfr::call(addition, mpfr_const_pi); }

}  // namespace jacfuzz::math
