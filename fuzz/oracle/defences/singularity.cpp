#include "oracle/defences/singularity.h"

#include <algorithm>

#include "oracle/properties/higher_order.h"
#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

enum Purpose : std::uint8_t { mixed_directions = 1, neighbours, all_inputs = 4 };

// The rows with an entry that casts doubt on the charge, since it is not smooth.
std::vector<int> singular_rows(const Comparison& comparison, const Charge& charge) {
  std::vector<int> rows;
  for (int row = 0; row < comparison.block().rows(); ++row) {
    for (int col = 0; col < comparison.block().cols(); ++col) {
      const Estimate& estimate = comparison.estimates()(row, col);
      // A sign that flips in one output, or 0 * inf, reaches the others.
      const bool reaches = col == charge.col || charge.verdict != Verdict::wrong_gradient ||
                           estimate.kind != Estimate::Kind::kink;
      const bool unknown =
          (estimate.vague || estimate.all_noise) && (col == charge.col || row == charge.row);
      if (reaches && (!estimate.smooth() || unknown)) {
        rows.push_back(row);
        break;
      }
    }
  }
  return rows;
}

// Whether the slope along each direction is the sum of the partial ones.
bool partials_add_up(const Hearing& hearing, const Matrix& directions, const Estimates& measured) {
  const Block& block = hearing.comparison.block();
  for (int k = 0; k < measured.rows; ++k) {
    for (int i = 0; i < measured.cols; ++i) {
      const int col = measured.cols == 1 ? hearing.charge.col : i;
      double sum = 0;
      double slack = measured(k, i).best.bound;
      for (int row = 0; row < block.rows(); ++row) {
        const Reading& partial = hearing.comparison.estimates()(row, col).best;
        const double pace = directions(k, block.inputs[row]);
        sum += partial.value * pace;
        slack += (partial.bound + noise::margin * noise::same_slope * std::abs(partial.value)) *
                 std::abs(pace);
      }
      if (measured(k, i).best.distance(sum) > noise::margin * slack) return false;
    }
  }
  return true;
}

bool bends(const Hearing& hearing) {
  const Subject& subject = hearing.subject;
  // A NaN can come from a singularity in any output, and so can a jump outside the block.
  const bool finite = hearing.charge.verdict == Verdict::wrong_gradient;
  const std::vector<int> outputs = finite && hearing.comparison.block().whole
                                       ? std::vector{hearing.output}
                                       : whole_block(subject).outputs;
  Matrix directions = subject.proportional_directions(3, mixed_directions);
  // The first direction twice, with the charged input far ahead of any that it ties with and far
  // behind them.
  const double x = std::abs(subject.point()[hearing.input]);
  const double lead = 3 * (x != 0 ? x : 1);
  std::ranges::copy(directions.row(0), directions.row(1).begin());
  directions(0, hearing.input) = lead;
  directions(1, hearing.input) = -lead;
  const Estimates measured = hearing.comparison.measure(directions, outputs);
  const auto position =
      static_cast<int>(std::ranges::find(outputs, hearing.output) - outputs.begin());
  for (int k = 0; k < std::ssize(measured.data); ++k) {
    const Estimate::Kind kind = measured.data[k].kind;
    const bool reaches = !finite || k % measured.cols == position || kind == Estimate::Kind::jump;
    if (reaches && kind != Estimate::Kind::smooth) return true;
  }
  const Reading& ahead = measured(0, position).best;
  const Reading& behind = measured(1, position).best;
  const Reading& own = hearing.estimate.best;
  const double blur = ahead.bound + behind.bound + 2 * lead * own.bound +
                      noise::margin * (noise::truncation * std::abs(ahead.value) +
                                       2 * lead * noise::same_slope * std::abs(own.value));
  if (ahead.distance(behind.value + 2 * lead * own.value) > noise::margin * blur) return true;
  return hearing.comparison.block().whole && !partials_add_up(hearing, directions, measured);
}

// The charged entry at four points around this one, at each of these distances.
template <std::size_t count>
std::vector<double> entries_around(const Hearing& hearing,
                                   const std::array<double, count>& distances) {
  const Subject& subject = hearing.subject;
  const Matrix directions = subject.proportional_directions(2, neighbours);
  Matrix points = repeated(subject.point(), 4 * count);
  for (int k = 0; k < points.rows; ++k) {
    const double distance = distances[k / 4] * (k % 2 == 0 ? 1 : -1);
    for (int j = 0; j < points.cols; ++j) points(k, j) += distance * directions(k % 4 / 2, j);
  }
  return hearing.entry_at(points, hearing.reference.wide());
}

double spread(std::span<const double> entries) {
  return std::ranges::max(entries) - std::ranges::min(entries);
}

bool diverge_in_f64(const Hearing& hearing) {
  const std::vector<double> entries =
      entries_around(hearing, std::array{0x1p-14, 0x1p-26, 0x1p-38});
  if (!all_finite(entries)) return false;
  const auto ring = [&](std::size_t k) { return std::span(entries).subspan(4 * k, 4); };
  const auto size = [&](std::size_t k) { return largest_magnitude(ring(k)); };
  const double closest = spread(ring(2));
  const bool stays = closest > 4 * noise::roundings * DBL_EPSILON * size(2) &&
                     std::abs(closest - spread(ring(1))) < noise::gross / 4 * closest;
  const bool grows = size(0) <= noise::margin * hearing.estimate.best.bound &&
                     size(1) > 2 * size(0) && size(2) > 2 * size(1);
  return stays || grows;
}

// A coarse grid has no room to come closer, so the nearest points have to agree as they are.
bool diverge_on_a_coarse_grid(const Hearing& hearing) {
  const double ulp = noise::epsilon(hearing.reference.precision());
  const std::vector<double> entries = entries_around(hearing, std::array{4 * ulp, 8 * ulp});
  const double size = std::isfinite(hearing.error) ? hearing.error : largest_magnitude(entries);
  return !all_finite(entries) || spread(entries) > size / 2;
}

// Where all floats are whole numbers, a function that takes no others looks defined all around.
bool takes_only_whole_numbers(const Hearing& hearing) {
  const Subject& subject = hearing.subject;
  const double x = subject.point()[hearing.input];
  const double first_without_halves = 1 / noise::epsilon(hearing.reference.precision());
  if (std::abs(x) < first_without_halves) return false;
  Matrix points = repeated(subject.point(), 2);
  points(0, hearing.input) = std::copysign(first_without_halves / 2, x);
  points(1, hearing.input) = points(0, hearing.input) + 0.5;
  const Answer answer = subject.values_at(points, hearing.reference.wide());
  return usable(answer) && !std::isnan(answer.results(0, hearing.output)) &&
         std::isnan(answer.results(1, hearing.output));
}

// A zero in the seed times such a slope spoils an entry of the block.
bool overflows_outside_the_block(const Hearing& hearing) {
  if (hearing.comparison.block().whole) return false;
  const Subject& subject = hearing.subject;
  Random random = subject.random(all_inputs);
  const Estimates measured =
      hearing.charge.mode == Mode::reverse
          ? hearing.comparison.measure(unit_vectors(std::array{hearing.input}, subject.inputs()),
                                       whole_block(subject).outputs)
          : hearing.comparison.measure(subject.random_seeds(Mode::forward, 1, random),
                                       std::array{hearing.output});
  return std::ranges::any_of(measured.data, [&](const Estimate& estimate) {
    return std::abs(estimate.best.value) > noise::largest_fitting(hearing.reference.range());
  });
}

}  // namespace

bool another_entry_is_singular(Hearing& hearing) {
  const std::vector<int> rows = singular_rows(hearing.comparison, hearing.charge);
  return !rows.empty() && !hearing.recurs_beside(rows);
}

bool mixed_directions_bend(Hearing& hearing) {
  if (hearing.rests_on_a_neighbour()) return false;
  const Charge& charge = hearing.charge;
  const auto [known, fresh] = hearing.precedents.mixed_directions_bend.try_emplace(
      {charge.verdict, charge.row, charge.col});
  if (fresh) known->second = bends(hearing);
  return known->second && !hearing.recurs_beside();
}

bool gradients_do_not_converge(Hearing& hearing) {
  if (hearing.comparison.has_exact_rules() || hearing.rests_on_a_neighbour()) return false;
  const bool diverge =
      hearing.reference.coarse() ? diverge_on_a_coarse_grid(hearing) : diverge_in_f64(hearing);
  return diverge && !hearing.recurs_beside();
}

bool first_derivative_is_lacking(Hearing& hearing) {
  if (hearing.subject.order() == 1 || hearing.comparison.has_exact_rules()) return false;
  std::optional<bool>& lacking = hearing.precedents.lacks_a_first_derivative;
  if (!lacking) lacking = lacks_a_first_derivative(hearing.comparison);
  return *lacking;
}

bool rounds_onto_an_edge(Hearing& hearing) {
  if (!hearing.charge.narrow_only) return takes_only_whole_numbers(hearing);
  const Subject& subject = hearing.subject;
  Matrix points = repeated(subject.point(), 3);
  for (double& x : points.row(1)) x *= 1 + 2 * noise::epsilon(subject.dtype());
  for (double& x : points.row(2)) x *= 1 - 2 * noise::epsilon(subject.dtype());
  const Answer answer = subject.values_around(points, false);
  return answer.status != Status::ok || !all_finite(answer.results.data);
}

bool no_step_resolves_the_slope(Hearing& hearing) {
  return hearing.estimate.all_noise || hearing.estimate.jagged;
}

// Even a slope that overflows moves a huge value by less than its rounding, over a step as small as
// a tiny input.
bool may_overflow_unseen(Hearing& hearing) {
  if (overflows_outside_the_block(hearing)) return true;
  const Charge& charge = hearing.charge;
  const double x = std::abs(hearing.subject.point()[hearing.input]);
  const double y = std::abs(hearing.subject.value()[hearing.output]);
  const Reference& reference = hearing.reference;
  return std::isinf(hearing.comparison.native(charge.mode, charge.row, charge.col)) && x > 0 &&
         hearing.estimate.best.admits(0) &&
         noise::epsilon(reference.precision()) * y > noise::largest_fitting(reference.range()) * x;
}

}  // namespace jacfuzz
