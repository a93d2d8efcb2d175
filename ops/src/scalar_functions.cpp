#include "scalar_functions.h"

#include <vector>

namespace jacfuzz::math {
namespace {

template <class T>
bool negligible(const T& term, const T& sum) {
  return !(abs(term) > ldexp(abs(sum), -precision<T>() - 2));
}

template <class T>
T whole_power(const T& x, int n) {
  T product = 1;
  for (int i = 0; i < n; ++i) product *= x;
  return product;
}

// sin(pi x + quarters * pi / 2). The argument is reduced before it is multiplied, and so exactly.
template <class T>
T sin_pi(const T& x, int quarters) {
  T within_period = fmod(x, T(2));
  if (isnan(within_period)) return within_period;
  const T nearest = nearbyint(2 * within_period);
  const T angle = pi<T>() * (within_period - nearest / 2);
  const int quadrant = (static_cast<int>(static_cast<double>(nearest)) + quarters + 4) % 4;
  const T size = quadrant % 2 == 0 ? sin(angle) : cos(angle);
  return quadrant < 2 ? size : -size;
}

template <class T>
T sinc_series(const T& x, int n) {
  const T t = pi<T>() * x;
  const T minus_square = -t * t;
  T term = (n % 2 == 0 ? T(1) : t) * ((n + 1) / 2 % 2 == 0 ? 1 : -1);
  T sum = 0;
  for (int power = n % 2; !negligible(term, sum); power += 2) {
    sum += term / (power + n + 1);
    term *= minus_square / ((power + 1.0) * (power + 2));
  }
  return sum * whole_power(pi<T>(), n);
}

// Entry k is the Bernoulli number B(2k + 2), by Brent and Harvey's recurrence for tangent numbers.
template <class T>
std::vector<T> make_bernoulli_numbers(int count) {
  std::vector<T> numbers(count, T(1));
  for (int k = 1; k < count; ++k) numbers[k] = k * numbers[k - 1];
  for (int k = 1; k < count; ++k) {
    for (int j = k; j < count; ++j)
      numbers[j] = (j - k) * numbers[j - 1] + (j - k + 2) * numbers[j];
  }
  for (int k = 0; k < count; ++k) {
    const T power = ldexp(T(1), 2 * k + 2);
    numbers[k] *= (k % 2 == 0 ? 2 : -2) * (k + 1) / (power * (power - 1));
  }
  return numbers;
}

// Enough of them for an argument of half the precision.
template <class T>
const std::vector<T>& bernoulli_numbers() {
  thread_local std::vector<T> numbers;
  thread_local int bits = 0;
  if (bits < precision<T>()) {
    const int more = precision<T>() * 3 / 2;  // Room to grow, as the table takes cubic time.
    const BigFloat::Precision working(more);
    const BigFloat::Budget shared_by_all_cases(4);
    numbers = make_bernoulli_numbers<T>(more / 8 + 8);
    bits = more;
  }
  return numbers;
}

// The sum of (x + i)^-(n + 1) over i >= 0, for large x. For n = 0, where it diverges, -digamma(x).
template <class T>
T asymptotic_power_sum(const T& x, int n) {
  const T inverse = 1 / x;
  const T inverse_square = inverse * inverse;
  const T power = whole_power(inverse, n);
  T sum = (n == 0 ? -log(x) : power / n) + power * inverse / 2;
  T factor = power * inverse_square * (n + 1) / 2;
  double k = 2;
  for (const T& bernoulli : bernoulli_numbers<T>()) {
    const T term = bernoulli * factor;
    if (negligible(term, sum)) break;
    sum += term;
    factor *= inverse_square * ((k + n) * (k + n + 1)) / ((k + 1) * (k + 2));
    k += 2;
  }
  return sum;
}

template <class T>
T polygamma_of_positive(T x, int n) {
  const T large = precision<T>() / 2.0;
  const T one = 1;
  T sum = 0;
  for (; x < large; x += one) sum += whole_power(one / x, n + 1);
  sum += asymptotic_power_sum(x, n);
  for (int i = 1; i <= n; ++i) sum *= -i;
  return -sum;
}

// The n-th derivative of pi cot(pi x), which is a polynomial in the cotangent.
template <class T>
T cotangent_derivative(const T& x, int n) {
  std::vector<double> coefficients{0, 1};
  for (int order = 0; order < n; ++order) {
    std::vector<double> next(order + 3);
    for (int k = 1; k <= order + 1; ++k) {
      next[k - 1] -= k * coefficients[k];
      next[k + 1] -= k * coefficients[k];
    }
    coefficients = std::move(next);
  }
  const T cotangent = sin_pi(x, 1) / sin_pi(x, 0);
  T sum = coefficients[n + 1];
  for (int k = n; k >= 0; --k) sum = sum * cotangent + coefficients[k];
  return sum * whole_power(pi<T>(), n + 1);
}

// Stirling's series, at an argument that the recurrence has made large enough.
BigFloat log_gamma_of_positive(BigFloat x) {
  const BigFloat large = BigFloat::precision() / 2.0;
  const BigFloat one = 1;
  BigFloat product = 1;
  for (; x < large; x += one) product *= x;
  BigFloat sum = (x - 0.5) * log(x) - x + log(sqrt(2 * big_pi()) / product);
  BigFloat power = one / x;
  const BigFloat inverse_square = power * power;
  double k = 2;
  for (const BigFloat& bernoulli : bernoulli_numbers<BigFloat>()) {
    const BigFloat term = bernoulli * power / (k * (k - 1));
    if (negligible(term, one)) break;
    sum += term;
    power *= inverse_square;
    k += 2;
  }
  return sum;
}

}  // namespace

BigFloat log_gamma(const BigFloat& x) {
  if (!isfinite(x)) return abs(x);
  if (x == 1 || x == 2) return 0;
  BigFloat y;
  const BigFloat::Precision guarded(BigFloat::precision() + 80);  // The terms cancel near a root.
  const BigFloat wide = x > 0 ? log_gamma_of_positive(x)
                              : log(big_pi() / abs(sin_pi(x, 0))) - log_gamma_of_positive(1 - x);
  y = wide;
  return y;
}

template <class T>
T erfinv(const T& x) {
  const T size = abs(x);
  if (!(size < 1)) return size == 1 ? x * HUGE_VAL : T(NAN);
  // Winitzki's approximation starts Halley's method.
  const bool central = size < 0.5;
  const T depth = -log((1 - size) * (1 + size));
  const T middle = 4.33 - depth / 2;
  T y = central ? size * 0.9 : sqrt(sqrt(middle * middle + depth / 0.147) - middle);
  for (bool done = false; !done;) {
    const T newton = (central ? erf(y) - size : 1 - size - erfc(y)) / erf_slope(y);
    const T step = newton / (1 + y * newton);
    y -= step;
    done = converged(step * (1 + y * y), y);
  }
  return copysign(y, x);
}

template <class T>
T sinc_derivative(const T& x, int n) {
  if (abs(x) < 0.25) return sinc_series(x, n);
  // Leibniz's rule on x sinc(x) = sin(pi x) / pi.
  T scale = 1 / pi<T>();
  T derivative = 0;
  for (int k = 0; k <= n; ++k) {
    derivative = (scale * sin_pi(x, k) - k * derivative) / x;
    scale *= pi<T>();
  }
  return derivative;
}

template <class T>
T polygamma(const T& x, int n) {
  if (x < 0 && x == floor(x)) return NAN;
  T y = x < 0 ? (n % 2 == 0 ? 1 : -1) * polygamma_of_positive(1 - x, n) - cotangent_derivative(x, n)
              : polygamma_of_positive(x, n);
  if constexpr (std::is_same_v<T, double>) {
    // Beside a root of digamma the terms cancel.
    if (n == 0 && abs(y) < 1e-4) {
      const BigFloat::Precision wider(128);
      y = static_cast<double>(polygamma(BigFloat(x), n));
    }
  }
  return y;
}

template double erfinv(const double&);
template BigFloat erfinv(const BigFloat&);
template double sinc_derivative(const double&, int);
template BigFloat sinc_derivative(const BigFloat&, int);
template double polygamma(const double&, int);
template BigFloat polygamma(const BigFloat&, int);

}  // namespace jacfuzz::math
