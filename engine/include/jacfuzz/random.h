// Seeded random numbers. The standard distributions differ between libraries; a saved seed must
// not.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numbers>

namespace jacfuzz {

// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }
  // In [0, count).
  int below(std::size_t count) { return static_cast<int>(((bits() >> 32U) * count) >> 32U); }
  // In [low, high].
  int between(int low, int high) { return low + below(high - low + 1); }
  // In (0, 1).
  double unit() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }
  double uniform(double low, double high) { return low + (high - low) * unit(); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(unit()));
    return radius * std::cos(2 * std::numbers::pi * unit());
  }
  bool chance(double probability) { return unit() < probability; }
  double sign() { return (bits() & 1U) != 0 ? 1 : -1; }

  template <class Range>
  const auto& pick(const Range& range) {
    return std::data(range)[below(std::size(range))];
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return std::data(options)[below(options.size())];
  }

 private:
  std::uint64_t state_;
};

}  // namespace jacfuzz
