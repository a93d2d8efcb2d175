#include "session/novelty.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {
namespace {

// In checks of one op on a few elements.
double expected_cost(const Case& c) {
  double elements = 0;
  for (const Input& input : c.inputs) elements += static_cast<double>(input.tensor.data.size());
  double steps = 0;
  for (const Step& step : c.program) steps += 1 + 4 * static_cast<double>(step.bodies.size());
  return (1 + elements / 24) * steps * std::pow(2.5, c.order - 1);
}

}  // namespace

Case Novelty::choose(int candidates, const std::function<Case()>& make) {
  Case best;
  std::vector<int> best_traits;
  double best_score = -1;
  for (int k = 0; k < candidates; ++k) {
    Case c = make();
    std::vector<int> traits = traits_of(c);
    double rarity = 0;
    for (const int trait : traits) rarity += 1.0 / (1 + chosen_[trait]);
    const double score = rarity / expected_cost(c);
    if (score <= best_score) continue;
    best_score = score;
    best = std::move(c);
    best_traits = std::move(traits);
  }
  for (const int trait : best_traits) chosen_[trait] = std::min(chosen_[trait], INT32_MAX - 2) + 1;
  return best;
}

}  // namespace jacfuzz
