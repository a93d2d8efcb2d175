#include "search/search.h"

#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr double costliest_parent = 12;
constexpr int most_retries = 2;
constexpr int fresh_candidates = 4;

}  // namespace

Search::Search(Session& session, SearchOptions options)
    : session_(session),
      generator_(session.generator()),
      options_(std::move(options)),
      traits_(session.target().traits()),
      random_(options_.seed),
      variants_(options_.ops == 1),
      // A black box's function goes through its themes from turn 0.
      first_turn_(traits_.costly_calls || options_.ops == 1 ? 0 : random_.below(options_.ops)) {
  if (options_.follows_a_plan) {
    plan_.emplace(generator_, session.variations());
    sizes_.emplace(generator_, session.target(), options_.seed);
  }
  if (options_.reruns)
    reruns_.emplace(generator_, traits_,
                    RerunOptions{options_.seed, options_.repeatable, options_.compiler});
}

void Search::draw(const Parent& first, const Parent& second) {
  const bool opened = sizes_ && plan_ && plan_->has_tried_zeros_and_ties();
  if (std::optional<Case> large = opened ? sizes_->next(urgent_) : std::nullopt) {
    source_ = Source::large;
    case_ = *std::move(large);
  } else if (const Case* original = variants_.next()) {
    source_ = is_rerun() ? Source::rerun : Source::drawn;
    case_ = generator_.vary(*original, random_);
  } else if (std::optional<Case> again = reruns_ ? reruns_->next() : std::nullopt) {
    source_ = Source::rerun;
    case_ = *std::move(again);
  } else if (std::optional<Case> stored = options_.stored ? options_.stored() : std::nullopt) {
    source_ = Source::stored;
    case_ = *std::move(stored);
  } else if (std::optional<Case> planned = plan_ ? plan_->next(random_) : std::nullopt) {
    source_ = Source::opening;
    case_ = *std::move(planned);
    ++turn_;
  } else {
    source_ = Source::drawn;
    do case_ = options_.guided ? choose(first, second) : generator_.draw(random_);
    while (time_shares_.has_used_its_share(case_.program[0].op));
  }
}

// Fresh draws find an op's rare traits soonest, so the share of mutants grows only later.
Case Search::choose(const Parent& first, const Parent& second) {
  // Drawing many candidates is worth its cost only while most pairs of traits are new.
  const bool selective = turn_ < 80 * options_.ops || random_.chance(1.0 / 16);
  // A function gets few shapes on a target that traces each, and they should not all be odd.
  int candidates = selective ? 10 : (options_.ops == 1 ? 1 : 2);
  if (traits_.traces_each_shape) candidates = 4;
  // Of a single function the large cases are wanted too.
  const double cost_exponent = options_.ops == 1 ? 0 : (selective ? 0.25 : 1.5);
  const double bred_share =
      std::min(0.3, 0.1 + static_cast<double>(turn_) / static_cast<double>(4000 * options_.ops));
  if (!turn_was_wasted_ && random_.chance(bred_share)) {
    return novelty_.choose(std::max(candidates / 2, std::min(candidates, 2)), cost_exponent,
                           [&](const Case*) { return breed(generator_, random_, first, second); });
  }
  // A call that a framework refuses costs little, and must not use up the function's turn.
  const bool again = std::exchange(turn_was_wasted_, false) && ++retries_ <= most_retries;
  if (!again) retries_ = 0;
  if (sizes_ && random_.chance(again ? 0.5 : 0.01))
    return generator_.draw_as({.dtype_turn = random_.bits() >> 1U, .powers_of_two = true}, random_);
  const std::size_t turn = first_turn_ + (again ? turn_ - 1 : turn_++);
  turn_was_wasted_ = traits_.costly_calls;
  // Later candidates build on the best, which piles up traits that no one draw would have.
  int made = 0;
  return novelty_.choose(candidates, cost_exponent, [&](const Case* best) {
    return made++ < fresh_candidates ? generator_.draw_in_turn(turn, random_)
                                     : generator_.mutate(*best, random_);
  });
}

Judgement Search::check() {
  const CaseWork start{counted_work(), counted_inner_work()};
  Judgement judgement = traits_.costly_calls ? check_and_pace() : session_.check(case_);
  const Variations* variations = session_.variations();
  const bool is_plain = variations == nullptr || variations->of(case_).empty();
  if (sizes_)
    sizes_->note(case_, is_plain && judgement.verdict == Verdict::ok, judgement.verdict,
                 {counted_work() - start.all, counted_inner_work() - start.inner});
  return judgement;
}

Judgement Search::check_and_pace() {
  const std::size_t findings = session_.ledger().finding_count;
  const double start = seconds_now();
  Judgement judgement = session_.check(case_);
  const double taken = seconds_now() - start;
  // The time spent on a finding does not count against the function's share.
  const bool charged = !options_.repeatable && session_.ledger().finding_count == findings;
  const double seconds = charged ? taken : 0;
  if (reruns_) reruns_->note(case_, judgement, taken, is_rerun());
  if (!is_rerun()) time_shares_.charge(case_.program[0].op, seconds);
  if (is_decided(judgement.verdict)) turn_was_wasted_ = false;
  if (is_rerun() ? case_.compiled : source_ == Source::drawn && traits_.traces_each_shape)
    variants_.note(case_, judgement.verdict, seconds);
  return judgement;
}

bool is_cheap_parent(const Case& c) { return expected_cost(c) <= costliest_parent; }

}  // namespace jacfuzz
