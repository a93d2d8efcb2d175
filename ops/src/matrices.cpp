#include "matrices.h"

namespace jacfuzz {
namespace {

// The same call with argument k replaced by `direction`; for k = 0, with one more direction.
Array with_direction(const Op& op, const Call& call, int k, Array direction) {
  Arrays args = call.args;
  if (k == 0) {
    args.push_back(direction);
  } else {
    args[k] = direction;
  }
  return apply(op, args, call.attrs)[0];
}

enum class Structure : std::uint8_t { diagonal, triangular, repeated_row, zero_column, two_values };

// Entry (i, j) of a matrix of the given structure that is made of the entries of `random`.
double structured_entry(Structure structure, std::span<const double> random, int columns, int i,
                        int j) {
  const double own = random[i * columns + j];
  switch (structure) {
    case Structure::diagonal:
      return i == j ? own : 0;
    case Structure::triangular:
      return i <= j ? own : 0;
    case Structure::repeated_row:
      return i == 1 ? random[j] : own;
    case Structure::zero_column:
      return j == 0 ? 0 : own;
    case Structure::two_values:  // All eigenvalues but one are equal.
      return i == j ? random.front() : random.back();
  }
  return own;
}

// Shrinks the batch, as a check's cost grows fast with the number of elements.
Shape with_small_batch(Shape shape) {
  constexpr int enough_elements = 18;
  for (int axis = 0; axis < shape.rank() - 2; ++axis) {
    while (shape.size() > enough_elements && shape[axis] > 1) shape[axis] /= 2;
  }
  return shape;
}

}  // namespace

int row_count(Array x) {
  require(x.rank() >= 2, "a matrix needs at least two axes");
  return x.shape()[x.rank() - 2];
}

int column_count(Array x) { return x.shape()[batch_shape(x).rank() + 1]; }

Shape batch_shape(Array x) {
  row_count(x);
  return x.shape().slice(0, x.rank() - 2);
}

int square_order(Array x) {
  if (row_count(x) != column_count(x)) {
    throw BadInput("shape " + to_string(x.shape()) + " is not that of a square matrix");
  }
  return row_count(x);
}

Array symmetric_part(Array x) {
  square_order(x);
  return (x + matrix_transpose(x)) * 0.5;
}

Arrays gradient_tower_jvp(const Op& op, const Call& call, const Arrays& tangents) {
  Array total;
  for (int k = 0; k < tangents.size(); ++k) {
    if (tangents[k]) total = accumulate(total, with_direction(op, call, k, tangents[k]));
  }
  return total;
}

// Mixed derivatives commute, so the cotangent can stand in for any direction.
Arrays gradient_tower_vjp(const Op& op, const Call& call, const Arrays& cotangents) {
  Arrays shares;
  for (int k = 0; k < call.args.size(); ++k) {
    shares.push_back(call.wants(k) ? with_direction(op, call, k, cotangents[0]) : Array());
  }
  return shares;
}

Operand draw_matrices(Draw& draw, const Shape& shape) {
  Operand matrices = draw.reals(shape);
  if (matrices.data.empty() || !draw.chance(draw.flavour == Flavour::ordinary ? 0.05 : 0.25)) {
    return matrices;
  }
  const Structure structure =
      draw.pick({Structure::diagonal, Structure::triangular, Structure::repeated_row,
                 Structure::zero_column, Structure::two_values});
  const int columns = shape.back();
  const int count = shape[shape.rank() - 2] * columns;
  const std::vector<double> random(matrices.data.begin(), matrices.data.begin() + count);
  for (int i = 0; i < count; ++i) {
    matrices.data[i] = structured_entry(structure, random, columns, i / columns, i % columns);
  }
  return matrices;
}

Shape draw_matrix_shape(Draw& draw) {
  Shape shape = draw.shape(2);
  for (const int axis : {shape.rank() - 2, shape.rank() - 1})
    shape[axis] = std::min(shape[axis], 5);
  return with_small_batch(shape);
}

Shape draw_square_shape(Draw& draw) {
  const Shape shape = draw_matrix_shape(draw);
  const int rows = shape[shape.rank() - 2];
  const int order = rows == 0 ? 0 : std::min(std::max(rows, shape.back()), 4);
  return with_small_batch(shape.slice(0, shape.rank() - 2) + Shape{order, order});
}

Sample draw_any_matrix(Draw& draw) { return {{draw_matrices(draw, draw_matrix_shape(draw))}}; }
Sample draw_square_matrix(Draw& draw) { return {{draw_matrices(draw, draw_square_shape(draw))}}; }

}  // namespace jacfuzz
