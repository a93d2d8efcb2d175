#include "search/budget.h"

#include <algorithm>
#include <ctime>
#include <memory>

#include "search/search.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

// A costly function gets fewer cases than the default: so many once it has used so much processor
// time.
struct Share {
  std::int64_t decided;
  double cpu_seconds;
};
constexpr std::array shares{Share{200, 10}, Share{64, 20}};
constexpr std::int64_t fewest_runs = 500;
constexpr double default_cap_seconds = 120;
constexpr double longest_climb_seconds = 25;
// A signature may be mostly outside the function's domain.
constexpr std::int64_t runs_for_each_decided = 10;

class Budget {
 public:
  explicit Budget(const BudgetOptions& options) : options_(options), start_(cpu_seconds()) {}

  bool is_default() const { return !options_.runs && !options_.seconds; }
  double cap_seconds() const {
    return options_.seconds.value_or(is_default() ? default_cap_seconds : INFINITY);
  }

  bool spent(std::int64_t runs, std::int64_t decided) const {
    if (!is_default()) return runs >= options_.runs.value_or(INT64_MAX);
    if (decided >= options_.default_decided ||
        runs >= fewest_runs + runs_for_each_decided * decided)
      return true;
    return std::ranges::any_of(shares, [&](Share share) {
      return (decided >= share.decided || runs >= 4 * share.decided) &&
             cpu_seconds() - start_ >= share.cpu_seconds;
    });
  }

  bool has_time_to_climb() const {
    return is_default() && cpu_seconds() - start_ < longest_climb_seconds &&
           Deadline::seconds_left() > default_cap_seconds / 2;
  }

  double cpu_seconds() const {
    return options_.cpu_seconds ? options_.cpu_seconds()
                                : static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  }

 private:
  const BudgetOptions& options_;
  double start_;
};

// An example may be so large that it would leave no time for the cases that can be decided.
Judgement check_in_time(Search& search, const Budget& budget) {
  try {
    const Deadline limit(std::min(Deadline::seconds_left(), budget.cap_seconds() / 3));
    return search.check();
  } catch (const OutOfTime&) {
    return inconclusive("the case takes too long");
  }
}

}  // namespace

void run_search(Session& session, const BudgetOptions& options) {
  const Budget budget(options);
  const Deadline deadline(budget.cap_seconds());
  session.out_of_time = [&] {
    return Deadline::seconds_left() <= 0 || (options.stop && options.stop());
  };
  Generator& generator = session.generator();
  auto starting = options.starting_cases.begin();
  const auto next_starting = [&]() -> std::optional<Case> {
    while (starting != options.starting_cases.end()) {
      const Case& c = *starting++;
      if (generator.admits(c)) return c;
    }
    return std::nullopt;
  };
  Search search(session, {.seed = options.seed,
                          .stored = next_starting,
                          .cpu_seconds = [&] { return budget.cpu_seconds(); },
                          .counts_runs = options.runs.has_value()});
  Random random(~options.seed);
  const auto seen = std::make_unique<SeenFeatures>();
  std::vector<Case> pool;
  const Parent parent = [&]() -> std::optional<Case> {
    if (pool.empty()) return std::nullopt;
    return random.pick(pool);
  };

  std::int64_t runs = 0;
  std::int64_t decided = 0;
  try {
    while (!(options.stop && options.stop())) {
      if (budget.spent(runs, decided)) {
        if (!search.is_climbing() || !budget.has_time_to_climb()) break;
        search.finish_climbing();
      }
      Deadline::check();
      search.draw(parent, parent);
      const Judgement judgement =
          search.is_stored() ? check_in_time(search, budget) : search.check();
      ++runs;
      if (options.fail_fast && session.has_error()) break;
      if (!is_decided(judgement.verdict)) continue;
      ++decided;
      // The features are so few that the pool needs no bound.
      if (!search.is_large() && seen->add(search.current(), judgement))
        pool.push_back(search.current());
    }
  } catch (const OutOfTime&) {
    if (budget.is_default() || runs < static_cast<std::int64_t>(generator.likeliest_turns()))
      session.note_cut_short();
  }
  session.out_of_time = nullptr;
}

}  // namespace jacfuzz
