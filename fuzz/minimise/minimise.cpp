#include "minimise/minimise.h"

#include <algorithm>
#include <unordered_set>

#include "blame/diagnose.h"
#include "case/case_bytes.h"
#include "case/validate.h"
#include "minimise/candidates.h"
#include "oracle/probe/subject.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

// A reader takes a smaller error for rounding, so minimising does not make one.
constexpr double least_plain_error = 1e-3;
// Rounding the values of a large case is slow and gains little. Each try therefore uses up one more
// check of the budget for every 256 elements.
constexpr std::size_t elements_per_check = 256;

double error_of(const Judgement& judgement) {
  if (judgement.verdict != Verdict::wrong_gradient || !judgement.witness) return INFINITY;
  // Within a factor, so that a fault which is small everywhere can still be simplified.
  return std::exp2(4 * std::ceil(std::log2(judgement.witness->error()) / 4));
}

class Minimiser {
 public:
  Minimiser(Target& target, Finding finding, const MinimiseOptions& options)
      : target_(target), best_(std::move(finding)), options_(options), admits_(options.admits) {}

  Finding run() && {
    try {
      shrink();
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the smallest case so far stands.
    }
    return std::move(best_);
  }

 private:
  void shrink() {
    move_to_culprit();
    // It would describe the case as it was.
    best_.c.note.clear();
    is_new(best_.c);
    if (best_.c.order > best_.judgement.order) {
      Case lower = best_.c;
      lower.order = best_.judgement.order;
      attempt(std::move(lower));
    }
    if (options_.keep_data) {
      repeat(offer_simpler_settings);
      return;
    }
    // Rounder values can free further axes, and fewer axes further values.
    for (bool changed = true; changed && !exhausted();) {
      while (shrink_structure()) continue;
      leave_singular_point();
      changed = round_values();
    }
    // Removing ties may give a case that was tried earlier, so the tried ones are forgotten.
    tried_.clear();
    is_new(best_.c);
    repeat(offer_fewer_ties);
    Case plain = best_.c;
    plain.probe_seed = 0;
    attempt(std::move(plain));
    if (!options_.keep_names) attempt(with_plain_names(best_.c));
  }

  bool exhausted() const {
    return checks_ >= options_.max_checks || (options_.stop && options_.stop());
  }

  void move_to_culprit() {
    if (!best_.judgement.culprit) return;
    Case culprit = *best_.judgement.culprit;
    // The culprit may be an op that the campaign's own ops emit.
    if (admits_ && !admits_(culprit)) admits_ = nullptr;
    if (!holds(std::move(culprit))) admits_ = options_.admits;
  }

  void leave_singular_point() {
    if (!best_.judgement.by_a_neighbour) return;
    const Finding singular = best_;
    Case moved = best_.c;
    const DType dtype = moved.find_input(moved.wrt[0])->tensor.dtype;
    moved.set_point(beside(moved.point(), dtype, Random(moved.probe_seed)));
    if (attempt(std::move(moved)) && best_.judgement.by_a_neighbour) best_ = singular;
  }

  // Keeps the case if it shows the same finding.
  bool holds(Case c) {
    ++checks_;
    Judgement judgement;
    try {
      judgement = diagnose(target_, c, options_for(best_.judgement, options_.thorough));
    } catch (const BadInput&) {
      return false;
    }
    Judgement wanted = best_.judgement;
    // A singular point of another argument may have kept a mode from being judged.
    for (const Mode mode : both_modes) {
      if (c.wrt.size() < best_.c.wrt.size() && !wanted.checked.passed[mode])
        wanted.modes[mode] = wanted.modes[mode] || judgement.modes[mode];
    }
    if (!is_the_same_finding(judgement, wanted)) return false;
    // Round values make ties, where a reader could not see that the derivative exists.
    if (judgement.by_a_neighbour && !wanted.by_a_neighbour) return false;
    if (error_of(judgement) < std::min(error_of(wanted), least_plain_error)) return false;
    best_ = {std::move(c), std::move(judgement)};
    return true;
  }

  // Remembers the case.
  bool is_new(const Case& c) {
    return tried_.insert(std::hash<std::string>()(encode_case(c))).second;
  }

  bool attempt(Case c) {
    if (exhausted() || c.program.empty() || c.wrt.empty()) return false;
    try {
      check_structure(c);
    } catch (const BadInput&) {
      return false;
    }
    return (!admits_ || admits_(c)) && is_new(c) && holds(std::move(c));
  }

  // One kind of candidate at a time, so that few checks go to a kind that has just failed.
  bool shrink_structure() {
    const auto shorter = [this](const Case& c, const Offer& offer) {
      return offer_shorter_programs(target_, c, offer);
    };
    const auto smaller = [this](const Case& c, const Offer& offer) {
      return offer_smaller_shapes(c, [&](Case next) {
        return offer(options_.repair ? options_.repair(std::move(next)) : std::move(next));
      });
    };
    bool changed = repeat(shorter);
    changed = repeat(offer_simpler_settings) || changed;
    changed = repeat(smaller) || changed;
    return repeat(offer_simpler_attributes) || changed;
  }

  template <class Candidates>
  bool repeat(const Candidates& candidates) {
    bool changed = false;
    while (!exhausted() && candidates(Case(best_.c), offer_)) changed = true;
    return changed;
  }

  // Long runs of elements go first, since most elements of a large input play no part.
  bool round_values() {
    constexpr std::size_t shortest_run = 4;
    bool changed = false;
    for (std::size_t input = 0; input < best_.c.inputs.size(); ++input) {
      const std::size_t size = best_.c.inputs[input].tensor.data.size();
      for (std::size_t count = size; count >= shortest_run; count /= 2)
        changed = round_runs(input, count) || changed;
    }
    for (std::size_t input = 0; input < best_.c.inputs.size(); ++input)
      changed = round_runs(input, 1) || changed;
    return changed;
  }

  bool round_runs(std::size_t input, std::size_t count) {
    if (!best_.c.inputs[input].role.is_argument()) return false;
    const std::size_t size = best_.c.inputs[input].tensor.data.size();
    const auto extra_checks = static_cast<int>(best_.c.point_size() / elements_per_check);
    bool changed = false;
    for (std::size_t first = 0; first < size && !exhausted(); first += count) {
      const Run run{input, first, std::min(count, size - first)};
      const auto values = std::span(best_.c.inputs[input].tensor.data).subspan(first, run.count);
      // Nothing is rounder than 1.
      if (std::ranges::count(values, 1.0) == std::ssize(values)) continue;
      checks_ += extra_checks;
      changed = offer_rounder_run(Case(best_.c), run, offer_) || changed;
    }
    return changed;
  }

  Target& target_;
  Finding best_;
  const MinimiseOptions& options_;
  std::function<bool(const Case&)> admits_;
  const Offer offer_ = [this](Case candidate) { return attempt(std::move(candidate)); };
  std::unordered_set<std::size_t> tried_;
  int checks_ = 0;
};

}  // namespace

bool is_the_same_finding(const Judgement& found, const Judgement& wanted) {
  return found.verdict == wanted.verdict && !found.flaky && found.convention == wanted.convention &&
         (wanted.op.empty() || found.op == wanted.op) &&
         (!is_error(wanted.verdict) ||
          (found.modes == wanted.modes && found.order == wanted.order));
}

bool recurs_in(Target& target, Case c, Finding& finding) {
  Judgement judgement = diagnose(target, c, options_for(finding.judgement, false));
  if (!is_the_same_finding(judgement, finding.judgement)) return false;
  finding = {std::move(c), std::move(judgement)};
  return true;
}

Finding minimise(Target& target, Finding finding, const MinimiseOptions& options) {
  return Minimiser(target, std::move(finding), options).run();
}

}  // namespace jacfuzz
