#include "search/budget.h"

#include <algorithm>
#include <deque>
#include <memory>

#include "minimise/sizes.h"
#include "oracle/probe/subject.h"
#include "search/search.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

// A costly function gets fewer cases than the default. Its run ends once it has both so many
// decided cases and so much counted work.
struct Share {
  double decided;
  double seconds;
};
constexpr std::array shares{Share{200, 1.5}, Share{64, 4}, Share{32, 12}};
constexpr std::int64_t fewest_runs = 500;
// A signature may be mostly outside the function's domain.
constexpr std::int64_t runs_for_each_decided = 10;
// A run whose `seconds` are over gets so much more to meet its obligations.
constexpr double overtime_seconds = 2;
constexpr int neighbours_of_the_example = 3;

// Proving an error takes hundreds of calls, so a large example is first tried cropped.
std::optional<Case> cheap_crop(const Generator& generator, const BudgetOptions& options) {
  constexpr std::size_t large = 10'000;
  if (!options.example || options.runs == 1 || options.example->point_size() <= large) return {};
  return small_crop(generator, *options.example);
}

class Loop {
 public:
  Loop(Session& session, const BudgetOptions& options)
      : session_(session),
        options_(options),
        search_(session, {.seed = options.seed,
                          .stored = [this] { return next_stored(); },
                          .follows_a_plan = true}),
        random_(~options.seed) {
    std::ranges::copy_if(options.starting_cases, std::back_inserter(saved_),
                         [&](const Case& c) { return session.generator().admits(c); });
    if (std::optional<Case> crop = cheap_crop(session.generator(), options))
      saved_.push_back(*std::move(crop));
    if (options.seconds) search_.finish_the_sweep();
  }

  void run() {
    const double end = Deadline::now() + options_.seconds.value_or(INFINITY);
    try {
      while (!stopped() && runs_ < options_.runs.value_or(INT64_MAX)) {
        const bool owes = !owed().empty();
        const Deadline deadline(end - Deadline::now() + (owes ? overtime_seconds : 0));
        Deadline::check();
        if (!options_.runs && !options_.seconds && has_had_its_share()) {
          if (!owes) return;
          search_.finish_the_sweep();
        }
        step();
        if (options_.on_progress) options_.on_progress(runs_);
      }
    } catch (const OutOfTime&) {
      session_.note_cut_short(owed());
    }
  }

 private:
  bool stopped() const {
    return (options_.fail_fast && session_.has_error()) || session_.has_lost_its_target() ||
           (!example_ && counted_work() >= options_.most_work) ||
           (options_.stop && options_.stop());
  }

  // The first of the planned cases that are still to come, in words.
  std::string_view owed() const {
    if (example_ || checks_the_example_) return "the example";
    if (!planned_.empty()) return planned_;
    if (const std::string_view next = search_.owed_by_the_plan(); !next.empty()) return next;
    return search_.is_sweeping() || checks_a_size_ ? "the large sizes" : "";
  }

  bool has_had_its_share() const {
    // A run that asks for fewer cases has smaller shares too.
    const double scale =
        std::min(1.0, static_cast<double>(options_.default_decided) / usual_decided);
    const auto decided = static_cast<double>(std::max(decided_, runs_ / 4));
    // Costly large sizes must not use up the share of small cases that cost next to nothing.
    const double work = std::min(counted_work(), 8 * work_of_small_cases_);
    return decided_ >= options_.default_decided ||
           runs_ >= fewest_runs + runs_for_each_decided * decided_ ||
           std::ranges::any_of(shares, [&](Share share) {
             return decided >= scale * share.decided && work >= scale * share.seconds;
           });
  }

  std::optional<Case> next_stored() {
    if (saved_.empty()) {
      checks_the_example_ = example_.has_value();
      return std::exchange(example_, {});
    }
    Case c = std::move(saved_.front());
    saved_.pop_front();
    return c;
  }

  void step() {
    const Parent parent = [&]() -> std::optional<Case> {
      if (pool_.empty()) return std::nullopt;
      return random_.pick(pool_);
    };
    const bool sweeping = search_.is_sweeping();
    planned_ = search_.owed_by_the_plan();
    search_.draw(parent, parent);
    checks_a_size_ = sweeping && search_.is_large();
    const double work_before = counted_work();
    const Judgement judgement = search_.check();
    if (!search_.is_large()) work_of_small_cases_ += counted_work() - work_before;
    checks_a_size_ = false;
    planned_ = {};
    ++runs_;
    if (std::exchange(checks_the_example_, false)) note_the_example(judgement);
    if (!is_decided(judgement.verdict)) return;
    ++decided_;
    // The features are so few that the pool needs no bound.
    const bool costly =
        search_.is_large() || (search_.is_stored() && !is_cheap_parent(search_.current()));
    if (!costly && seen_->add(search_.current(), judgement)) pool_.push_back(search_.current());
  }

  // If it does not pass, as at a kink, a point beside it may.
  void note_the_example(const Judgement& judgement) {
    session_.note_example(judgement);
    if (judgement.checked.passed.any() || is_error(judgement) ||
        ++neighbours_ > neighbours_of_the_example)
      return;
    example_ = search_.current();
    example_->set_point(beside(example_->point(), DType::f16, Random(random_.bits())));
    example_->probe_seed = static_cast<std::uint32_t>(random_.bits());
    for (Input& input : example_->inputs) {
      if (!lies_in_its_set(input.role, input.tensor)) move_into_its_set(input.role, input.tensor);
    }
  }

  Session& session_;
  const BudgetOptions& options_;
  Search search_;
  Random random_;
  std::deque<Case> saved_;
  std::optional<Case> example_ = options_.example;
  bool checks_the_example_ = false;
  bool checks_a_size_ = false;
  int neighbours_ = 0;
  std::unique_ptr<SeenFeatures> seen_ = std::make_unique<SeenFeatures>();
  std::vector<Case> pool_;
  std::string_view planned_;  // The required cases that were left before the current one.
  std::int64_t runs_ = 0;
  std::int64_t decided_ = 0;
  double work_of_small_cases_ = 0;
};

}  // namespace

void run_search(Session& session, const BudgetOptions& options) {
  forget_counted_work();
  const Deadline unlimited(INFINITY, !options.seconds);
  session.out_of_time = [&] {
    return Deadline::seconds_left() <= 0 || (options.stop && options.stop());
  };
  Loop(session, options).run();
  session.out_of_time = nullptr;
}

}  // namespace jacfuzz
