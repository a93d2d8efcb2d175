// A Jacobian as a user gives it, brought into the oracle's order.
#pragma once

#include <optional>
#include <span>

#include "target/native/chart.h"

namespace jacfuzz {

// For each of a user's positions among these elements, the row-major one.
std::vector<int> row_major_positions(const Shape& shape, bool by_columns);
// The same for the rows of a Jacobian.
std::vector<int> row_major_positions(const Tensors& results);

// The variables that a rule has a part for, if it has so many: all, or those that are not constant.
std::optional<std::vector<const Chart::Variable*>> covered_by(const Chart& chart,
                                                              std::size_t parts);

// A row for each element of the float results, and a column for each of the case's point.
class GivenJacobian {
 public:
  // Empty if the blocks have the wrong shapes, and then `problem` says how.
  static std::optional<GivenJacobian> assemble(const Chart& chart, const Tensors& results,
                                               const Tensors& blocks, std::string& problem);

  // Adds the product to `result`. Zero directions are skipped, so that one entry's NaN does not
  // spread.
  void multiply(bool transposed, std::span<const double> direction, std::span<double> result) const;
  bool came_in_blocks() const { return in_blocks_; }

 private:
  struct Entry {
    int row;
    int column;
    double value;
  };
  std::vector<Entry> entries_;
  bool in_blocks_ = false;
};

}  // namespace jacfuzz
