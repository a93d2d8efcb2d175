// What the linear algebra ops share. A matrix is the last two axes; leading axes are a batch.
#pragma once

#include "jacfuzz/array_ops.h"
#include "jacfuzz/elementwise.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

// These throw BadInput if x is not a matrix.
int row_count(Array x);
int column_count(Array x);
Shape batch_shape(Array x);
// The number of rows of a matrix that must be square.
int square_order(Array x);

// (x + x^T) / 2
Array symmetric_part(Array x);
// a^T b and a b^T.
inline Array transposed_times(Array a, Array b) { return matmul(matrix_transpose(a), b); }
inline Array times_transposed(Array a, Array b) { return matmul(a, matrix_transpose(b)); }
// A scalar for each matrix, with two axes of size 1 so that it broadcasts against them.
inline Array per_matrix(Array x) { return reshaped(x, x.shape() + Shape{1, 1}); }
Array inv(Array x);

// The rules of an op g(A, V1, ..., Vk) that is the k-th derivative, along the Vs, of the gradient
// of a scalar function of A. Each derivative is `op` again, so it holds to any order.
Arrays gradient_tower_jvp(const Op& op, const Call& call, const Arrays& tangents);
Arrays gradient_tower_vjp(const Op& op, const Call& call, const Arrays& cotangents);

// Now and then diagonal, singular or with a repeated eigenvalue.
Operand draw_matrices(Draw& draw, const Shape& shape);
Shape draw_matrix_shape(Draw& draw);
Shape draw_square_shape(Draw& draw);
Sample draw_any_matrix(Draw& draw);
Sample draw_square_matrix(Draw& draw);

}  // namespace jacfuzz
