#include "search/sizes.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {
namespace {

constexpr int highest_exponent = 13;
constexpr double most_work = 0x1p21;  // A dense Jacobian of 16 MB.
constexpr int highest_repeatable_exponent = 7;
constexpr int small_between_rungs = 3;
constexpr int small_between_repeatable_rungs = 1;  // There are twice as many.
constexpr int small_between_edges = 31;

}  // namespace

SizeLadder::SizeLadder(Generator& generator, Target& target, std::uint64_t seed, bool repeatable)
    : generator_(generator),
      target_(target),
      traits_(target.traits()),
      random_(Random(seed).bits()),
      repeatable_(repeatable),
      climbs_(generator.size_names().size(), {.exponent = traits_.traces_each_shape ? 7 : 5}) {}

bool SizeLadder::is_done(const Climb& climb) const {
  return climb.arrived && (climb.top == 0 || climb.dtypes_done == generator_.dtype_count());
}

bool SizeLadder::is_climbing() const {
  return base_ && !std::ranges::all_of(climbs_, [&](const Climb& climb) { return is_done(climb); });
}

std::optional<Case> SizeLadder::next(bool urgent) {
  if (!base_ || climbs_.empty()) return std::nullopt;
  const bool climbing = is_climbing();
  // A target that compiles for each shape needs its time for the small ones too.
  const double share = traits_.traces_each_shape ? 0.2 : (climbing ? 0.75 : 0.3);
  const int between_rungs = repeatable_ ? small_between_repeatable_rungs : small_between_rungs;
  const bool due = small_in_a_row_ >= (climbing ? between_rungs : small_between_edges) &&
                   (repeatable_ || large_seconds_ <= share * all_seconds_);
  if (!due && !(urgent && climbing)) return std::nullopt;
  std::optional<Case> c = climbing ? climb_on() : any_edge();
  large_now_ = c.has_value();
  small_in_a_row_ = 0;
  return c;
}

std::optional<Case> SizeLadder::resized(const Case& c, std::size_t size, int length) const {
  std::optional<Case> larger = generator_.resized(c, size, length);
  return larger && target_.work(*larger) <= most_work ? larger : std::nullopt;
}

// At the top every dtype gets positive values, whose sums do not cancel.
std::optional<Case> SizeLadder::climb_on() {
  while (base_ && is_climbing()) {
    const std::size_t size = next_size_++ % climbs_.size();
    Climb& climb = climbs_[size];
    if (is_done(climb)) continue;
    const int length =
        (1 << (climb.arrived ? climb.top : climb.exponent)) + (climb.off_edge ? 0 : 1);
    const std::size_t dtype = climb.arrived ? climb.dtypes_done++ : climb.rungs + size;
    std::optional<Case> c =
        resized(generator_.with_plain_values(*base_, dtype, climb.arrived, random_), size, length);
    if (c && !climb.arrived) climbing_now_ = size;
    // A bound may have cut it short.
    if (!c || generator_.sizes_of(*c).at(size) < length - 1) climb.arrived = true;
    if (c) return c;
  }
  return std::nullopt;
}

std::optional<Case> SizeLadder::any_edge() {
  constexpr int lowest = 4;
  const std::size_t size = random_.below(climbs_.size());
  const int top =
      std::min(climbs_[size].top, repeatable_ ? highest_repeatable_exponent : highest_exponent);
  if (!base_ || top < lowest) return std::nullopt;
  const int power = 1 << random_.between(lowest, top);
  const int length = random_.pick(
      {power - 1, power, power, power + 1, 3 * power / 4, random_.between(power / 2, power)});
  Case c = generator_.with_plain_values(*base_, random_.bits() >> 1U, random_.chance(0.3), random_);
  generator_.vary_the_call(c, random_);
  return resized(c, size, length);
}

void SizeLadder::note(const Case& c, const Judgement& judgement, double seconds) {
  all_seconds_ += seconds;
  if (std::exchange(large_now_, false)) {
    large_seconds_ += seconds;
    if (const auto size = std::exchange(climbing_now_, {}))
      advance(climbs_[*size], judgement.verdict != Verdict::out_of_domain, seconds);
    return;
  }
  ++small_in_a_row_;
  if (climbs_.empty() || judgement.verdict != Verdict::ok || !c.vmap.empty() ||
      c.inputs.size() < c.program[0].args.size())
    return;
  // An axis of 1 hides much, and the climb is to have one base.
  const auto modest = [](int size) { return size >= 2 && size <= 6; };
  if (!base_ || (!is_climbing() && std::ranges::all_of(generator_.sizes_of(c), modest))) base_ = c;
}

void SizeLadder::advance(Climb& climb, bool decided, double seconds) const {
  if (decided) climb.top = climb.exponent;
  if (!decided && !std::exchange(climb.off_edge, true)) return;
  const int steps = doublings(climb, seconds);
  ++climb.rungs;
  climb.last_exponent = climb.exponent;
  climb.last_seconds = seconds;
  climb.arrived = climb.arrived || !decided || steps == 0 || climb.exponent == highest_exponent;
  climb.exponent = std::min(climb.exponent + steps, highest_exponent);
}

int SizeLadder::doublings(const Climb& climb, double seconds) const {
  const double patience = traits_.traces_each_shape ? 4 : 1;
  // A forecast would turn the jitter of quick cases into another run.
  if (repeatable_) return seconds < patience ? 1 : 0;
  // What doubling the size does to the time. At first that is mostly overhead.
  const double growth = climb.rungs == 0
                            ? 2
                            : std::clamp(std::pow(seconds / std::max(climb.last_seconds, 1e-4),
                                                  1.0 / (climb.exponent - climb.last_exponent)) *
                                             1.2,
                                         1.2, 8.0);
  const double limit = traits_.costly_calls ? patience : patience / 10;
  return seconds * growth * growth < limit ? 2 : (seconds * growth < limit ? 1 : 0);
}

}  // namespace jacfuzz
