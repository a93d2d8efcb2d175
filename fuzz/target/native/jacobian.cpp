#include "target/native/jacobian.h"

#include <algorithm>

#include "target/native/parameters.h"

namespace jacfuzz {
namespace {

// Appends the tensor's row-major positions in the order in which the user counts them.
void add_positions(const Shape& shape, bool is_matrix, std::vector<int>& positions) {
  const int first = static_cast<int>(positions.size());
  for (int i = 0; i < shape.size(); ++i) {
    positions.push_back(first + (is_matrix ? i % shape[0] * shape[1] + i / shape[0] : i));
  }
}

// A single row or column may lie either way, as a gradient often does.
bool has_shape(const Tensor& block, int rows, int cols) {
  if (block.shape == Shape{rows, cols}) return true;
  const bool is_line = block.shape.rank() < 2 || std::min(block.shape[0], block.shape[1]) <= 1;
  return is_line && std::min(rows, cols) <= 1 && block.shape.size() == rows * cols;
}

}  // namespace

std::optional<Matrix> assemble_jacobian(const BlackBox& f, const Tensors& args,
                                        const Tensors& results, const Tensors& blocks) {
  std::vector<int> rows;
  for (const Tensor& result : results) {
    if (is_float(result.dtype)) add_positions(result.shape, result.shape.rank() == 2, rows);
  }
  std::vector<int> cols;
  std::vector<int> widths;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!is_float(args[i].dtype)) continue;
    add_positions(args[i].shape, f.value.parameters[i].sizes.size() == 2, cols);
    widths.push_back(args[i].shape.size());
  }
  Matrix jacobian(static_cast<int>(rows.size()), static_cast<int>(cols.size()));
  if (blocks.size() == 1) widths = {jacobian.cols};
  if (blocks.size() != widths.size()) return std::nullopt;

  int first = 0;
  for (std::size_t b = 0; b < blocks.size(); first += widths[b++]) {
    if (!has_shape(blocks[b], jacobian.rows, widths[b])) return std::nullopt;
    auto entry = blocks[b].data.begin();
    for (const int row : rows) {
      for (int col = first; col < first + widths[b]; ++col) jacobian(row, cols[col]) = *entry++;
    }
  }
  return jacobian;
}

decltype(BlackBox::jacobian) jacobian_rule(const std::string& name, Callable rule) {
  return [what = "the Jacobian of " + name, rule = std::move(rule)](
             const Tensors& args, const std::vector<bool>& /*wanted*/) {
    check_arguments(rule, args, what);
    return Linearisation{rule.run(args)};
  };
}

}  // namespace jacfuzz
