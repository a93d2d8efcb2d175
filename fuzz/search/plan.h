// The order of the first cases of a run on a user's function. Random ones follow.
#pragma once

#include <deque>

#include "search/variations.h"

namespace jacfuzz {

// One row of the plan, for one dtype or one variation.
struct Turn {
  Theme theme;
  std::string_view owed;  // What it checks, if no run may end before it.
  int long_axis = 0;      // If not 0, one size is this long.
  std::optional<std::size_t> variation;
};

class Plan {
 public:
  // `variations` may be null. Both must outlive the plan.
  Plan(Generator& generator, Variations* variations);

  // Empty once the plan is done.
  std::optional<Case> next(Random& random);
  // In words: the first of the planned cases that no run may end before, if one is left.
  std::string_view owed() const;
  // Whether the likeliest triggers have been tried, so that large sizes can come in between.
  bool has_tried_zeros_and_ties() const;

 private:
  std::optional<Case> draw(const Turn& turn, Random& random);
  std::optional<Case> draw_aliased(const Turn& turn, Random& random);
  std::optional<Case> draw_long(const Turn& turn, std::size_t variation, Random& random);

  Generator& generator_;
  Variations* variations_;
  std::deque<Turn> turns_;
};

}  // namespace jacfuzz
