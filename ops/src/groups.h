// Reductions, segment ops and scatters all put each element in a group and combine the groups.
#pragma once

#include "axes.h"

namespace jacfuzz {

struct Groups {
  Array positions;  // For each element, the row-major position of its group. -1 leaves it out.
  Shape shape;      // Of the result, which has an element for each group.
};

// The groups of a reduction of x.
Groups groups_of(Array x, const Reduction& reduction);

// The positions in a tensor of the given shape that `indices` selects along one axis, with the axes
// of `indices` in its place. An index out of range throws DomainError when the graph runs.
enum class Negative : std::uint8_t { from_end, refused };
Array slice_positions(Array indices, const Shape& shape, int axis, Negative negative);
// As above, where each index selects one element of the line that its own coordinates lie on.
Array element_positions(Array indices, const Shape& shape, int axis);

// y[i] = x[positions[i]], with x read flat.
Array gather(Array x, Array positions);
// An empty group gives 0, and 1 in a product.
Array group_sum(Array x, const Groups& groups);
Array group_mean(Array x, const Groups& groups);
Array group_max(Array x, const Groups& groups);
Array group_prod(Array x, const Groups& groups);
// For each element, the product of those before it in its group.
Array products_before(Array x, const Groups& groups);

// The flat elements of x, then an element for each group; and the groups of all of them.
std::pair<Array, Groups> with_one_more_each(Array x, const Groups& groups, Array more);

// Completes an op that takes the largest or smallest of each group of its first argument. Ties
// share the derivative evenly, and a NaN wins.
enum class Extreme : std::uint8_t { largest, smallest };
Op extreme_op(Op op, Extreme extreme, Groups (*groups_in)(const Call&));

// An internal op takes the positions as its second argument, and the shape as an attribute.
inline Groups given_groups(const Call& call) { return {call[1], call.attrs.shape("shape")}; }
inline Attrs into(const Shape& shape) { return {{"shape", to_integers(shape)}}; }

template <class T>
int as_int(const T& whole) {
  return static_cast<int>(static_cast<double>(whole));
}

}  // namespace jacfuzz
