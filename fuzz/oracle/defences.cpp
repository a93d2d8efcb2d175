#include "oracle/defences.h"

#include <algorithm>
#include <numeric>

#include "oracle/combine.h"

namespace jacfuzz {
namespace {

enum Purpose : std::uint8_t { mixed_directions = 1, neighbours, nudges };

// The charged entry as its mode gives it at each of these points; NaN if it fails there.
std::vector<double> entry_at(const Comparison& comparison, const Charge& charge,
                             const Matrix& points, bool wide) {
  const Subject& subject = comparison.subject();
  const bool forward = charge.mode == Mode::forward;
  const int input = comparison.block().inputs[charge.row];
  const int output = comparison.block().outputs[charge.col];
  const std::array seeded{forward ? input : output};
  Matrix seed = repeated(unit_vectors(seeded, forward ? subject.inputs() : subject.outputs()).data,
                         points.rows);
  // The seed is nudged too, since a rule's rounding may depend only on inputs that are held fixed.
  const double epsilon = limits(wide ? DType::f64 : subject.dtype()).epsilon;
  for (int k = 0; k < seed.rows; ++k) seed(k, seeded[0]) += k * epsilon;
  const Answer answer = subject.derivative_at(points, charge.mode, seed, {.wide = wide});
  std::vector<double> entries(points.rows, NAN);
  for (int k = 0; k < points.rows && usable(answer); ++k) {
    entries[k] = answer.results(k, forward ? output : input) / seed(k, seeded[0]);
  }
  return entries;
}

// The point times factors a few units in the last place from 1, which keeps its zeros and ties.
Matrix nudged_points(const Subject& subject, DType dtype) {
  constexpr std::array ulps{1, -1, 2, -3, 5, -7, 11, -13};
  Matrix points = repeated(subject.point(), ulps.size());
  for (int k = 0; k < points.rows; ++k) {
    for (double& x : points.row(k)) x *= 1 + ulps[k] * limits(dtype).epsilon;
  }
  return points;
}

// A wrong formula stays wrong under a nudge or, if it needs this very point, becomes right.
bool scatters(const Comparison& comparison, const Charge& charge, bool wide) {
  const Subject& subject = comparison.subject();
  const DType dtype = wide ? DType::f64 : subject.dtype();
  const double truth = comparison.reference()(charge.row, charge.col).best.value;
  const double claimed = wide ? comparison.working(charge.mode, charge.row, charge.col)
                              : comparison.native(charge.mode, charge.row, charge.col);
  const double slack = std::max(0.02, 32 * limits(dtype).epsilon) * std::abs(claimed - truth);
  const std::vector<double> entries =
      entry_at(comparison, charge, nudged_points(subject, dtype), wide);
  const auto stray = std::ranges::count_if(entries, [&](double entry) {
    const bool right = !charge.narrow_only && std::abs(entry - truth) <= slack;
    return std::isfinite(entry) && std::abs(entry - claimed) > slack && !right;
  });
  if (stray > (charge.narrow_only ? 0 : 1)) return true;
  // Reciprocals of a tiny input cancel to one of a few values, which may include the right one.
  const auto stays = [&](double entry) { return std::abs(entry - claimed) <= slack; };
  const double x = std::abs(subject.point()[comparison.block().inputs[charge.row]]);
  return x > 0 &&
         std::abs(claimed - truth) * std::pow(x, subject.order()) <= 64 * limits(dtype).epsilon &&
         !std::ranges::all_of(entries, stays);
}

// The rounding noise of the rule in f64, which third differences over close points lay bare.
double noise_in_f64(const Comparison& comparison, const Charge& charge) {
  const Subject& subject = comparison.subject();
  const Matrix direction = subject.proportional_directions(1, nudges);
  Matrix points = repeated(subject.point(), 10);
  for (int k = 0; k < points.rows; ++k) {
    for (int j = 0; j < points.cols; ++j) points(k, j) += 5.3e-8 * (k + 1) * direction(0, j);
  }
  const std::vector<double> y = entry_at(comparison, charge, points, true);
  double noise = 0;
  for (std::size_t k = 3; k < y.size(); ++k) {
    noise = std::max(noise, std::abs(y[k] - 3 * y[k - 1] + 3 * y[k - 2] - y[k - 3]) / 4);
  }
  return noise;
}

// Scaling all inputs alike may not stir the rounding of an ill-conditioned rule. Only an error far
// below the entries around it is excused, since a rule is noisy beside a removable singularity too.
bool lost_in_the_noise(const Comparison& comparison, const Charge& charge) {
  const double claimed = comparison.working(charge.mode, charge.row, charge.col);
  const double error = comparison.reference()(charge.row, charge.col).best.distance(claimed);
  return error < 1e-3 * comparison.scale(charge.row, charge.col) &&
         4 * noise_in_f64(comparison, charge) > error;
}

// Whether rounding the inputs alone, or leaving the dtype's range, explains a narrow claim.
bool narrow_dtype_explains(const Comparison& comparison, const Charge& charge) {
  const Subject& subject = comparison.subject();
  const FloatLimits type = limits(subject.dtype());
  if (is_extreme(subject, subject.dtype())) return true;
  const double truth = comparison.reference()(charge.row, charge.col).best.value;
  const double claimed = comparison.native(charge.mode, charge.row, charge.col);
  const double error = std::abs(claimed - truth);
  if (4 * noise_in_f64(comparison, charge) / limits(DType::f64).epsilon * type.epsilon > error)
    return true;

  Matrix points = subject.proportional_directions(8, nudges);
  for (int k = 0; k < points.rows; ++k) {
    for (int j = 0; j < points.cols; ++j)
      points(k, j) = subject.point()[j] + 8 * type.epsilon * points(k, j);
  }
  const auto moves = [&](double entry) { return !(std::abs(entry - truth) < error / 8); };
  if (std::ranges::any_of(entry_at(comparison, charge, points, true), moves)) return true;

  // A function whose value depends on its dtype is not the one that f64 vouches for.
  const int output = comparison.block().outputs[charge.col];
  const Answer wide = subject.values_at(repeated(subject.point(), 1), true);
  const double value = subject.value()[output];
  if (!usable(wide) || !(std::abs(wide.results(0, output) - value) <=
                         relative_tolerance(subject.dtype()) * (std::abs(value) + 1e-2))) {
    return true;
  }
  if (claimed != 0) return false;

  // A zero that comes from overflow or underflow inside goes away at another scale.
  points = repeated(subject.point(), 4);
  for (int k = 0; k < points.rows; ++k) {
    const int exponent = std::ilogb(type.max) / (k < 2 ? 2 : 6) * (k % 2 == 0 ? 1 : -1);
    for (double& x : points.row(k)) x = std::ldexp(x, exponent);
  }
  return std::ranges::any_of(entry_at(comparison, charge, points, false),
                             [](double entry) { return std::isfinite(entry) && entry != 0; });
}

bool ignores(const Comparison& comparison, int row) {
  return std::ranges::all_of(comparison.reference().row(row), [](const Estimate& estimate) {
    return estimate.kind == Estimate::Kind::outside || estimate.best.value == 0;
  });
}

// The positions of the mirrored elements of a stack of symmetric matrices; none for other tensors.
std::vector<std::pair<int, int>> mirrored_pairs(const Shape& shape, std::span<const double> data) {
  std::vector<std::pair<int, int>> pairs;
  if (shape.rank() < 2 || shape.back() != shape[shape.rank() - 2]) return pairs;
  const int n = shape.back();
  for (int k = 0; k < shape.size(); ++k) {
    const int row = k / n % n;
    const int col = k % n;
    const int mirror = k + (col - row) * (n - 1);
    if (data[k] != data[mirror]) return {};
    if (col > row) pairs.emplace_back(k, mirror);
  }
  return pairs;
}

}  // namespace

std::vector<int> singular_rows(const Comparison& comparison, const Charge& charge) {
  std::vector<int> rows;
  for (int row = 0; row < comparison.block().rows(); ++row) {
    for (int col = 0; col < comparison.block().cols(); ++col) {
      const Estimate& estimate = comparison.reference()(row, col);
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

bool mixed_directions_bend(const Comparison& comparison, const Charge& charge) {
  const Subject& subject = comparison.subject();
  const Block& block = comparison.block();
  const int charged = block.outputs[charge.col];
  // A NaN can come from a singularity in any output.
  const std::vector<int> outputs = charge.verdict == Verdict::wrong_gradient
                                       ? std::vector{charged}
                                       : whole_block(subject).outputs;
  Matrix directions = subject.proportional_directions(3, mixed_directions);
  // The first direction twice, with the charged input far ahead of any that it ties with and far
  // behind them.
  const int input = block.inputs[charge.row];
  const double lead = 3 * (subject.point()[input] != 0 ? std::abs(subject.point()[input]) : 1);
  std::ranges::copy(directions.row(0), directions.row(1).begin());
  directions(0, input) = lead;
  directions(1, input) = -lead;
  const Reference measured = comparison.measure(directions, outputs);
  if (!std::ranges::all_of(measured.data, &Estimate::smooth)) return true;
  const auto position = static_cast<int>(std::ranges::find(outputs, charged) - outputs.begin());
  const Reading& ahead = measured(0, position).best;
  const Reading& behind = measured(1, position).best;
  const Reading& own = comparison.reference()(charge.row, charge.col).best;
  const double blur = ahead.bound + behind.bound + 1e-9 * std::abs(ahead.value) +
                      2 * lead * (own.bound + 2e-7 * std::abs(own.value));
  if (ahead.distance(behind.value + 2 * lead * own.value) > 10 * blur) return true;
  if (!block.whole) return false;

  for (int k = 0; k < measured.rows; ++k) {
    for (int i = 0; i < measured.cols; ++i) {
      const int col = measured.cols == 1 ? charge.col : i;
      double sum = 0;
      double slack = measured(k, i).best.bound;
      for (int row = 0; row < block.rows(); ++row) {
        const Reading& partial = comparison.reference()(row, col).best;
        const double pace = directions(k, block.inputs[row]);
        sum += partial.value * pace;
        slack += (partial.bound + 2e-7 * std::abs(partial.value)) * std::abs(pace);
      }
      if (measured(k, i).best.distance(sum) > 10 * slack) return true;
    }
  }
  return false;
}

bool has_a_corner(const Subject& subject) {
  const std::vector<int> outputs = whole_block(subject).outputs;
  const std::vector hidden(outputs.size(), subject.largest_input());
  const Reference measured = ladder_differences(
      subject, subject.proportional_directions(1, mixed_directions), outputs, hidden, true);
  return std::ranges::any_of(measured.data, [](const Estimate& estimate) {
    return estimate.kind == Estimate::Kind::kink && !estimate.vague;
  });
}

bool gradients_do_not_converge(const Comparison& comparison, const Charge& charge) {
  const Subject& subject = comparison.subject();
  if (!comparison.wide()) return false;
  constexpr int sides = 4;
  constexpr std::array distances{0x1p-14, 0x1p-26, 0x1p-38};
  const Matrix directions = subject.proportional_directions(sides / 2, neighbours);
  Matrix points = repeated(subject.point(), sides * distances.size());
  for (int k = 0; k < points.rows; ++k) {
    const double distance = distances[k / sides] * (k % 2 == 0 ? 1 : -1);
    for (int j = 0; j < points.cols; ++j) points(k, j) += distance * directions(k % sides / 2, j);
  }
  const std::vector<double> entries = entry_at(comparison, charge, points, true);
  if (!all_finite(entries)) return false;
  std::array<double, distances.size()> spread{};
  std::array<double, distances.size()> size{};
  for (std::size_t d = 0; d < distances.size(); ++d) {
    const auto ring = std::span(entries).subspan(d * sides, sides);
    spread[d] = std::ranges::max(ring) - std::ranges::min(ring);
    size[d] = largest_magnitude(ring);
  }
  const double noise = 256 * limits(DType::f64).epsilon * size[2];
  const bool stays = spread[2] > noise && std::abs(spread[2] - spread[1]) < 0.05 * spread[2];
  const double unseen = 10 * comparison.reference()(charge.row, charge.col).best.bound;
  const bool grows = size[0] <= unseen && size[1] > 2 * size[0] && size[2] > 2 * size[1];
  return stays || grows;
}

bool comes_from_rounding(const Comparison& comparison, const Charge& charge) {
  if (charge.narrow_only)
    return scatters(comparison, charge, false) || narrow_dtype_explains(comparison, charge);
  const bool wide = comparison.working_dtype(charge.mode) == DType::f64;
  return scatters(comparison, charge, wide) || (wide && lost_in_the_noise(comparison, charge));
}

bool coarse_steps_side_with_the_mode(const Comparison& comparison, const Charge& charge) {
  if (charge.narrow_only || !comparison.wide()) return false;
  const int input = comparison.block().inputs[charge.row];
  const int output = comparison.block().outputs[charge.col];
  const double claimed = comparison.working(charge.mode, charge.row, charge.col);
  const double error = comparison.reference()(charge.row, charge.col).best.distance(claimed);
  // The step at which the disputed share moves the value by half its digits.
  const double widest = std::sqrt(limits(DType::f64).epsilon) * comparison.hidden(output) / error;
  const double x = comparison.subject().point()[input];
  constexpr int rungs = 24;
  Matrix points = repeated(comparison.subject().point(), 2 * rungs + 1);
  double step = std::min(8 * widest, 0.1171 * std::max(std::abs(x), 1.0));
  for (int k = 0; k < rungs; ++k, step /= 2.3) {
    points(2 * k + 1, input) += step;
    points(2 * k + 2, input) -= step;
  }
  const Answer answer = comparison.subject().values_around(points, true);
  int siding = 0;
  for (int k = 1; k < points.rows && siding < 2 && usable(answer); k += 2) {
    const double slope = (answer.results(k, output) - answer.results(k + 1, output)) /
                         (points(k, input) - points(k + 1, input));
    siding = std::abs(slope - claimed) < error / 4 ? siding + 1 : 0;
  }
  return siding == 2;
}

bool bends_below_the_noise(const Comparison& comparison, const Charge& charge) {
  // Without large terms so narrow a bend is a rule's special case, such as one for a tie.
  constexpr double large = 64;
  if (charge.narrow_only || !comparison.wide() ||
      comparison.hidden(comparison.block().outputs[charge.col]) < large)
    return false;
  const double claimed = comparison.working(charge.mode, charge.row, charge.col);
  const double error = comparison.reference()(charge.row, charge.col).best.distance(claimed);
  const double noise =
      limits(DType::f64).epsilon * comparison.hidden(comparison.block().outputs[charge.col]);
  const int input = comparison.block().inputs[charge.row];
  constexpr std::array shares{10.0, -10.0, 1e-6, -1e-6};
  Matrix points = repeated(comparison.subject().point(), shares.size());
  for (int k = 0; k < points.rows; ++k) points(k, input) += shares[k] * noise / error;
  if (points(2, input) == points(3, input)) return false;
  const std::vector<double> entries = entry_at(comparison, charge, points, true);
  const auto moved = [&](int k) { return std::abs(entries[k] - claimed) > error / 2; };
  return all_finite(entries) && (moved(0) || moved(1)) && !moved(2) && !moved(3);
}

bool large_terms_could_explain(const Comparison& comparison, const Charge& charge) {
  const Reading& truth = comparison.reference()(charge.row, charge.col).best;
  const double claimed = comparison.working(charge.mode, charge.row, charge.col);
  const double terms = comparison.hidden(comparison.block().outputs[charge.col]);
  return !charge.narrow_only &&
         truth.distance(claimed) <= 64 * limits(DType::f64).epsilon * terms * std::abs(truth.value);
}

bool is_extreme(const Subject& subject, DType dtype) {
  const double benign = std::pow(limits(dtype).max, 0.25 / subject.order());
  return subject.largest_input() > benign || subject.smallest_input() < 1 / benign;
}

bool rounds_onto_an_edge(const Subject& subject) {
  Matrix points = repeated(subject.point(), 3);
  for (double& x : points.row(1)) x *= 1 + 2 * limits(subject.dtype()).epsilon;
  for (double& x : points.row(2)) x *= 1 - 2 * limits(subject.dtype()).epsilon;
  const Answer answer = subject.values_around(points, false);
  return answer.status != Status::ok || !all_finite(answer.results.data);
}

void join_symmetric_entries(Comparison& comparison) {
  const Subject& subject = comparison.subject();
  if (comparison.block().rows() != subject.inputs()) return;
  int offset = 0;
  for (const std::string& name : subject.source().wrt) {
    const Shape& shape = subject.source().find_input(name)->tensor.shape;
    const auto pairs = mirrored_pairs(shape, subject.point().subspan(offset, shape.size()));
    const auto ignored = [&](int std::pair<int, int>::* side) {
      return std::ranges::all_of(
          pairs, [&](const auto& pair) { return ignores(comparison, offset + pair.*side); });
    };
    if (ignored(&std::pair<int, int>::first) || ignored(&std::pair<int, int>::second)) {
      for (const auto& [upper, lower] : pairs) comparison.join(offset + upper, offset + lower);
    }
    offset += shape.size();
  }
}

}  // namespace jacfuzz
