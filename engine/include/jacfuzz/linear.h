// Constants, and the linear maps that the transforms need and that structural ops are made of.
#pragma once

#include <span>

#include "jacfuzz/graph.h"

namespace jacfuzz {

// A scalar with the dtype of `like`, not rounded to it.
Array literal(Array like, double value);
// Pi to the working precision, as a literal.
Array pi_like(Array like);
Array constant(Graph& graph, Tensor tensor);
Array full(Array like, const Shape& shape, double value);
inline Array zeros_like(Array like) { return full(like, like.shape(), 0); }
// `direction`, or zeros in place of a null one.
inline Array or_zeros(Array direction, Array like) {
  return direction ? direction : zeros_like(like);
}

// y[i] = x[source[i]], or 0 where source[i] is negative. `source` has an entry per element of
// `shape`, and comes from Graph::allocate_indices.
Array rearrange(Array x, const Shape& shape, std::span<const int> source);
// y[target[i]] += x[i], skipping negative targets: the transpose of `rearrange`.
Array collect(Array x, const Shape& shape, std::span<const int> target);

// The positions, for `rearrange` or `collect`, of a strided view of a row-major buffer.
std::span<int> strided_indices(Graph& graph, const Shape& shape, std::span<const int> strides,
                               int offset = 0);
// The row-major strides of a shape.
std::array<int, Shape::max_rank> strides_of(const Shape& shape);

Array reshaped(Array x, const Shape& shape);
Array broadcast(Array x, const Shape& shape);
// Sums over the axes along which `shape` broadcasts to the shape of x.
Array unbroadcast(Array x, const Shape& shape);
// Axis i of the result is axis order[i] of x.
Array permuted(Array x, std::span<const int> order);
Array moved_axis(Array x, int from, int to);
// Conversion to an integer or bool has no derivative.
Array converted(Array x, DType dtype);
// The sum of two arrays of one shape, either of which may be null.
Array accumulate(Array a, Array b);

}  // namespace jacfuzz
