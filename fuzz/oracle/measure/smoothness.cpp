#include "oracle/measure/smoothness.h"

namespace jacfuzz {
namespace {

constexpr int around = 1;
constexpr int sides_purpose = 50;

// Whether the function stays defined on at least one side as the other arguments move. If not, this
// argument's own value is outside the domain.
bool is_defined_as_the_others_move(const Subject& subject, Range argument) {
  Matrix points = repeated(subject.point(), 3);
  const std::vector<double> moved =
      beside(subject.point(), subject.dtype(), subject.random(around));
  for (int j = 0; j < points.cols; ++j) {
    if (argument.contains(j)) continue;
    points(1, j) = moved[j];
    points(2, j) = 2 * points(0, j) - moved[j];
  }
  const Answer values = subject.values_around(points, false);
  return usable(values) && (all_finite(values.results.row(1)) || all_finite(values.results.row(2)));
}

// Adds pairs of directions that differ only in the input `lead`. The second of each pair keeps
// every tie, so a choice among tied inputs does not change along it.
void add_directions_along_ties(Matrix& directions, const Subject& subject, int lead) {
  std::vector<double> along(subject.point().begin(), subject.point().end());
  for (double& pace : along) pace = pace == 0 ? 1 : (std::isfinite(pace) ? pace : 0);
  for (const double ahead : {4.0, 0.0, 0.5, 0.0}) {
    directions.add_row(along);
    directions(directions.rows - 1, lead) += ahead * std::abs(along[lead]);
  }
}

}  // namespace

Matrix ahead_and_behind(const Subject& subject, int lead, Range inputs) {
  Matrix directions = repeated(subject.proportional_directions(1, around).data, 2);
  for (int j = 0; j < directions.cols; ++j) {
    if (!inputs.contains(j)) directions(0, j) = directions(1, j) = 0;
  }
  const double x = subject.point()[lead];
  directions(0, lead) = 2 * (x != 0 ? std::abs(x) : 1);
  directions(1, lead) = -directions(0, lead);
  return directions;
}

Smoothness smoothness_around(const Reference& reference) {
  const Subject& subject = reference.subject();
  const Estimates estimates = reference.measure(subject.proportional_directions(2, around),
                                                whole_block(subject).outputs, {});
  if (estimates.data.empty()) return Smoothness::smooth;
  return std::ranges::max(estimates.data, {}, &Estimate::kind).kind;
}

void measure_smoothness(const Comparison& comparison, Entry entry, Measured& m) {
  const Subject& subject = comparison.subject();
  const Block& block = comparison.block();
  const int input = block.inputs[entry.row];
  const int output = block.outputs[entry.col];
  const bool finite = std::isfinite(m.claim);
  // Reverse mode has to get one argument's gradient right, even if the others have none.
  const Range argument = subject.arguments()[comparison.argument(entry.row)].range;
  const bool alone = !finite && entry.mode == Mode::reverse && subject.order() == 1 &&
                     is_defined_as_the_others_move(subject, argument);
  const Range inputs = alone ? argument : Range{0, subject.inputs()};
  // A kink in another output does not reach a finite entry, but a sign that flips, or 0 * inf,
  // does.
  const auto note = [&](const Estimate& estimate, int of_output, double pace) {
    const double steepest = (std::abs(estimate.slope.value) + estimate.slope.radius) / pace;
    if (!finite && steepest > m.largest_fitting) m.largest_fitting = -1;
    // A jump in another output counts if it blurs a slope by a part of the error.
    const bool is_wide = estimate.slope.radius > noise::slight * std::abs(m.claim - m.truth.value);
    if (!finite || of_output == output || estimate.kind == Smoothness::edge ||
        (estimate.kind == Smoothness::jump && is_wide))
      m.smoothness = std::max(m.smoothness, estimate.kind);
  };
  for (int row = 0; row < block.rows(); ++row) {
    for (int col = 0; inputs.contains(block.inputs[row]) && col < block.cols(); ++col) {
      // A first look can show that a slope is steep, and only suspects a kink.
      const Estimate& estimate = comparison.estimates()(row, col);
      note(comparison.refined(row) ? estimate : Estimate{{estimate.slope.value, 0}},
           block.outputs[col], 1);
    }
  }
  if (m.smoothness != Smoothness::smooth || (subject.inputs() == 1 && block.whole)) return;

  Matrix directions = ahead_and_behind(subject, input, inputs);
  const double lead = directions(0, input);
  if (finite && std::ranges::count(subject.point(), subject.point()[input]) > 1)
    add_directions_along_ties(directions, subject, input);
  const std::vector<int> outputs = whole_block(subject).outputs;
  const Estimates estimates = comparison.measure(directions, outputs);
  for (std::size_t k = 0; k < estimates.data.size(); ++k)
    note(estimates.data[k], outputs[k % outputs.size()], lead);
  // Where a derivative exists, each pair of slopes differs by the entry's own share.
  const auto own = static_cast<int>(std::ranges::find(outputs, output) - outputs.begin());
  for (int row = 0; row < estimates.rows; row += 2) {
    const Interval& ahead = estimates(row, own).slope;
    const Interval& behind = estimates(row + 1, own).slope;
    const double apart = directions(row, input) - directions(row + 1, input);
    const double blur = ahead.radius + behind.radius + apart * (m.truth.radius + m.allowance);
    if (ahead.distance(behind.value + apart * m.truth.value) >
        noise::margin * blur + 1e-9 * std::abs(ahead.value))
      m.smoothness = std::max(m.smoothness, Smoothness::kink);
  }
  // The derivative below a higher one may have passed in each input alone.
  if (subject.order() > 1 && subject.exact() == nullptr && m.smoothness == Smoothness::smooth)
    m.smoothness = smoothness_around(*comparison.reference().at(subject.underived()));
}

// Some inputs also lag far behind the others, since only then do the slopes of sqrt(|x y|) grow.
bool has_bounded_slopes(const Comparison& comparison, Entry entry) {
  constexpr double most_growth = 4;
  const Subject& subject = comparison.subject();
  const Reference& reference = comparison.reference();
  const double lag = noise::is_half(reference.precision()) ? 0x1p-6 : 0x1p-10;
  const int own = comparison.block().inputs[entry.row];
  Random random = subject.random(sides_purpose);
  const Matrix outermost = subject.proportional_directions(2, sides_purpose);
  enum Ring : std::uint8_t { outer, inner, own_lags, some_lag, others_lag, rings };
  Matrix directions(2 * rings, subject.inputs());
  for (int j = 0; j < directions.cols; ++j) {
    const Ring lagging = random.chance(0.5) ? some_lag : others_lag;
    // A coarse grid has no room for a shorter step, except at zero.
    const bool room = !reference.coarse() || subject.point()[j] == 0;
    for (int k = 0; k < directions.rows; ++k) {
      const bool behind = k / 2 == inner || k / 2 == lagging || (k / 2 == own_lags && j == own);
      directions(k, j) = (behind && room ? lag : 1) * outermost(k % 2, j);
    }
  }
  const Answer answer = subject.derivative_at(
      subject.ring(directions, 4 * noise::neighbour_distance(reference.precision())), entry.mode,
      subject.random_directions(entry.mode, 1, random), {.wide = reference.wide()});
  const std::span results(answer.results.data);
  const double bound = most_growth * largest_magnitude(results.first(results.size() / rings));
  return usable(answer) && all_finite(results) &&
         largest_magnitude(results) <= std::min(bound, noise::largest_fitting(reference.range())) &&
         std::ranges::max(comparison.estimates().data, {}, &Estimate::kind).kind <=
             Smoothness::kink &&
         smoothness_around(reference) <= Smoothness::kink;
}

}  // namespace jacfuzz
