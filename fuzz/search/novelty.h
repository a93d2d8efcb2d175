// Making a case costs far less than checking it, so a campaign checks the most novel of several.
#pragma once

#include <functional>
#include <vector>

#include "search/features.h"

namespace jacfuzz {

// In checks of one op on a few elements.
double expected_cost(const Case& c);

class Novelty {
 public:
  // The candidate whose pairs of traits have been chosen least often, for what its check will
  // cost. A rare fault tends to need two things at once, such as a zero and the second order.
  // Cost counts to the power of `cost_exponent`.
  // `make` is given the best candidate so far, if there is one.
  Case choose(int candidates, double cost_exponent, const std::function<Case(const Case*)>& make);

 private:
  static constexpr int partners = 128;

  template <class Visit>
  void visit_pairs(const std::vector<int>& traits, const Visit& visit);

  std::vector<std::uint8_t> chosen_ = std::vector<std::uint8_t>(feature_count * partners);
};

}  // namespace jacfuzz
