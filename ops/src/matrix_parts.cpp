// Transposes, triangles and diagonals of the matrices in the last two axes. A positive offset is
// above the main diagonal.
#include "axes.h"
#include "families.h"

namespace jacfuzz {
namespace {

struct MatrixStack {
  explicit MatrixStack(const Shape& shape) {
    require(shape.rank() >= 2, "the operand must be a matrix or a stack of them");
    batch = shape.slice(0, shape.rank() - 2);
    rows = shape[shape.rank() - 2];
    columns = shape.back();
  }
  Shape batch;
  int rows;
  int columns;
};

Sample draw_matrices(Draw& draw, const char* offset_name) {
  Sample sample{{draw.reals(draw.shape(2))}};
  if (draw.chance(0.5)) sample.attrs.set(offset_name, std::int64_t{draw.between(-2, 2)});
  return sample;
}

const Op matrix_transpose_op{.name = "matrix_transpose",
                             .args = {"x"},
                             .draw = [](Draw& draw) { return Sample{{draw.reals(draw.shape(2))}}; },
                             .value = [](const Call& call) -> Arrays {
                               require(call[0].rank() >= 2, "only matrices can be transposed");
                               return moved_axis(call[0], -1, -2);
                             }};

// Keeps diagonal k and what lies below it (side -1) or above it (side 1).
template <int Side>
Arrays triangle(const Call& call) {
  const Array x = call[0];
  const MatrixStack stack(x.shape());
  const int k = call.attrs.integer("k", 0);
  const std::span<int> source = x.graph().allocate_indices(x.size());
  for (int i = 0; i < std::ssize(source); ++i) {
    const int offset = i % stack.columns - i / stack.columns % stack.rows;
    source[i] = Side * (offset - k) >= 0 ? i : -1;
  }
  return rearrange(x, x.shape(), source);
}

const Op tril_op{.name = "tril",
                 .args = {"x"},
                 .attrs = {"k"},
                 .draw = [](Draw& draw) { return draw_matrices(draw, "k"); },
                 .value = triangle<-1>};

const Op triu_op{.name = "triu",
                 .args = {"x"},
                 .attrs = {"k"},
                 .draw = [](Draw& draw) { return draw_matrices(draw, "k"); },
                 .value = triangle<1>};

// The shape of the diagonals, and the positions of their elements.
std::pair<Shape, std::span<const int>> find_diagonals(Graph& graph, const Shape& shape,
                                                      int offset) {
  const MatrixStack stack(shape);
  const int row = std::max(-offset, 0);
  const int column = std::max(offset, 0);
  const int length = std::max(0, std::min(stack.rows - row, stack.columns - column));
  const Shape result = stack.batch + Shape{length};
  if (result.size() == 0) return {result, {}};
  auto strides = strides_of(shape);
  strides[stack.batch.rank()] += 1;
  return {result, strided_indices(graph, result, strides, row * stack.columns + column)};
}

const Op diagonal_op{.name = "diagonal",
                     .args = {"x"},
                     .attrs = {"offset"},
                     .draw = [](Draw& draw) { return draw_matrices(draw, "offset"); },
                     .value = [](const Call& call) -> Arrays {
                       const auto [shape, source] = find_diagonals(call[0].graph(), call[0].shape(),
                                                                   call.attrs.integer("offset", 0));
                       return rearrange(call[0], shape, source);
                     }};

const Op trace_op{
    .name = "trace",
    .args = {"x"},
    .attrs = {"offset", "dtype"},
    .draw = [](Draw& draw) { return with_drawn_dtype(draw, draw_matrices(draw, "offset")); },
    .value = [](const Call& call) -> Arrays {
      const Array x = in_result_dtype(call);
      return converted(sum(diagonal(x, call.attrs.integer("offset", 0)), {-1}), x.dtype());
    }};

}  // namespace

Array matrix_transpose(Array x) { return apply(matrix_transpose_op, x)[0]; }
Array tril(Array x, int offset) { return apply(tril_op, x, {{"k", std::int64_t{offset}}})[0]; }
Array triu(Array x, int offset) { return apply(triu_op, x, {{"k", std::int64_t{offset}}})[0]; }
Array diagonal(Array x, int offset) {
  return apply(diagonal_op, x, {{"offset", std::int64_t{offset}}})[0];
}

Array diagonal_matrix(Array x) {
  require(x.rank() >= 1, "a diagonal must have an axis");
  const Shape shape = checked_size(x.shape() + Shape{x.shape().back()});
  return collect(x, shape, find_diagonals(x.graph(), shape, 0).second);
}

void add_matrix_parts(Catalogue& catalogue) {
  catalogue.add("manipulation",
                {&matrix_transpose_op, &tril_op, &triu_op, &diagonal_op, &trace_op});
}

}  // namespace jacfuzz
