#include "search/session.h"

#include <bit>
#include <optional>
#include <utility>

#include "blame/diagnose.h"
#include "blame/wrong_inputs.h"
#include "case/case_json.h"
#include "minimise/circumstances.h"
#include "minimise/sizes.h"
#include "minimise/split.h"
#include "oracle/decide/tolerances.h"
#include "search/needs.h"
#include "search/obligations.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr int thorough_one_in = 128;
// After so many findings with one symptom and one outcome, further ones are seldom followed up.
constexpr int enough_repeats = 3;
constexpr int most_malformed_in_a_row = 100;
constexpr double longest_first_look = 10;
constexpr double longest_compiled_look = 120;
constexpr double longest_costly_shrink = 6;
constexpr double longest_shrink_of_a_warning = 0.3;
constexpr double longest_confirmation = 30;
// The time for each step that only describes a finding, or repeats what a fresh worker has shown.
constexpr double longest_step = 8;
// A model takes seconds to judge, and the ranking of its gradients says more than such steps.
constexpr double longest_step_of_a_model = 1;
constexpr int chances_to_recur = 3;
// A finding that comes just before the end still gets this time to be confirmed and described.
constexpr double grace_seconds = 1;

// Another fault can have the symptom of a known one. Ever more rarely, a hit is followed up anyway.
bool is_spot_check(unsigned hits) {
  return std::has_single_bit(hits) && std::countr_zero(hits) % 2 == 0;
}

// A case of a campaign that is merely slow must neither stall it nor count as a hang.
Judgement judge_in_time(Target& target, const Case& c, const DiagnoseOptions& options) {
  const bool large =
      std::ranges::any_of(c.inputs, [](const Input& input) { return input.recipe.has_value(); });
  const bool may_be_slow = large || c.compiled;
  const double seconds = c.compiled ? longest_compiled_look : longest_first_look;
  const double end = seconds_now() + seconds;
  try {
    const Deadline limit(seconds);
    Judgement judgement = diagnose(target, c, options);
    if (judgement.verdict != Verdict::timeout || !may_be_slow) return judgement;
  } catch (const OutOfTime&) {
    // One call has gone far past the end, as one that hangs does.
    if (!may_be_slow && seconds_now() > end + grace_seconds) return diagnose(target, c, options);
  }
  return inconclusive("the case took too long for a campaign");
}

// Whether a derivative in f16 is not finite for a cause that its user cannot mend. An overflow that
// goes away with a small cotangent is what loss scaling is for. And the frameworks' own
// forward-mode formulas overflow at ordinary values, as that of a layer norm does on a constant
// row.
bool is_a_usual_overflow(Target& target, const Finding& finding) {
  const Judgement& judgement = finding.judgement;
  if (judgement.verdict != Verdict::nonfinite_gradient || judgement.order > 1 ||
      judgement.modes.vmap || judgement.by_the_reference || !judgement.witness)
    return false;
  const std::unique_ptr<Function> function = target.bind(finding.c);
  const Subject subject(*function, finding.c);
  if (subject.dtype() != DType::f16) return false;
  Random random = subject.random(0);
  const Answer scaled = subject.derivative(
      Mode::reverse,
      times(subject.random_directions(Mode::reverse, 1, random), limits(DType::f16).min_normal));
  const Witness& entry = *judgement.witness;
  const int input = entry.mode == Mode::forward ? entry.inputs[0] : along_a_direction;
  return usable(scaled) && all_finite(scaled.results.data) &&
         (!judgement.modes.forward || subject.overflows_in({Mode::forward, input, 0, false}));
}

// Whether the function as it is given has the same wrong derivative as its unoptimised form. One
// call shows that, where a second judgement takes a hundred, and each of them may compile.
bool shares_the_mistake(Target& target, const Finding& finding) {
  const Judgement& judgement = finding.judgement;
  if (&target == &target.unoptimised() || judgement.verdict != Verdict::wrong_gradient ||
      !judgement.witness || judgement.witness->in_f64 || judgement.order > 1 ||
      judgement.modes.vmap || !judgement.convention.empty())
    return false;
  const Mode mode = judgement.witness->mode;
  const auto derivative = [&](Target& source) {
    const std::unique_ptr<Function> function = source.bind(finding.c);
    if (function->values().status != Status::ok) return Answer{.status = Status::raised};
    const Subject subject(*function, finding.c);
    Random random = subject.random(0);
    return subject.derivative(mode, subject.random_directions(mode, 1, random));
  };
  const Answer given = derivative(target);
  const Answer unoptimised = derivative(target.unoptimised());
  const auto close = [&](double a, double b) {
    return std::abs(a - b) <=
           noise::slight * judgement.witness->error() + noise::inherited(DType::f32) * std::abs(a);
  };
  return usable(given) && usable(unoptimised) &&
         std::ranges::equal(given.results.data, unoptimised.results.data, close);
}

// Where a function saturates, a formula such as 1 - tanh^2 rounds a slope of 1e-9 to zero. Nearly
// every model does that somewhere, and nobody can act on it.
bool loses_only_a_tail(const Judgement& judgement) {
  const auto& entry = judgement.witness;
  return judgement.verdict == Verdict::precision_loss && judgement.excuse == "lost_term" && entry &&
         entry->error() < noise::negligible_slope(DType::f64);
}

// A large case gets the same judgement however thorough that is, so it only has to be repeatable.
bool mismatch_recurs(Target& target, const Finding& finding) {
  const Judgement& judgement = finding.judgement;
  if (judgement.verdict != Verdict::wrong_gradient || !judgement.convention.empty() ||
      std::ssize(finding.c.point()) <= longest_whole_side)
    return false;
  const Judgement again = screen(target, finding.c, options_for(judgement, false).effort);
  return again.suspicion && (again.suspicion->modes & judgement.modes).any();
}

}  // namespace

Session::Session(Target& target, Generator& generator, SessionOptions options)
    : target_(target),
      generator_(generator),
      options_(std::move(options)),
      target_name_(target.info().name),
      own_ledger_(options_.ledger == nullptr ? std::make_unique<Ledger>() : nullptr),
      ledger_(own_ledger_ ? own_ledger_.get() : options_.ledger) {
  for (const Ledger::OpRow& row : ledger_->ops())
    op_rows_.emplace(row.name.view(), op_rows_.size());
  for (const Ledger::FindingRow& row : ledger_->findings()) {
    finding_rows_.emplace(symptom_in(row.fingerprint.view()), finding_rows_.size());
  }
}

Judgement Session::check_on(Target& target, const Case& c) {
  // Hashed, so that the sample does not fall in step with a driver's own cycles.
  const bool thorough =
      Random(ledger_->runs)
          .below(target.traits().costly_calls ? 8 * thorough_one_in : thorough_one_in) == 0;
  Judgement judgement;
  // One malformed case must not end a campaign, but a target that fails on every case must.
  const auto count_as_malformed = [&](const std::exception& error) {
    ++ledger_->malformed;
    ledger_->last_malformed = error.what();
    judgement = inconclusive(error.what());
    return ++malformed_in_a_row_ < most_malformed_in_a_row;
  };
  try {
    judgement = first_look(target.unoptimised(), c, thorough);
    malformed_in_a_row_ = 0;
    const std::size_t known = reports_.size();
    // Nobody has asked for the precision of a variation, such as that of autocast.
    const bool is_slight =
        judgement.verdict == Verdict::precision_loss &&
        (!all_asked_for(variations_of(c)) || (for_a_user() && loses_only_a_tail(judgement)));
    if (is_finding(judgement.verdict) && !is_slight) {
      Checked checked = judgement.checked;
      judgement = follow_up(target, {c, std::move(judgement)}, thorough);
      if (!is_finding(judgement.verdict) || judgement.checked.precision != checked.precision)
        ++rounding_cases_[c.program[0].op];
      // What is counted is this case, and not the one that it has been shrunk to.
      judgement.checked = std::move(checked);
    }
    if (reports_.size() > known && target.traits().costly_calls && !for_a_user())
      try_each_input_alone(target, c, judgement);
  } catch (const BadInput& error) {
    // A user's run must not pass on a finding that got lost.
    if ((for_a_user() && is_error(judgement.verdict)) || !count_as_malformed(error)) throw;
  } catch (const InternalError& error) {
    if (for_a_user() || !count_as_malformed(error)) throw;
  } catch (const std::bad_alloc& error) {
    if (for_a_user() || !count_as_malformed(error)) throw;
  }
  count(c, judgement);
  return judgement;
}

void Session::record_death(const Case& c, const Judgement& judgement) {
  History history;
  const Triggers unknown{Trigger::call};
  if (!count_if_known(judgement, unknown, history))
    add_finding(make_report(target_.info(), c, judgement, {}, context(unknown)));
  count(c, judgement);
}

void Session::note_example(const Judgement& judgement) {
  ledger_->example.count(is_decided(judgement.verdict), judgement);
}

std::vector<Report> Session::findings() const {
  std::vector<Report> findings;
  findings.reserve(reports_.size());
  for (const auto& [report, row] : reports_)
    findings.push_back(report.with_hits({{options_.campaign, ledger_->finding_rows[row].hits}}));
  return findings;
}

Judgement Session::first_look(Target& target, const Case& c, bool thorough) {
  DiagnoseOptions options{search_effort, !thorough};
  if (!target.traits().exact) {
    options.effort.rounding = thorough ? RoundingSearch::always : rounding_search(c);
    options.effort.tries_conventions = thorough || tries_conventions(c);
    options.effort.widens_rules = thorough || !target.traits().traces_each_shape || widens_rules(c);
  }
  std::optional<Suspicion> settled;
  if (target.traits().costly_calls) {
    options.worth_judging = [&](Suspicion suspicion) {
      // Until a user's function has failed, every mismatch on the values that it is meant for is
      // judged. Of the rest, ever fewer are if they keep ending alike.
      if (for_a_user() && !has_error_) {
        // The function has saturated, and both the claimed and the true slopes are all but zero.
        if (suspicion.extreme && suspicion.modes.any() && !suspicion.sizeable) return false;
        if (generator_.made_ordinary(c, Magnitudes::small)) {
          suspicion = {.nonfinite = suspicion.nonfinite, .extreme = true};
        } else if (!generator_.made_ordinary(c, Magnitudes::all) &&
                   (suspicion.modes.any() || !suspicion.extreme)) {
          return true;
        }
      }
      // One case can ask several times.
      if (!settled && !backoff_.worth_judging(c, suspicion)) return false;
      settled = suspicion;
      return true;
    };
  }
  const bool in_a_campaign = target.traits().costly_calls && !for_a_user();
  if (in_a_campaign && mixtures_.is_an_accident(target, generator_, c))
    return {.verdict = Verdict::out_of_domain, .detail = "it takes these dtypes only by accident"};
  Judgement judgement =
      in_a_campaign ? judge_in_time(target, c, options) : diagnose(target, c, options);
  if (settled) backoff_.settled(c, *settled, judgement);
  if (judgement.checked.precision != DType::f64 && !target.traits().exact)
    ++rounding_cases_[c.program[0].op];
  return judgement;
}

// The calling conventions take a dozen calls and seldom depend on the values, so few cases try
// them.
bool Session::tries_conventions(const Case& c) const {
  constexpr std::int64_t rarest = 128;
  const std::int64_t runs = runs_of(c);
  const auto is_new = [](const Variation* variation) { return variation->decided == 0; };
  if (runs < (for_a_user() ? 4 : 2) || std::ranges::any_of(variations_of(c), is_new)) return true;
  const bool large = c.inputs[0].recipe.has_value();
  const std::int64_t one_in = large ? 4 : std::min((for_a_user() ? 8 : 32) + runs / 4, rarest);
  return Random(3 * ledger_->runs).below(one_in) == 0;
}

// Each new shape would take two more compilations. A small case in f32 is sharp enough without.
bool Session::widens_rules(const Case& c) const {
  constexpr std::int64_t first_cases = 12;
  return runs_of(c) < first_cases ||
         std::ranges::any_of(
             c.inputs,
             [](const Input& input) { return input.recipe || noise::is_half(input.tensor.dtype); });
}

std::int64_t Session::runs_of(const Case& c) const {
  const auto row = op_rows_.find(c.program[0].op);
  return row == op_rows_.end() ? 0 : all_cases(ledger_->op_rows[row->second].verdicts);
}

// The fewer of an op's cases have shown rounding inside, the more rarely we look for it.
RoundingSearch Session::rounding_search(const Case& c) {
  constexpr std::int64_t rarest = 128;
  constexpr std::int64_t first_cases = 3;
  const std::int64_t shown = rounding_cases_[c.program[0].op];
  // If a framework's function rounds after all, confirming its first finding shows that.
  if (!for_a_user() && shown == 0)
    return runs_of(c) < first_cases ? RoundingSearch::on_suspicion : RoundingSearch::never;
  const std::int64_t one_in = 1 + 4 * runs_of(c) / (1 + 8 * shown);
  return Random(~ledger_->runs).below(std::min(one_in, rarest)) == 0 ? RoundingSearch::always
                                                                     : RoundingSearch::on_suspicion;
}

// Whether earlier cases have shown what comes of such a finding. If so, it takes their verdict.
bool Session::was_followed_up(Finding& finding, History& history) {
  Judgement& judgement = finding.judgement;
  const bool spot_check = is_spot_check(++history.hits) && is_error(judgement);
  Triggers possible = traits_of(finding.c);
  if (!spot_check) {
    possible.add(Trigger::range);
    possible.add(Trigger::call);
  }
  if (count_if_known(judgement, possible, history)) return true;
  if (for_a_user() && !has_error_) return false;
  if (history.repeats >= enough_repeats && !spot_check) {
    Ledger::FindingRow& row = ledger_->finding_rows[history.row];
    ++row.hits;
    judgement.verdict = row.verdict;
    return true;
  }
  if (history.failures < enough_repeats) return false;
  if (std::has_single_bit(static_cast<unsigned>(++history.failures))) return false;
  judgement = inconclusive("findings like this one did not recur in a fresh worker");
  return true;
}

// A finite wrong number stays an error at large values, since the oracle has excused any overflow.
// Below the ordinary ones, an epsilon in a denominator may be its cause.
void Session::prefer_ordinary_values(Target& target, Finding& finding) const {
  if (!is_error(finding.judgement) || !generator_.made_ordinary(finding.c, Magnitudes::all)) return;
  const auto recurs = [&](Magnitudes magnitudes) {
    std::optional<Case> plain = generator_.made_ordinary(finding.c, magnitudes);
    if (!plain) return true;
    Judgement judgement =
        generator_.admits(*plain) ? diagnose(target, *plain, quickly()) : Judgement{};
    if (!is_error(judgement) ||
        (magnitudes == Magnitudes::small && judgement.verdict != Verdict::wrong_gradient))
      return false;
    finding = {*std::move(plain), std::move(judgement)};
    return true;
  };
  const bool finite = finding.judgement.verdict == Verdict::wrong_gradient;
  if (!recurs(Magnitudes::all) && !(finite && recurs(Magnitudes::small)))
    finding.judgement.beyond_ordinary = true;
}

// A gross mismatch that no repetition has shown again is an error once another case has it too. At
// a tie, a mode may choose another slope each time.
void Session::count_sighting(Finding& finding) {
  Judgement& judgement = finding.judgement;
  const auto& witness = judgement.witness;
  const bool slight = witness && std::abs(witness->got / witness->expected - 1) < noise::gross;
  if (!judgement.flaky || judgement.beyond_ordinary || slight ||
      traits_of(finding.c).has(Trigger::tie) || ++flaky_cases_ < 2)
    return;
  judgement.flaky = false;
  judgement.intermittent = true;
  judgement.notes.push_back(how_often(flaky_cases_, ledger_->runs + 1, "cases"));
}

// Judges the case again, thoroughly and on the real target. An error that is gone is flaky, unless
// it was only the first look that was mistaken.
bool Session::confirm(Target& target, Finding& finding) const {
  Judgement again;
  for (int chance = 0;
       chance < (for_a_user() && is_error(finding.judgement.verdict) ? chances_to_recur : 1);
       ++chance) {
    again = diagnose(target, finding.c);
    if (is_error(again) || (is_finding(again.verdict) && !is_error(finding.judgement.verdict))) {
      finding.judgement = std::move(again);
      return true;
    }
    // The mismatch has recurred, and was explained.
    if (again.verdict == Verdict::precision_loss) break;
  }
  const bool was_error = is_error(finding.judgement.verdict);
  if (was_error && for_a_user() &&
      !is_error(diagnose(target.unoptimised(), finding.c, quickly()))) {
    finding.judgement.flaky = true;
    return true;
  }
  const bool vanished = was_error && again.verdict == Verdict::ok;
  finding.judgement = vanished ? inconclusive("a finding did not recur") : std::move(again);
  return is_finding(finding.judgement.verdict) && !finding.judgement.flaky;
}

// A finding in unoptimised code counts only if the real target shows it before the deadline. It
// then stands, even if there is no time to be thorough.
bool Session::confirm_afresh(Target& target, Finding& finding) const {
  const Deadline limit(std::clamp(Deadline::seconds_left(), grace_seconds, longest_confirmation));
  if (!for_a_user() && is_error(finding.judgement)) target.restart();
  bool shown = false;
  try {
    if (!for_a_user() && is_error(finding.judgement))
      shown = diagnose(target, finding.c, quickly()).verdict == finding.judgement.verdict;
    const bool may_be_brief = !for_a_user() && (shown || !is_error(finding.judgement));
    const Deadline thorough(
        std::min(Deadline::seconds_left(), may_be_brief ? longest_step : longest_confirmation));
    return confirm(target, finding);
  } catch (const OutOfTime&) {
    // A user's run must not pass on that.
    if (shown || for_a_user()) return true;
    finding.judgement = inconclusive("a finding could not be confirmed in time");
    return false;
  }
}

std::vector<const Variation*> Session::variations_of(const Case& c) const {
  return variations() != nullptr ? variations()->of(c) : std::vector<const Variation*>();
}

// Makes a warning of a finding in a user's function, if its cause is no fault of theirs.
bool Session::is_only_a_warning(Target& target, Finding& finding) const {
  Judgement& judgement = finding.judgement;
  if (is_error(judgement) && !is_fatal(judgement.verdict) && !variations_of(finding.c).empty()) {
    drop_needless_variations(target.unoptimised(), *variations(), finding);
    judgement.only_in_a_variation =
        is_a_mere_variation(target.unoptimised(), *variations(), finding);
    if (judgement.only_in_a_variation) return true;
  }
  if (!is_a_usual_overflow(target, finding)) return false;
  judgement.verdict = Verdict::precision_loss;
  judgement.excuse = "range";
  judgement.detail = "an intermediate result overflows f16";
  return true;
}

Judgement Session::follow_up(Target& target, Finding finding, bool thorough) {
  if (options_.loses_its_target && options_.loses_its_target(finding.judgement.verdict)) {
    has_lost_its_target_ = true;
    if (variations() != nullptr)
      finding.judgement.notes = notes_on_variations(*variations(), finding);
    add_finding(make_report(target, finding.c, finding.judgement, context({Trigger::call})));
    return finding.judgement;
  }
  // Neither minimising nor confirming would meet it again.
  if (History none; for_a_user() && finding.judgement.intermittent)
    return report(target, std::move(finding), none);
  prefer_ordinary_values(target.unoptimised(), finding);
  if (History none; for_a_user() && is_only_a_warning(target, finding))
    return report(target, std::move(finding), none);
  const std::string first_symptom = symptom_of(finding.judgement);
  History& history = histories_[first_symptom];
  if (was_followed_up(finding, history)) return finding.judgement;

  const bool beyond_ordinary = finding.judgement.beyond_ordinary;
  // A finding joins its symptom's history only if the thorough check keeps its verdict.
  History unrelated;
  History* same = &history;
  // Running a function as it is given can take all the time of a run, and a warning fails nothing.
  Target* real = &target;
  Target* witness = is_error(finding.judgement) && !for_a_user() ? real : &target.unoptimised();
  try {
    // A costly target is thorough only once the case is small.
    const bool costly = target.traits().costly_calls;
    if ((!thorough && !costly) || finding.judgement.flaky) {
      if (!confirm(target, finding)) return finding.judgement;
      finding.judgement.beyond_ordinary = beyond_ordinary;
      if (symptom_of(finding.judgement) != first_symptom) {
        same = &unrelated;
        if (was_followed_up(finding, histories_[symptom_of(finding.judgement)]))
          return finding.judgement;
      }
    }
    if (!finding.judgement.flaky) finding = shrink(target.unoptimised(), std::move(finding));
    if (costly && !finding.judgement.flaky) {
      if (is_error(finding.judgement) &&
          count_if_known(finding.judgement, traits_of(finding.c), *same))
        return finding.judgement;
      const bool suspected_error = is_error(finding.judgement.verdict);
      const bool only_warns =
          beyond_ordinary && generator_.made_ordinary(finding.c, Magnitudes::all);
      if (for_a_user() && (only_warns || shares_the_mistake(target, finding)))
        real = &target.unoptimised();
      // What is an error after a thorough look has to show in the function as it is given.
      if (!(for_a_user() && real == &target.unoptimised() && mismatch_recurs(*real, finding)) &&
          (!confirm_afresh(*witness, finding) ||
           (witness != real && is_error(finding.judgement) && !confirm_afresh(*real, finding)))) {
        ++history.failures;
        // Earlier cases may have spoiled it.
        if (suspected_error) target.unoptimised().restart();
        return finding.judgement;
      }
    }
  } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the finding stands as it is.
  }
  finding.judgement.beyond_ordinary =
      beyond_ordinary && is_error(finding.judgement.verdict) &&
      generator_.made_ordinary(finding.c, Magnitudes::all).has_value();
  Target& shown_on = is_error(finding.judgement) ? *real : *witness;
  return report(shown_on, std::move(finding), *same);
}

Judgement Session::report(Target& target, Finding finding, History& history) {
  if (for_a_user() && loses_only_a_tail(finding.judgement)) return finding.judgement;
  if (for_a_user()) count_sighting(finding);
  if (!is_error(finding.judgement) && count_if_known(finding.judgement, {}, history))
    return finding.judgement;
  const double step = is_ranked(finding) ? longest_step_of_a_model : longest_step;
  Triggers triggers;
  if (!finding.judgement.flaky && !finding.judgement.only_in_a_variation) {
    const Deadline limit(std::clamp(Deadline::seconds_left(), grace_seconds / 2, step));
    triggers = find_triggers(target.unoptimised(), finding,
                             {.calls_of = options_.calls_of, .on_experiment = [this] {
                                if (out_of_time) out_of_time();
                              }});
  }
  if (for_a_user()) {
    const Deadline limit(std::clamp(Deadline::seconds_left(), grace_seconds / 2, step));
    add_circumstances(target.unoptimised(), &generator_, finding, triggers);
  }
  std::vector<std::string>& notes = finding.judgement.notes;
  if (variations() != nullptr)
    std::ranges::move(notes_on_variations(*variations(), finding), std::back_inserter(notes));
  // An intermittent finding has not been tried at ordinary values.
  if (is_error(finding.judgement) && !finding.judgement.intermittent &&
      generator_.made_ordinary(finding.c, Magnitudes::all) &&
      !generator_.made_ordinary(finding.c, Magnitudes::small)) {
    notes.emplace_back(
        "It needs values above 1e4. If the function is not meant for those, as a solver may not "
        "be, state the range in a signature, as in \"x: float[n] in -10..10\"");
  }
  if (!count_if_known(finding.judgement, triggers, history)) {
    if (is_ranked(finding)) {
      const Deadline limit(
          std::clamp(Deadline::seconds_left(), grace_seconds, longest_confirmation));
      name_the_worst_input(target.unoptimised(), finding.c, finding.judgement);
    }
    const Deadline limit(std::clamp(Deadline::seconds_left(), grace_seconds / 2, longest_step));
    add_finding(make_report(target, finding.c, finding.judgement, context(triggers)));
  }
  return finding.judgement;
}

// A NaN in both modes can hide one that only forward mode has, where a constant's zero tangent
// meets it. A costly target runs too few cases to leave that to chance.
void Session::try_each_input_alone(Target& target, const Case& c, const Judgement& found) {
  if (c.wrt.size() < 2 || found.verdict != Verdict::nonfinite_gradient || !found.modes.reverse)
    return;
  for (const std::string& name : c.wrt) {
    if (out_of_time && out_of_time()) return;
    Case alone = c;
    alone.wrt = {name};
    Judgement judgement = diagnose(target.unoptimised(), alone, quickly());
    if (is_error(judgement.verdict))
      follow_up(target, {std::move(alone), std::move(judgement)}, false);
  }
}

bool Session::is_ranked(const Finding& finding) const {
  return for_a_user() && target_.traits().costly_calls &&
         has_inputs_to_rank(finding.c, finding.judgement);
}

Finding Session::shrink(Target& target, Finding finding) {
  const Verdict verdict = finding.judgement.verdict;
  const bool error = is_error(finding.judgement);
  int checks = error ? 1500 : 40;
  const bool costly = target.traits().costly_calls;
  if (costly) checks = error ? 100 : 6;
  // Each check that still hangs costs a time limit.
  if (verdict == Verdict::timeout) checks = 10;
  if (error && !is_fatal(verdict)) {
    const double end = Deadline::now() + (for_a_user() ? longest_step : longest_confirmation);
    finding = minimise_sizes(target, generator_, std::move(finding),
                             {.thorough = false, .stop = [&] {
                                return (out_of_time && out_of_time()) || Deadline::now() > end;
                              }});
  }
  if (std::optional<Case> own = error ? generator_.with_own_weights(finding.c) : std::nullopt;
      own && own->point() != finding.c.point())
    recurs_in(target, *std::move(own), finding);
  if (finding.c.cut) return minimise_cut(target, generator_, std::move(finding));
  // Each step would judge the whole case again, and leave it too large to read anyway.
  if (std::ssize(finding.c.point()) > huge_elements) return finding;
  const bool keep_data = std::ranges::any_of(finding.c.inputs, follows_its_recipe);
  // A framework can take seconds to trace each smaller case.
  const double longest = is_ranked(finding) ? longest_step_of_a_model : longest_costly_shrink;
  const double deadline = Deadline::now() + (error ? longest : longest_shrink_of_a_warning);
  const auto stop = [&] {
    return (out_of_time && out_of_time()) || (costly && Deadline::now() > deadline);
  };
  // A smaller case must not bring in a variation, as an axis of 1 that broadcasts would.
  const std::vector<const Variation*> needed = variations_of(finding.c);
  // A model keeps all its gradients, so that they can be ranked.
  const std::size_t fewest = is_ranked(finding) ? finding.c.wrt.size() : 0;
  const auto admits = [&](const Case& c) {
    const auto is_needed = [&](const Variation* each) {
      return std::ranges::count(needed, each) > 0;
    };
    return c.wrt.size() >= fewest && generator_.admits(c) &&
           std::ranges::all_of(variations_of(c), is_needed);
  };
  return minimise(target, std::move(finding),
                  {.max_checks = checks,
                   .thorough = !costly,
                   .admits = admits,
                   .repair = [this](Case c) { return generator_.repaired(std::move(c)); },
                   .stop = stop,
                   .keep_data = keep_data});
}

bool Session::count_if_known(const Judgement& judgement, Triggers triggers, History& history) {
  const std::string found = fingerprint(target_name_, judgement, triggers, options_.function);
  const auto [first, last] = finding_rows_.equal_range(std::string(symptom_in(found)));
  for (auto known = first; known != last; ++known) {
    Ledger::FindingRow& row = ledger_->finding_rows[known->second];
    if (!covers(row.fingerprint.view(), found)) continue;
    ++row.hits;
    history.repeats =
        history.row == known->second ? std::min(history.repeats + 1, enough_repeats) : 1;
    history.row = known->second;
    return true;
  }
  return false;
}

void Session::add_finding(const Report& report) {
  Ledger::FindingRow& row = ledger_->finding_rows.at(ledger_->finding_count);
  row.fingerprint = report.fingerprint();
  row.verdict = report.verdict();
  row.hits = 1;
  row.first_run = ledger_->runs + 1;
  finding_rows_.emplace(symptom_in(report.fingerprint()), ledger_->finding_count);
  reports_.emplace_back(report, ledger_->finding_count++);
  ledger_->has_found_an_error = ledger_->has_found_an_error || report.is_error();
  has_error_ = has_error_ || (report.is_error() && !(options_.accepts && options_.accepts(report)));
  if (options_.on_finding) options_.on_finding(report);
}

void Session::count(const Case& c, const Judgement& judgement) {
  const auto verdict =
      static_cast<int>(judgement.flaky ? Verdict::inconclusive : judgement.verdict);
  unsigned dtypes = 0;
  for (const Input& input : c.inputs) {
    if (is_float(input.tensor.dtype)) dtypes |= 1U << static_cast<unsigned>(input.tensor.dtype);
  }
  for (const std::string& op : c.ops()) {
    const auto [found, added] = op_rows_.try_emplace(op, ledger_->op_count);
    Ledger::OpRow& row = ledger_->op_rows.at(found->second);
    if (added) {
      row.name = op;
      ++ledger_->op_count;
    }
    ++row.verdicts[verdict];
    row.dtypes |= dtypes;
    // A check ends at the first order that is not `ok`.
    const int reached = judgement.verdict == Verdict::ok ? c.order : judgement.order;
    row.orders |= (2U << static_cast<unsigned>(reached)) - 2;
  }
  if (!is_decided(judgement.verdict)) ledger_->details[verdict] = judgement.detail;
  if (c.compiled) {
    ++ledger_->compiled.tried;
    if (is_decided(judgement.verdict)) {
      ++ledger_->compiled.passed;
    } else {
      ledger_->compiled.why = judgement.detail;
    }
  }
  if (variations() != nullptr) variations()->note(c, judgement);
  // A variation that nobody has asked for does not count toward the obligations.
  if (for_a_user() && all_asked_for(variations_of(c)))
    count_coverage(*ledger_, generator_, c, judgement);
  ++ledger_->verdicts[verdict];
  ++ledger_->runs;
}

std::string Session::symptom_of(const Judgement& judgement) const {
  return symptom(target_name_, judgement, options_.function);
}

ReportContext Session::context(Triggers triggers) const {
  return {.hits = {{options_.campaign, 1}}, .function = options_.function, .triggers = triggers};
}

}  // namespace jacfuzz
