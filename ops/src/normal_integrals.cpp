#include "normal_integrals.h"

#include <algorithm>

#include "scalar_functions.h"

namespace jacfuzz::math {
namespace {

template <class T>
T moment_by_series(const T& c, const T& length, int k) {
  const T linear = c * length;
  const T quadratic = length * length;
  const T tolerance = ldexp(T(1), -precision<T>() - 6);
  T previous = 0;
  T term = 1;
  T sum = 0;
  for (int n = 1; abs(term) + abs(previous) > tolerance; ++n) {
    sum += term / (n + k);
    previous = -(linear * term + quadratic * previous) / n;
    std::swap(previous, term);
  }
  for (int i = 0; i <= k; ++i) sum *= length;
  return sum;
}

// How deep the continued fraction below must start for its error to shrink to `bits`.
int fraction_depth(double c, int k, int bits) {
  c = std::min(c, 1e100);
  int depth = k + 1;
  for (double gained = 0; gained < bits + 4; ++depth) {
    const double divisor = (c + std::sqrt(c * c + 4 * depth)) / 2;
    gained += std::log2(divisor * divisor / depth);
  }
  return depth;
}

// The moment up to infinity, by t[k + 1] = k t[k - 1] - c t[k]. For large c that cancels, and is
// run backwards as a continued fraction.
template <class T>
T tail_moment(const T& c, int k) {
  if (c > std::sqrt(precision<T>() / 3.0)) {
    T ratio = 0;
    T product = 1;
    for (int n = fraction_depth(static_cast<double>(c), k, precision<T>()); n > 0; --n) {
      ratio = n / (c + ratio);
      if (n <= k) product *= ratio;
    }
    return product / (c + ratio);
  }
  T moment = sqrt(pi<T>() / 2) * exp(c * c / 2) * erfc(c / sqrt(T(2)));
  T before = 1;
  for (int n = 1; n <= k; ++n) {
    const T next = before - c * moment;
    before = n * moment;
    moment = next;
  }
  return moment;
}

}  // namespace

template <class T>
T density_ratio(const T& c, const T& s, int k) {
  T ratio = exp(-s * (c + s / 2));
  for (int i = 0; i < k && ratio != 0; ++i) ratio *= s;
  return ratio;
}

template <class T>
T density_moment(const T& c, const T& length, int k) {
  if (!isfinite(c) || !(length >= 0)) return NAN;
  if (length * (abs(c) + length / 2) < 3) return moment_by_series(c, length, k);
  // The difference of two tails, on the side where they are the smaller.
  const bool leftward = c + length / 2 < 0;
  const auto tail = [leftward](const T& from, int j) {
    return leftward ? tail_moment(-from, j) * (j % 2 == 0 ? -1 : 1) : tail_moment(from, j);
  };
  T moment = tail(c, k);
  if (length * (c + length / 2) > precision<T>() + 10 * k) return moment;
  T weight = density_ratio(c, length, k);
  for (int j = 0; j <= k; ++j) {
    moment -= weight * tail(c + length, j);
    weight *= (k - j) / length / (j + 1);
  }
  return moment;
}

template <class T>
T length_of_mass(const T& c, const T& mass) {
  T length = 0;
  if constexpr (!std::is_same_v<T, double>) {
    const double guess = length_of_mass(static_cast<double>(c), static_cast<double>(mass));
    if (std::isfinite(guess)) length = guess;
  }
  // Each step solves for an exponential density, which never passes the root.
  for (bool done = false; !done;) {
    const T missing = (mass - density_moment(c, length, 0)) / density_ratio(c, length, 0);
    const T share = (c + length) * missing;
    const T step = share == 0 ? missing : missing * (log1p(-share) / -share);
    length += step;
    done = converged(step, length);
  }
  return length;
}

template double density_ratio(const double&, const double&, int);
template BigFloat density_ratio(const BigFloat&, const BigFloat&, int);
template double density_moment(const double&, const double&, int);
template BigFloat density_moment(const BigFloat&, const BigFloat&, int);
template double length_of_mass(const double&, const double&);
template BigFloat length_of_mass(const BigFloat&, const BigFloat&);

}  // namespace jacfuzz::math
