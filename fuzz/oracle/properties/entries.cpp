#include <map>

#include "jacfuzz/big_float.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int neighbour_purpose = 20;
// One mismatch takes dozens of calls to measure, so only this many are measured for each mode.
constexpr int most_measured = 3;
// Once a case cannot pass, so many more rows are searched for an error.
constexpr int most_further_rows = 6;

class EntryCheck {
 public:
  EntryCheck(const Reference& reference, Block block)
      : subject_(reference.subject()), comparison_(reference, std::move(block)) {}

  Judgement run() {
    Answers answers = ask_modes(subject_, comparison_.block());
    total_ = std::move(answers.failures);
    if (!answers.any()) return std::move(total_);
    for (const Mode mode : both_modes) {
      if (answers[mode]) comparison_.enter(mode, *std::move(answers[mode]));
    }
    if (!comparison_.take_first_look()) {
      combine(total_, inconclusive("the function cannot be evaluated beside the input"));
    } else if (auto symmetric = judge_symmetric_directions(comparison_)) {
      return *std::move(symmetric);
    } else {
      settle_rows();
      if (singular_) std::erase_if(answers.exceptions, [&](auto& e) { return !raises_beside(e); });
      conclude();
    }
    for (Judgement& exception : answers.exceptions) combine(total_, std::move(exception));
    total_.checked.precision = comparison_.reference().precision();
    return std::move(total_);
  }

 private:
  struct ModeState {
    int measured = 0;
    bool doubted = false;
    bool refuted = false;
    double unmeasured = 0;  // The largest error that was not measured.
    double excused = 0;     // The largest that was, and is too slight for a warning.
  };
  ModeState& state(Mode mode) { return states_[static_cast<int>(mode)]; }
  bool is_open(Mode mode) { return comparison_.has(mode) && !state(mode).refuted; }

  double error_of(Entry e) const {
    const Interval& truth = comparison_.truth(e);
    const double error =
        std::max(truth.distance(comparison_.native(e)), truth.distance(comparison_.precise(e)));
    return std::isfinite(error) ? error : DBL_MAX;
  }

  // The rows most in doubt come first, since they usually tell what the case is.
  void settle_rows() {
    std::vector<std::tuple<Comparison::Doubt, double, int>> rows;
    for (int row = 0; row < comparison_.block().rows(); ++row) {
      const Comparison::Doubt doubt = comparison_.doubt(row, every_mode);
      double error = 0;
      for (int k = 0; doubt >= Comparison::disputed && k < 2 * comparison_.block().cols(); ++k) {
        const Entry e{both_modes[k % 2], row, k / 2};
        if (comparison_.has(e.mode))
          error = std::max(error, error_of(e) / (comparison_.largest_of(comparison_.argument(row)) +
                                                 error_of(e)));
      }
      rows.emplace_back(doubt, error, -row);
    }
    std::ranges::sort(rows, std::greater());
    int in_vain = 0;
    for (const auto& [first_doubt, error, negated] : rows) {
      const int row = -negated;
      const bool lost = singular_ || states_[0].doubted || states_[1].doubted;
      const Comparison::Doubt doubt =
          lost ? comparison_.doubt(row, {is_open(Mode::reverse), is_open(Mode::forward)})
               : first_doubt;
      if (!comparison_.refined(row) && doubt != Comparison::none) {
        if (lost && (doubt < (singular_ ? Comparison::disputed : Comparison::not_smooth) ||
                     ++in_vain > most_further_rows)) {
          skipped_ = skipped_ || doubt > Comparison::tiny_entry;
          continue;
        }
        try {
          comparison_.refine({{row}});
        } catch (const math::BigFloat::OverBudget&) {
          if (doubt == Comparison::tiny_entry) return;  // The first look has cleared the rest.
          if (!lost) throw;
          skipped_ = true;
          return;
        }
      }
      if (comparison_.refined(row)) grade(row);
    }
  }

  void grade(int row) {
    // The largest error of each kind. One that shows in the case's own dtype is the better witness.
    std::map<std::pair<Mode, Fit>, Entry> worst;
    const auto weight = [&](Entry e) {
      return std::pair(!comparison_.native_agrees(e), error_of(e));
    };
    for (int col = 0; col < comparison_.block().cols(); ++col) {
      if (is_singular(row, col)) continue;
      for (const Mode mode : both_modes) {
        const Entry e{mode, row, col};
        const Fit fit = is_open(mode) ? comparison_.fit(e) : Fit::agrees;
        // There need be no derivative where an input or a value is not finite.
        if (fit == Fit::agrees || (fit == Fit::nonfinite && !subject_.is_finite())) continue;
        Entry& known = worst.try_emplace({mode, fit}, e).first->second;
        if (weight(e) > weight(known)) known = e;
      }
    }
    for (const auto& [kind, entry] : worst) {
      ModeState& mode = state(entry.mode);
      if (mode.refuted) continue;
      if (kind.second == Fit::unknown || ++mode.measured > most_measured) {
        mode.unmeasured = std::max(mode.unmeasured, error_of(entry));
        continue;
      }
      Judgement judgement = judge_mismatch(entry);
      mode.refuted = is_error(judgement.verdict);
      mode.doubted = mode.doubted || judgement.verdict != Verdict::ok;
      singular_ = singular_ || judgement.verdict == Verdict::kink;
      combine(total_, std::move(judgement));
    }
  }

  // Notes an entry for which no derivative exists, or none that the dtype can hold.
  bool is_singular(int row, int col) {
    const Estimate& estimate = comparison_.estimates()(row, col);
    const double size = std::abs(estimate.slope.value) - estimate.slope.radius;
    if (estimate.smooth() && !(size > noise::largest_fitting(comparison_.reference().range())))
      return false;
    singular_ = true;
    Judgement judgement{.verdict = Verdict::kink};
    if (estimate.smooth() || estimate.kind == Smoothness::edge) {
      judgement = out_of_domain(estimate.smooth() ? "the derivative is too large for the dtype"
                                                  : "the function is not finite beside the input");
    } else if (comparison_.has(Mode::reverse) && comparison_.has(Mode::forward)) {
      const std::array reverse{comparison_.native({Mode::reverse, row, col})};
      const std::array forward{comparison_.native({Mode::forward, row, col})};
      judgement.modes_differ = all_finite(reverse) != all_finite(forward) ||
                               values_differ(reverse, forward, comparison_.native_dtype(), 0, {});
    }
    combine(total_, std::move(judgement));
    return true;
  }

  Judgement judge_mismatch(Entry e) {
    const math::BigFloat::Budget budget(seconds_for_a_likely_error);
    if (state(e.mode).measured == 1) {
      const Answer first{.results = comparison_.native(e.mode)};
      if (gross_difference(subject_, e.mode, first, claim(subject_, e.mode, comparison_.block())))
        return judge_intermittent(subject_, e.mode);
    }
    if (const auto same = refuted_alike(e)) return *same;
    const Measured measured = measure_mismatch(comparison_, e);
    const Decision decision = decide(measured);
    Judgement judgement = against(subject_, e.mode, decision.verdict, std::string(decision.reason));
    judgement.excuse = decision.excuse;
    if (decision.verdict == Verdict::precision_loss &&
        (comparison_.native_agrees(e) || (!measured.rule_is_exact && !measured.is_notable()))) {
      state(e.mode).excused = std::max(state(e.mode).excused, error_of(e));
      return {.excuse = decision.excuse};
    }
    const bool no_derivative =
        decision.verdict == Verdict::kink || decision.verdict == Verdict::out_of_domain;
    if (no_derivative && comparison_.estimates()(e.row, e.col).smooth()) {
      const Verdict own =
          std::isfinite(measured.claim) ? Verdict::wrong_gradient : Verdict::nonfinite_gradient;
      if (recurs_beside(e, own)) {
        judgement = against(subject_, e.mode, own);
        judgement.by_a_neighbour = true;
      }
    }
    if (!is_finding(judgement.verdict)) return judgement;
    judgement.witness = comparison_.witness(e);
    judgement.right_in_f64 = comparison_.widened(e.mode) && !comparison_.is_disputed(e);
    judgement.formula_is_right = measured.rule_is_exact && !is_error(judgement.verdict);
    if (judgement.verdict == Verdict::wrong_gradient) refuted_ = {e, judgement};
    return judgement;
  }

  // What has refuted a number in one mode refutes the same number in the other.
  std::optional<Judgement> refuted_alike(Entry e) const {
    if (!refuted_ || refuted_->second.by_a_neighbour) return std::nullopt;
    const Entry known = refuted_->first;
    const double close = 1e-3 * error_of(known);
    if (known.row != e.row || known.col != e.col || comparison_.fit(e) != comparison_.fit(known) ||
        !(std::abs(comparison_.native(e) - comparison_.native(known)) < close) ||
        !(std::abs(comparison_.precise(e) - comparison_.precise(known)) < close))
      return std::nullopt;
    Judgement judgement = against(subject_, e.mode, Verdict::wrong_gradient);
    judgement.witness = comparison_.witness(e);
    judgement.right_in_f64 = refuted_->second.right_in_f64;
    return judgement;
  }

  // A mode may refuse a point where no derivative exists.
  bool raises_beside(const Judgement& exception) const {
    const Mode mode = exception.modes.reverse ? Mode::reverse : Mode::forward;
    const std::optional<Subject> neighbour = subject_.neighbour(neighbour_purpose);
    return neighbour && neighbour->derived(mode).status() == Status::raised;
  }

  // A singular point excuses nothing that is wrong beside it too.
  bool recurs_beside(Entry e, Verdict verdict) {
    if (subject_.is_moved()) return false;
    if (!beside_) {
      const std::optional<Subject> neighbour = subject_.neighbour(neighbour_purpose);
      Block part = comparison_.block();
      if (verdict == Verdict::wrong_gradient) part = {{part.inputs[e.row]}, part.outputs, false};
      beside_ =
          neighbour ? judge_entries(*comparison_.reference().at(*neighbour), part) : Judgement{};
    }
    return beside_->verdict == verdict && !beside_->flaky && beside_->modes[e.mode];
  }

  void conclude() {
    for (const Mode mode : both_modes) {
      if (comparison_.has(mode) && !singular_ && !state(mode).doubted) combine(total_, pass(mode));
    }
    if (total_.verdict == Verdict::kink) combine(total_, judge_kink(comparison_));
  }

  // Every entry that was measured agrees.
  Judgement pass(Mode mode) {
    if (skipped_ || state(mode).unmeasured > noise::margin * state(mode).excused ||
        !comparison_.could_refute(mode)) {
      return subject_.is_random()
                 ? not_repeatable()
                 : inconclusive("the values are too coarse to refute a wrong derivative");
    }
    Judgement judgement;
    if (subject_.is_finite()) judgement = judge_linearity(comparison_, mode);
    judgement.checked.has_slopes = comparison_.has_slopes();
    judgement.checked.passed[mode] = judgement.verdict == Verdict::ok;
    return judgement;
  }

  const Subject& subject_;
  Comparison comparison_;
  Judgement total_;
  std::array<ModeState, 2> states_;
  bool singular_ = false;
  bool skipped_ = false;  // A row in doubt was not refined.
  std::optional<Judgement> beside_;
  std::optional<std::pair<Entry, Judgement>> refuted_;
};

}  // namespace

Judgement judge_entries(const Reference& reference, Block block) {
  if (block.inputs.empty() || block.outputs.empty())
    return out_of_domain("no input or no result is finite");
  return EntryCheck(reference, std::move(block)).run();
}

}  // namespace jacfuzz
