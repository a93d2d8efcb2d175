// The one loop: which case comes next. libFuzzer drives it in a campaign, and run_search for a
// user's function. The session checks each case, and follows up what it finds.
#pragma once

#include "search/guidance.h"
#include "search/novelty.h"
#include "search/plan.h"
#include "search/reruns.h"
#include "search/session.h"
#include "search/sizes.h"
#include "search/time_shares.h"
#include "search/variants.h"

namespace jacfuzz {

struct SearchOptions {
  std::uint64_t seed = 0;
  std::size_t ops = 1;     // That the generator goes through in turn.
  bool guided = true;      // Otherwise every case is a fresh draw.
  bool repeatable = true;  // The choice of cases does not depend on timing.
  // Gives the next of the cases that come first, while there is one.
  std::function<std::optional<Case>()> stored;
  bool follows_a_plan = false;  // And sweeps the sizes, as a run on a user's function does.
  bool reruns = false;          // Has some sound cases compiled or enlarged, as a campaign does.
  std::string compiler;         // As in RerunOptions.
};

class Search {
 public:
  // The session must outlive the search.
  Search(Session& session, SearchOptions options);

  // The parents are cases that the driver has kept.
  void draw(const Parent& first, const Parent& second);
  Judgement check();

  // Whether a size has yet to get as far as it can. `finish_the_sweep` puts that before all else.
  bool is_sweeping() const { return sizes_ && sizes_->is_under_way(); }
  void finish_the_sweep() { urgent_ = true; }
  std::string_view owed_by_the_plan() const { return plan_ ? plan_->owed() : ""; }

  const Case& current() const { return case_; }
  bool is_large() const { return source_ == Source::large; }
  bool is_stored() const { return source_ == Source::stored; }
  bool is_rerun() const { return source_ == Source::rerun; }

 private:
  enum class Source : std::uint8_t { stored, opening, large, rerun, drawn };

  Judgement check_and_pace();
  Case choose(const Parent& first, const Parent& second);

  Session& session_;
  Generator& generator_;
  SearchOptions options_;
  TargetTraits traits_;
  Random random_;
  Novelty novelty_;
  Variants variants_;
  TimeShares time_shares_;
  std::optional<Plan> plan_;
  std::optional<SizeSweep> sizes_;
  std::optional<Reruns> reruns_;
  bool urgent_ = false;
  std::size_t first_turn_;
  std::size_t turn_ = 0;
  bool turn_was_wasted_ = false;
  int retries_ = 0;
  Case case_;
  Source source_ = Source::drawn;
};

// Only cheap cases are mutated, or mutants of large ones would take all the time.
bool is_cheap_parent(const Case& c);

}  // namespace jacfuzz
