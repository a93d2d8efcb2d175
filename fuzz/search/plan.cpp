#include "search/plan.h"

#include <algorithm>

namespace jacfuzz {
namespace {

enum class Each : std::uint8_t { dtype, variation, usual_variation };

struct Row {
  Each each;
  Turn turn;
};

constexpr std::string_view likeliest = "zeros and ties";
constexpr std::string_view varied = "each variation of the call";
constexpr int most_draws_of_a_long_axis = 6;
constexpr Flavour ordinary = Flavour::ordinary;

// One length serves most rows, since a framework may compile for each. Some rows leave a module its
// own weights, for the zeros and ties that those have.
constexpr auto rows = std::to_array<Row>({
    {Each::dtype, {{.length = 3, .flavour = ordinary}, likeliest}},
    {Each::dtype, {{.length = 3, .transform = Theme::mapped, .flavour = ordinary}, likeliest}},
    {Each::dtype,
     {{.length = 3, .flavour = ordinary, .plant = Theme::zeros, .own_weights = true}, likeliest}},
    {Each::dtype, {{.length = 3, .flavour = ordinary, .plant = Theme::ties}, likeliest}},
    {Each::variation, {{.length = 3, .flavour = ordinary}, varied}},
    {Each::variation, {{.length = 3, .flavour = ordinary, .own_weights = true}, varied}},
    {Each::dtype, {{.length = 3, .flavour = ordinary, .layout = Layout::transposed}}},
    {Each::dtype, {{.length = 3, .flavour = Flavour::saturating, .own_weights = true}}},
    {Each::dtype, {{.length = 3, .flavour = ordinary, .plant = Theme::one_input_zero}}},
    {Each::dtype, {{.length = 3, .flavour = Flavour::round}}},
    {Each::dtype, {{.length = 3, .flavour = Flavour::small, .own_weights = true}}},
    {Each::dtype, {{.length = 3, .flavour = Flavour::large, .own_weights = true}}},
    {Each::dtype, {{.length = 3, .flavour = Flavour::special, .own_weights = true}}},
    {Each::dtype, {{.length = 3, .transform = Theme::batched, .flavour = ordinary}}},
    {Each::dtype, {{.length = 3, .flavour = ordinary, .layout = Layout::strided}}},
    {Each::dtype, {{.length = 3, .flavour = ordinary, .aliased = true}}},
    {Each::dtype, {{.length = 1, .flavour = ordinary, .own_weights = true}}},
    {Each::dtype, {{.length = 1, .flavour = ordinary, .plant = Theme::zeros}}},
    {Each::dtype, {{.length = 5, .flavour = ordinary}}},
    {Each::dtype, {{.length = 5, .flavour = Flavour::saturating, .plant = Theme::tied_maxima}}},
    {Each::usual_variation, {{.length = 3, .flavour = Flavour::saturating}}},
    {Each::usual_variation, {{.length = 3, .flavour = Flavour::special}}},
    {Each::usual_variation, {{.length = 3, .flavour = ordinary, .plant = Theme::zeros}}},
    // The number of a row chooses its dtype and its long axis, so these alternate in both.
    {Each::usual_variation, {{.length = 3, .flavour = ordinary}, {}, 129}},
    {Each::usual_variation, {{.length = 3, .flavour = ordinary}, {}, 129}},
    {Each::usual_variation, {{.length = 3, .flavour = ordinary}, {}, 129}},
    {Each::usual_variation, {{.length = 3, .flavour = ordinary}, {}, 129}},
});

}  // namespace

Plan::Plan(Generator& generator, Variations* variations)
    : generator_(generator), variations_(variations) {
  for (std::size_t row = 0; row < rows.size(); ++row) {
    auto [each, turn] = rows[row];
    const std::size_t count = each == Each::dtype     ? generator.dtype_count()
                              : variations != nullptr ? variations->all().size()
                                                      : 0;
    for (std::size_t k = 0; k < count; ++k) {
      turn.theme.dtype_turn = each == Each::dtype ? k : row;
      if (each != Each::dtype) turn.variation = k;
      if (each != Each::usual_variation || !variations->all()[k].rare) turns_.push_back(turn);
    }
  }
}

std::optional<Case> Plan::next(Random& random) {
  while (!turns_.empty()) {
    const Turn turn = turns_.front();
    turns_.pop_front();
    if (std::optional<Case> c = draw(turn, random)) return c;
  }
  return std::nullopt;
}

std::optional<Case> Plan::draw(const Turn& turn, Random& random) {
  if (turn.theme.aliased) return draw_aliased(turn, random);
  if (!turn.variation) return generator_.draw_as(turn.theme, random);
  return turn.long_axis > 0 ? draw_long(turn, *turn.variation, random)
                            : variations_->draw_with(*turn.variation, turn.theme, random);
}

// If no tensor can be passed twice, the turn is skipped and uses no random numbers.
std::optional<Case> Plan::draw_aliased(const Turn& turn, Random& random) {
  Random trial = random;
  Case c = generator_.draw_as(turn.theme, trial);
  if (c.inputs.size() >= c.program[0].args.size()) return std::nullopt;
  random = trial;
  return c;
}

// Growing an axis draws the values anew, and they may then lack what the variation is about.
std::optional<Case> Plan::draw_long(const Turn& turn, std::size_t variation, Random& random) {
  std::optional<Case> c;
  for (int attempt = 0; attempt < most_draws_of_a_long_axis; ++attempt) {
    c = variations_->draw_with(variation, turn.theme, random);
    const std::size_t sizes = c ? generator_.sizes_of(*c).size() : 0;
    if (!c || sizes == 0) return std::nullopt;
    c = generator_.resized(*c, turn.theme.dtype_turn % sizes, turn.long_axis);
    if (!c || !variations_->of(*c).empty()) break;
  }
  return c;
}

std::string_view Plan::owed() const { return turns_.empty() ? "" : turns_.front().owed; }

bool Plan::has_tried_zeros_and_ties() const { return owed() != likeliest; }

}  // namespace jacfuzz
