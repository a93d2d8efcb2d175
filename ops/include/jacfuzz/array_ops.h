// Reductions, products, indexing and rearrangements as functions, for use in other ops and rules.
// Axes may count from the end.
#pragma once

#include "jacfuzz/linear.h"

namespace jacfuzz {

// Write the axes as `{-1}` or `{0, 2}`. An empty list reduces nothing.
Array sum(Array x, const Integers& axes, bool keepdims = false);
Array mean(Array x, const Integers& axes, bool keepdims = false);
Array prod(Array x, const Integers& axes, bool keepdims = false);
// Ties share the derivative evenly.
Array max(Array x, const Integers& axes, bool keepdims = false);
Array min(Array x, const Integers& axes, bool keepdims = false);
Array logsumexp(Array x, const Integers& axes, bool keepdims = false);
Integers all_axes(Array x);

// Leading axes broadcast, and an operand of rank 1 is a vector.
Array matmul(Array a, Array b);
// These work on the last two axes. A positive offset is above the main diagonal.
Array matrix_transpose(Array x);
Array tril(Array x, int offset = 0);
Array triu(Array x, int offset = 0);
Array diagonal(Array x, int offset = 0);
// The square matrices with the last axis of x on their diagonal.
Array diagonal_matrix(Array x);

Array expand_dims(Array x, int axis);
Array flip(Array x, int axis);
Array concat(const Arrays& arrays, int axis);
// Python's x[start:stop:step] along one axis.
Array slice(Array x, int axis, int start, int stop, int step = 1);
// `pad_width` is {before, after} for each axis in turn.
Array pad(Array x, const Integers& pad_width, double value = 0);

// Indices may count from the end. One out of range throws DomainError when the graph runs.
// The axes of `indices` take the place of `axis`.
Array take(Array x, Array indices, int axis);
Array take_along_axis(Array x, Array indices, int axis);
// The indices that sort x, stably, along the axis.
Array argsort(Array x, int axis, bool descending = false);
// Row s is the sum of the rows of `data` whose id is s.
Array segment_sum(Array data, Array ids, int num_segments);

Array softmax(Array x, int axis = -1);
Array log_softmax(Array x, int axis = -1);
// A bool mask excludes entries, and a fully masked row gives 0.
Array masked_softmax(Array x, Array mask, int axis = -1);

}  // namespace jacfuzz
