#include "search/novelty.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {
namespace {

// Of the first step, whose operands are all inputs.
std::vector<int> distinct_traits(const Case& c) {
  std::vector<int> traits = traits_of(c, c.program[0]);
  std::ranges::sort(traits);
  traits.erase(std::unique(traits.begin(), traits.end()), traits.end());
  return traits;
}

}  // namespace

double expected_cost(const Case& c) {
  double elements = 0;
  for (const Input& input : c.inputs) elements += static_cast<double>(input.tensor.data.size());
  double steps = 0;
  for (const Step& step : c.program) steps += 1 + 4 * static_cast<double>(step.bodies.size());
  return (1 + elements / 24) * steps * std::pow(2.5, c.order - 1);
}

template <class Visit>
void Novelty::visit_pairs(const std::vector<int>& traits, const Visit& visit) {
  for (std::size_t a = 0; a < traits.size(); ++a) {
    // The pairs of one trait lie close together, for the cache's sake.
    for (std::size_t b = 0; b <= a; ++b)
      visit(chosen_[traits[a] * partners + traits[b] % partners]);
  }
}

Case Novelty::choose(int candidates, double cost_exponent,
                     const std::function<Case(const Case*)>& make) {
  Case best;
  std::vector<int> best_traits;
  double best_score = -1;
  for (int k = 0; k < candidates; ++k) {
    Case c = make(k > 0 ? &best : nullptr);
    std::vector<int> traits = distinct_traits(c);
    double rarity = 0;
    visit_pairs(traits, [&](std::uint8_t times) { rarity += 1.0 / ((1 + times) * (1 + times)); });
    const double score = rarity / std::pow(expected_cost(c), cost_exponent);
    if (score <= best_score) continue;
    best_score = score;
    best = std::move(c);
    best_traits = std::move(traits);
  }
  visit_pairs(best_traits, [](std::uint8_t& times) { times += times < UINT8_MAX ? 1 : 0; });
  return best;
}

}  // namespace jacfuzz
