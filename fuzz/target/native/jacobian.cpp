#include "target/native/jacobian.h"

#include <algorithm>

#include "report/terminal.h"

namespace jacfuzz {
namespace {

// A single row or column may lie either way, as a gradient often does.
bool has_shape(const Tensor& block, int rows, int cols) {
  if (block.shape == Shape{rows, cols}) return true;
  const bool is_line = block.shape.rank() < 2 || std::min(block.shape[0], block.shape[1]) <= 1;
  return is_line && std::min(rows, cols) <= 1 && block.shape.size() == rows * cols;
}

// For each of the block's columns its place in the case's point, or -1.
std::vector<int> columns_of(std::span<const Chart::Variable* const> variables) {
  std::vector<int> columns;
  for (const Chart::Variable* variable : variables) {
    for (const int k : row_major_positions(variable->tangent.shape, variable->by_columns))
      columns.push_back(variable->first < 0 ? -1 : variable->first + k);
  }
  return columns;
}

std::string misshapen(const Tensor& block, const std::string& what, int rows, int cols) {
  return what + " has the shape " + to_string(block.shape) + " instead of " +
         to_string(Shape{rows, cols}) +
         (block.shape == Shape{cols, rows} ? ", so it may be transposed" : "");
}

}  // namespace

std::vector<int> row_major_positions(const Shape& shape, bool by_columns) {
  std::vector<int> positions(shape.size());
  for (int i = 0; i < std::ssize(positions); ++i)
    positions[i] = by_columns ? i % shape[0] * shape[1] + i / shape[0] : i;
  return positions;
}

std::vector<int> row_major_positions(const Tensors& results) {
  std::vector<int> rows;
  for (const Tensor& result : results) {
    if (!is_float(result.dtype)) continue;
    const int first = static_cast<int>(rows.size());
    for (const int k : row_major_positions(result.shape, result.shape.rank() == 2))
      rows.push_back(first + k);
  }
  return rows;
}

std::optional<std::vector<const Chart::Variable*>> covered_by(const Chart& chart,
                                                              std::size_t parts) {
  std::vector<const Chart::Variable*> covered;
  for (const Chart::Variable& variable : chart.variables()) {
    if (variable.first >= 0 || parts == chart.variables().size()) covered.push_back(&variable);
  }
  return covered.size() == parts ? std::optional(std::move(covered)) : std::nullopt;
}

std::optional<GivenJacobian> GivenJacobian::assemble(const Chart& chart, const Tensors& results,
                                                     const Tensors& blocks, std::string& problem) {
  const std::vector<int> rows = row_major_positions(results);
  const int height = static_cast<int>(rows.size());
  const auto varied = static_cast<std::size_t>(std::ranges::count_if(
      chart.variables(), [](const Chart::Variable& variable) { return variable.first >= 0; }));
  const auto covered = covered_by(chart, blocks.size());
  if (!covered && blocks.size() != 1) {
    problem = "the Jacobian has " + counted(std::ssize(blocks), "block") + " instead of " +
              std::to_string(varied);
    return std::nullopt;
  }
  GivenJacobian jacobian;
  jacobian.in_blocks_ = blocks.size() > 1;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const Tensor& block = blocks[b];
    std::vector<int> columns;
    if (covered && jacobian.in_blocks_) columns = columns_of(std::span(*covered).subspan(b, 1));
    for (const std::size_t parts : {chart.variables().size(), varied}) {
      const auto all = jacobian.in_blocks_ ? std::nullopt : covered_by(chart, parts);
      if (all && (columns.empty() || !has_shape(block, height, static_cast<int>(columns.size()))))
        columns = columns_of(*all);
    }
    const int width = static_cast<int>(columns.size());
    if (!has_shape(block, height, width)) {
      problem = misshapen(
          block,
          covered && jacobian.in_blocks_ ? "the block for " + (*covered)[b]->name : "the Jacobian",
          height, width);
      return std::nullopt;
    }
    const auto add = [&](std::int64_t position, double value) {
      const int column = columns[position % width];
      if (column >= 0 && value != 0)
        jacobian.entries_.push_back({rows[position / width], column, value});
    };
    const bool sparse = block.dtype == DType::extended;
    for (std::int64_t k = 0; k < std::ssize(block.data); k += sparse ? 3 : 1) {
      add(sparse ? static_cast<std::int64_t>(block.data[k] * block.shape[1] + block.data[k + 1])
                 : k,
          block.data[sparse ? k + 2 : k]);
    }
  }
  return jacobian;
}

void GivenJacobian::multiply(bool transposed, std::span<const double> direction,
                             std::span<double> result) const {
  for (const auto& [row, column, value] : entries_) {
    const double weight = direction[transposed ? row : column];
    if (weight != 0) result[transposed ? column : row] += weight * value;
  }
}

}  // namespace jacfuzz
