#include "oracle/probe/claim.h"

#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

std::vector<int> finite_positions(std::span<const double> values, Range range) {
  std::vector<int> positions;
  positions.reserve(range.last - range.first);
  for (int k = range.first; k < range.last; ++k) {
    if (std::isfinite(values[k])) positions.push_back(k);
  }
  return positions;
}

}  // namespace

Block block_of(const Subject& subject, Range inputs, Range outputs) {
  return {finite_positions(subject.point(), inputs), finite_positions(subject.value(), outputs),
          inputs.last - inputs.first == subject.inputs() &&
              outputs.last - outputs.first == subject.outputs()};
}

Answer claim(const Subject& subject, Mode mode, const Block& block, const Query& how) {
  const bool forward = mode == Mode::forward;
  const Matrix directions = forward ? unit_vectors(block.inputs, subject.inputs())
                                    : unit_vectors(block.outputs, subject.outputs());
  Answer answer = subject.derivative(mode, directions, how);
  if (!usable(answer) || (forward && block.cols() == subject.outputs())) return answer;
  Matrix entries(block.rows(), block.cols());
  for (int row = 0; row < entries.rows; ++row) {
    for (int col = 0; col < entries.cols; ++col) {
      entries(row, col) = forward ? answer.results(row, block.outputs[col])
                                  : answer.results(col, block.inputs[row]);
    }
  }
  answer.results = std::move(entries);
  return answer;
}

Matrix answers_at(const Subject& subject, const Partial& partial, const Matrix& points,
                  bool varies_directions) {
  const bool forward = partial.mode == Mode::forward;
  const int position = forward ? partial.input : partial.output;
  Matrix directions(points.rows, forward ? subject.inputs() : subject.outputs());
  for (int k = 0; k < directions.rows; ++k)
    directions(k, position) =
        round_to(subject.dtype(), varies_directions ? 1 + Random(k).unit() : 1);
  Answer answer{Status::raised};
  if (points.rows > 0)
    answer = subject.derivative_at(points, partial.mode, directions, {.wide = partial.wide});
  if (!usable(answer)) return {points.rows, forward ? subject.outputs() : subject.inputs(), NAN};
  for (int k = 0; k < directions.rows; ++k) {
    for (double& x : answer.results.row(k)) x /= directions(k, position);
  }
  return std::move(answer.results);
}

std::vector<double> entries_at(const Subject& subject, const Partial& partial, const Matrix& points,
                               bool varies_directions) {
  const Matrix answers = answers_at(subject, partial, points, varies_directions);
  std::vector<double> entries(points.rows);
  for (int k = 0; k < points.rows; ++k)
    entries[k] = answers(k, partial.mode == Mode::forward ? partial.output : partial.input);
  return entries;
}

bool primal_differs(const Subject& subject, const Answer& answer) {
  return !answer.primal.empty() &&
         subject.values_differ(subject.value(), answer.primal, subject.dtype());
}

Witness largest_difference(Mode mode, std::span<const double> plain,
                           std::span<const double> other) {
  std::size_t worst = 0;
  const auto gap = [&](std::size_t i) {
    if (!std::isfinite(plain[i])) return 0.0;
    return std::isnan(other[i]) ? HUGE_VAL : std::abs(plain[i] - other[i]);
  };
  for (std::size_t i = 0; i < plain.size(); ++i) worst = gap(i) > gap(worst) ? i : worst;
  return {mode, static_cast<int>(worst), {}, other[worst], plain[worst]};
}

Witness witness_along_a_direction(Mode mode, int entry, double got, double expected) {
  const bool reverse = mode == Mode::reverse;
  return {mode,
          reverse ? along_a_direction : entry,
          {reverse ? entry : along_a_direction},
          got,
          expected};
}

std::optional<Witness> gross_difference(const Subject& subject, Mode mode, const Answer& first,
                                        const Answer& second) {
  const std::vector<double>& a = first.results.data;
  const std::vector<double>& b = second.results.data;
  if (!usable(first) || !usable(second) || a.size() != b.size()) return std::nullopt;
  const double size = std::max(largest_magnitude(a), largest_magnitude(b));
  const double slack = (noise::gross + subject.tolerance().relative) * size +
                       noise::inherited(subject.dtype()) + subject.tolerance().absolute;
  for (int k = 0; k < std::ssize(a); ++k) {
    if (std::isnan(a[k]) != std::isnan(b[k]) || std::abs(a[k] - b[k]) > slack)
      return witness_along_a_direction(mode, k % first.results.cols, a[k], b[k]);
  }
  return std::nullopt;
}

}  // namespace jacfuzz
