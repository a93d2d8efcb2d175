// Matrix decompositions as kernels, over the last two axes. They have no derivative, so only the
// `value` of an op with rules may call them.
//
// They are meant for DType::extended. Where cancellation leaves doubles too few digits they give
// NaN, which makes the engine repeat the run in MPFR. There, what is lost in rounding is zero.
#pragma once

#include "jacfuzz/array.h"

namespace jacfuzz {

// Numbers whose product is the determinant.
Array lu_pivots(Array a);
// NaN if a is singular. Both operands have the same leading axes.
Array lu_solve(Array a, Array b);
// {d, X, Y} with X a Y = diag(d) and det(X) det(Y) = 1, whatever the rank of a.
Arrays lu_diagonalise(Array a);
// The upper triangle U with U^T U = a; NaN unless a is positive definite.
Array cholesky_factor(Array a);
// {Q, R} of a matrix that is not wide. The diagonal of R is not negative.
Arrays qr_factors(Array a);

// An eigenvector or right singular vector v has the sign that makes the sum of v[i] / (i + pi)
// positive. Its largest entry would not do: round matrices often have two.

// {w, V} of a symmetric matrix, with w ascending.
Arrays eigen_factors(Array a);
// The same for A^T A, where it also matters whether an eigenvalue is zero.
Arrays gram_eigen_factors(Array gram);
// {U, s, V} of a matrix that is not wide, with s descending.
Arrays svd_factors(Array a);

}  // namespace jacfuzz
