#include "oracle/properties/sharpness.h"

#include "oracle/reference/noise.h"

namespace jacfuzz {
namespace {

// The block's rows that belong to a tensor.
Range rows_of(const Block& block, Range tensor) {
  const auto position = [&](int input) {
    return static_cast<int>(std::ranges::lower_bound(block.inputs, input) - block.inputs.begin());
  };
  return {position(tensor.first), position(tensor.last)};
}

double steepest(const Comparison& comparison, Range rows) {
  double slope = 0;
  for (int row = rows.first; row < rows.last; ++row) {
    for (const Estimate& estimate : comparison.estimates().row(row))
      slope = std::max(slope, std::abs(estimate.best.value) - estimate.best.bound);
  }
  return slope;
}

bool is_sharp(const Comparison& comparison, Range rows) {
  const double widest = noise::sharp * steepest(comparison, rows);
  bool any_sharp = false;
  int blurred = 0;
  for (int row = rows.first; row < rows.last; ++row) {
    bool row_is_blurred = false;
    for (int col = 0; col < comparison.block().cols(); ++col) {
      const Reading& best = comparison.estimates()(row, col).best;
      row_is_blurred = row_is_blurred || best.bound > widest;
      any_sharp =
          any_sharp || (best.value != 0 &&
                        best.bound + comparison.rounding(row, col, comparison.native_dtype()) <
                            noise::sharp * std::abs(best.value));
    }
    blurred += row_is_blurred ? 1 : 0;
  }
  return any_sharp && blurred <= noise::blurred_share * rows.size();
}

bool is_negligible(const Comparison& comparison, Mode mode, Range rows, double limit) {
  for (int row = rows.first; row < rows.last; ++row) {
    for (int col = 0; col < comparison.block().cols(); ++col) {
      const Reading& best = comparison.estimates()(row, col).best;
      const double claimed = std::abs(comparison.working(mode, row, col));
      if (std::abs(best.value) + best.bound > limit || claimed > limit ||
          comparison.estimates()(row, col).jagged)
        return false;
    }
  }
  return true;
}

// Rounding in the case's own dtype may blur what the same rules show clearly in f64.
bool is_sharp_when_widened(const Comparison& comparison, Mode mode, Range rows) {
  const DType dtype = comparison.working_dtype(mode);
  for (int row = rows.first; dtype != comparison.native_dtype() && row < rows.last; ++row) {
    for (int col = 0; col < comparison.block().cols(); ++col) {
      const Reading& best = comparison.estimates()(row, col).best;
      const double window = noise::sharp * std::abs(best.value);
      if (best.bound + comparison.rounding(row, col, dtype) < window &&
          best.distance(comparison.working(mode, row, col)) < window &&
          (best.distance(comparison.native(mode, row, col)) < window ||
           std::abs(best.value) < comparison.subject().range().min_normal))
        return true;
    }
  }
  return false;
}

}  // namespace

bool could_refute(const Comparison& comparison, Mode mode) {
  const Block& block = comparison.block();
  const DType precision = comparison.working_dtype(mode);
  return std::ranges::all_of(comparison.subject().tensors(), [&](Range tensor) {
    const Range rows = rows_of(block, tensor);
    if (is_sharp(comparison, rows) || is_sharp_when_widened(comparison, mode, rows)) return true;
    const double beside_the_rest =
        noise::resolution(precision) * steepest(comparison, {0, block.rows()});
    return is_negligible(comparison, mode, rows,
                         std::max(beside_the_rest, noise::negligible_slope(precision)));
  });
}

}  // namespace jacfuzz
