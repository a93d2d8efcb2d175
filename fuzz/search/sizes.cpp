#include "search/sizes.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {
namespace {

constexpr int highest_exponent = 13;
// Nothing counts the work inside a C++ function, which may grow with the cube of a size.
constexpr int highest_uncounted_exponent = 11;
constexpr double largest_dense_jacobian = 0x1p21;  // 16 MB.
constexpr int small_between_lengths = 3;
constexpr int small_between_edges = 31;
constexpr double share_of_edges = 0.25;  // Of the work of a run, once the sweep is done.

}  // namespace

SizeSweep::SizeSweep(Generator& generator, Target& target, std::uint64_t seed)
    : generator_(generator),
      target_(target),
      traits_(target.traits()),
      random_(Random(seed).bits()) {}

bool SizeSweep::is_done(const Progress& size) const {
  return size.arrived && (size.top == 0 || size.dtypes_done == generator_.dtype_count());
}

bool SizeSweep::is_under_way() const {
  return base_ && !std::ranges::all_of(sizes_, [&](const Progress& size) { return is_done(size); });
}

std::optional<Case> SizeSweep::next(bool urgent) {
  if (!base_ || sizes_.empty()) return std::nullopt;
  const bool sweeping = is_under_way();
  const bool due = sweeping ? small_in_a_row_ >= small_between_lengths
                            : small_in_a_row_ >= small_between_edges &&
                                  large_work_ <= share_of_edges * all_work_;
  if (!due && !(urgent && sweeping)) return std::nullopt;
  std::optional<Case> c = sweeping ? sweep_on() : any_edge();
  large_now_ = c.has_value();
  small_in_a_row_ = 0;
  return c;
}

std::optional<Case> SizeSweep::resized(const Case& c, std::size_t size, int length) const {
  std::optional<Case> larger = generator_.resized(c, size, length);
  return larger && target_.work(*larger) <= largest_dense_jacobian ? larger : std::nullopt;
}

// At the top every dtype gets positive values, whose sums do not cancel.
std::optional<Case> SizeSweep::sweep_on() {
  while (base_ && is_under_way()) {
    const std::size_t k = next_size_++ % sizes_.size();
    Progress& size = sizes_[k];
    if (is_done(size)) continue;
    const int length = (1 << (size.arrived ? size.top : size.exponent)) + (size.off_edge ? 0 : 1);
    const std::size_t dtype = size.arrived ? size.dtypes_done++ : size.cases + k;
    const Theme theme{.dtype_turn = dtype,
                      .flavour = Flavour::ordinary,
                      .like = &*base_,
                      .recipe = size.arrived ? Recipe::Kind::positive : Recipe::Kind::normal};
    std::optional<Case> c = resized(generator_.draw_as(theme, random_), k, length);
    if (c && !size.arrived) swept_now_ = k;
    // A bound may have cut it short.
    if (!c || generator_.sizes_of(*c).at(k) < length - 1) size.arrived = true;
    if (c) return c;
  }
  return std::nullopt;
}

std::optional<Case> SizeSweep::any_edge() {
  constexpr int lowest = 4;
  const std::size_t k = random_.below(sizes_.size());
  if (!base_ || sizes_[k].top < lowest) return std::nullopt;
  const int power = 1 << random_.between(lowest, sizes_[k].top);
  const int length = random_.pick(
      {power - 1, power, power, power + 1, 3 * power / 4, random_.between(power / 2, power)});
  const Theme theme{.dtype_turn = random_.bits() >> 1U,
                    .like = &*base_,
                    .recipe = random_.chance(0.3) ? Recipe::Kind::positive : Recipe::Kind::normal};
  return resized(generator_.draw_as(theme, random_), k, length);
}

void SizeSweep::note(const Case& c, bool may_be_a_base, Verdict verdict, CaseWork work) {
  all_work_ += work.all;
  if (std::exchange(large_now_, false)) {
    large_work_ += work.all;
    if (const auto k = std::exchange(swept_now_, {})) advance(sizes_[*k], verdict, work);
    return;
  }
  ++small_in_a_row_;
  if (!may_be_a_base || !c.vmap.empty() || c.inputs.size() < c.program[0].args.size()) return;
  // The sweep starts from one base case. Its axes should be longer than 1, which hides faults, and
  // short enough for one of them to grow.
  const std::vector<int> lengths = generator_.sizes_of(c);
  const auto modest = [](int length) { return length >= 2 && length <= 6; };
  const bool may_change = next_size_ == 0 || !is_under_way();
  if (base_ ? may_change && !lengths.empty() && std::ranges::all_of(lengths, modest)
            : !lengths.empty())
    base_ = c;
  if (sizes_.empty())
    sizes_.resize(lengths.size(), {.exponent = traits_.traces_each_shape ? 7 : 5});
}

void SizeSweep::advance(Progress& size, Verdict verdict, CaseWork work) const {
  const bool accepted = verdict != Verdict::out_of_domain;
  if (accepted) size.top = size.exponent;
  if (!accepted && !std::exchange(size.off_edge, true)) return;
  const int steps = doublings(size, work);
  ++size.cases;
  if (verdict == Verdict::inconclusive && !std::exchange(size.retried, true)) return;
  size.retried = false;
  size.last_exponent = size.exponent;
  size.last_work = work;
  const int highest = traits_.costly_calls ? highest_exponent : highest_uncounted_exponent;
  size.arrived = size.arrived || !accepted || steps == 0 || size.exponent == highest;
  size.exponent = std::min(size.exponent + steps, highest);
}

int SizeSweep::doublings(const Progress& size, CaseWork work) const {
  // What doubling the length does to a part of the work.
  const auto growth = [&](double now, double before) {
    if (size.last_exponent == 0) return 2.0;
    const double per_doubling = std::pow(now / before, 1.0 / (size.exponent - size.last_exponent));
    return std::clamp(1.2 * per_doubling, 1.2, 8.0);
  };
  const double of_all = growth(work.all, std::max(size.last_work.all, 1e-4));
  // Overhead, such as compiling, hides how fast the rest grows.
  const double of_inner = growth(work.inner, std::max(size.last_work.inner, 1e-9));
  const auto expected = [&](int steps) {
    return std::max(work.all * std::pow(of_all, steps), work.inner * std::pow(of_inner, steps));
  };
  const double limit = traits_.traces_each_shape ? 3 : (traits_.costly_calls ? 0.7 : 0.1);
  // Each further length costs such a target its compilations.
  int steps = traits_.traces_each_shape ? 3 : 2;
  while (steps > 0 && expected(steps) >= limit) --steps;
  return steps;
}

}  // namespace jacfuzz
