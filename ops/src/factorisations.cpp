// Cholesky, QR, eigenvalue and singular value decompositions. decompositions.h fixes their signs.
#include "decompositions.h"
#include "families.h"
#include "matrices.h"
#include "mpfr_fallback.h"

namespace jacfuzz {
namespace {

Array as_row(Array x) { return expand_dims(x, -2); }
Array as_column(Array x) { return expand_dims(x, -1); }
Array first_columns(Array x, int count) { return slice(x, -1, 0, count); }
Array triangular_inverse(Array upper) { return triu(inv(upper)); }
Array skew(Array x) { return x - matrix_transpose(x); }
// The upper triangle with half the diagonal: for a symmetric x, the U with U + U^T = x.
Array upper_half(Array x) { return (triu(x) + triu(x, 1)) * 0.5; }
bool is_tall(Array x) { return row_count(x) > column_count(x); }
bool is_wide(Array x) { return row_count(x) < column_count(x); }

// The part of x that is orthogonal to the orthonormal columns of q. Where that part is small, the
// second pass removes what the first has left along q by rounding.
Array rejected(Array x, Array q) {
  for (int pass = 0; pass < 2; ++pass) x = x - matmul(q, transposed_times(q, x));
  return x;
}

const Op upper_cholesky_op{
    .name = "upper_cholesky",
    .value = [](const Call& call) -> Arrays { return cholesky_factor(call[0]); },
    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
      const Array w = triangular_inverse(call.result());
      return matmul(upper_half(transposed_times(w, matmul(tangents[0], w))), call.result());
    },
    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
      const Array w = triangular_inverse(call.result());
      const Array inner = upper_half(times_transposed(cotangents[0], call.result()));
      return times_transposed(matmul(w, inner), w);
    }};

// Mostly positive definite, by a diagonal that outweighs the rest of its row and column.
Sample draw_cholesky(Draw& draw) {
  const Shape shape = draw_square_shape(draw);
  Operand x = draw_matrices(draw, shape);
  x.domain.structured = true;
  const int n = shape.back();
  const double margin = draw.pick({0.8, 1.0, 1.1, 1.5, 1.5, 3.0});
  for (int row = 0; row * n < shape.size(); ++row) {
    const int i = row % n;
    double weight = 0;
    for (int j = 0; j < n; ++j) {
      weight += std::abs(x.data[row * n + j] / 2 + x.data[(row - i + j) * n + i] / 2);
    }
    x.data[row * n + i] = round_to(x.dtype, std::min(margin * weight, limits(x.dtype).max));
  }
  return {{x}, draw.chance(0.4) ? Attrs{{"upper", draw.chance(0.8)}} : Attrs()};
}

// Of the symmetric part of x. NaN unless that is positive definite.
const Op cholesky_op{.name = "cholesky",
                     .args = {"x"},
                     .attrs = {"upper"},
                     .draw = draw_cholesky,
                     .extended = true,
                     .value = [](const Call& call) -> Arrays {
                       const Array upper = apply(upper_cholesky_op, symmetric_part(call[0]))[0];
                       return call.attrs.flag("upper", false) ? upper : matrix_transpose(upper);
                     }};

// Q^T dQ is skew and dR R^-1 is upper triangular, which tells their parts of Q^T dA R^-1 apart.
// dR is then Q^T dA - Q^T dQ R, which avoids dividing by R only to multiply by it again.
const Op thin_qr_op{
    .name = "thin_qr",
    .value = [](const Call& call) { return qr_factors(call[0]); },
    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
      const Array q = call.results[0];
      const Array r = call.results[1];
      const Array moved = matmul(tangents[0], triangular_inverse(r));
      const Array turn = skew(tril(transposed_times(q, moved), -1));
      const Array outside = is_tall(q) ? rejected(moved, q) : Array();
      return {accumulate(matmul(q, turn), outside),
              triu(transposed_times(q, tangents[0]) - matmul(turn, r))};
    },
    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
      const Array q = call.results[0];
      const Array r = call.results[1];
      const Array by_q = or_zeros(cotangents[0], q);
      const Array by_r = triu(or_zeros(cotangents[1], r));
      const Array inner = tril(skew(transposed_times(q, by_q) - times_transposed(by_r, r)), -1);
      const Array outside = is_tall(q) ? rejected(by_q, q) : Array();
      return matmul(q, by_r) +
             times_transposed(accumulate(matmul(q, inner), outside), triangular_inverse(r));
    }};

// Extends the orthonormal columns of q to a basis. Fixed, unremarkable columns to orthogonalise
// make the choice a smooth function of q.
Array completed(Array q) {
  if (!is_tall(q)) return q;
  const Shape missing{row_count(q), row_count(q) - column_count(q)};
  require(missing.size() <= 1 << 24, "the full orthogonal matrix has too many elements");
  Tensor filler{q.dtype(), missing, std::vector<double>(missing.size())};
  Random random(0);
  for (double& element : filler.data) element = random.uniform(-1, 1);
  const Array columns = broadcast(constant(q.graph(), std::move(filler)), batch_shape(q) + missing);
  const Array basis = apply(thin_qr_op, concat({q, columns}, -1))[0];
  return concat({q, slice(basis, -1, column_count(q), row_count(q))}, -1);
}

Arrays qr_value(const Call& call) {
  const std::string mode = call.attrs.text("mode", "reduced");
  require(mode == "reduced" || mode == "complete", R"(mode must be "reduced" or "complete")");
  const int m = row_count(call[0]);
  const int n = column_count(call[0]);
  const Array x = watched(call[0]);
  Arrays qr = apply(thin_qr_op, m < n ? first_columns(x, m) : x);
  for (Array& factor : qr) factor = watched(factor);
  if (m < n) return {qr[0], concat({qr[1], transposed_times(qr[0], slice(x, -1, m, n))}, -1)};
  if (m == n || mode == "reduced") return qr;
  return {completed(qr[0]), concat({qr[1], full(x, batch_shape(x) + Shape{m - n, n}, 0)}, -2)};
}

// The diagonal of R is not negative.
const Op qr_op{.name = "qr",
               .args = {"x"},
               .attrs = {"mode"},
               .draw =
                   [](Draw& draw) {
                     Sample sample = draw_any_matrix(draw);
                     if (draw.chance(0.3)) sample.attrs.set("mode", "complete");
                     return sample;
                   },
               .extended = true,
               .value = qr_value};

// x[i, j] / (w[j] - w[i]), and 0 on the diagonal and at ties, where no derivative exists.
Array over_gaps(Array x, Array w) {
  const Array gaps = as_row(w) - as_column(w);
  const Array tied = equal(gaps, 0);
  return where(tied, 0, x) / where(tied, 1, gaps);
}

const Op symmetric_eigen_op{
    .name = "symmetric_eigen",
    .value = [](const Call& call) { return eigen_factors(call[0]); },
    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
      const Array v = call.results[1];
      const Array inner = transposed_times(v, matmul(tangents[0], v));
      return {diagonal(inner), matmul(v, over_gaps(inner, call.results[0]))};
    },
    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
      const Array v = call.results[1];
      Array inner = cotangents[0] ? diagonal_matrix(cotangents[0]) : Array();
      if (cotangents[1]) {
        inner = accumulate(inner, over_gaps(transposed_times(v, cotangents[1]), call.results[0]));
      }
      return times_transposed(matmul(v, inner), v);
    }};

Arrays eigh(Array x) {
  const Arrays eigen = apply(symmetric_eigen_op, watched(symmetric_part(x)));
  return {watched(eigen[0], 1), watched(eigen[1])};
}

// The ascending eigenvalues, and the eigenvectors as columns, of the symmetric part of x.
const Op eigh_op{.name = "eigh",
                 .args = {"x"},
                 .draw = draw_square_matrix,
                 .extended = true,
                 .value = [](const Call& call) { return eigh(call[0]); }};

const Op eigvalsh_op{.name = "eigvalsh",
                     .args = {"x"},
                     .draw = draw_square_matrix,
                     .extended = true,
                     .value = [](const Call& call) -> Arrays { return eigh(call[0])[0]; }};

Arrays thin_svd_jvp(const Call& call, const Arrays& tangents) {
  const Array u = call.results[0];
  const Array s = call.results[1];
  const Array v = call.results[2];
  const Array moved = matmul(tangents[0], v);
  const Array inner = transposed_times(u, moved);
  const auto rotation = [&](Array x) { return over_gaps(x + matrix_transpose(x), square(s)); };
  const Array outside = is_tall(u) ? rejected(moved, u) / as_row(s) : Array();
  return {accumulate(matmul(u, rotation(inner * as_row(s))), outside), diagonal(inner),
          matmul(v, rotation(as_column(s) * inner))};
}

Arrays thin_svd_vjp(const Call& call, const Arrays& cotangents) {
  const Array u = call.results[0];
  const Array s = call.results[1];
  const Array v = call.results[2];
  const auto rotation = [&](Array basis, Array cotangent) {
    return over_gaps(skew(transposed_times(basis, cotangent)), square(s));
  };
  Array inner = cotangents[1] ? diagonal_matrix(cotangents[1]) : Array();
  Array outside;
  if (cotangents[0]) {
    inner = accumulate(inner, rotation(u, cotangents[0]) * as_row(s));
    if (is_tall(u)) outside = rejected(cotangents[0], u) / as_row(s);
  }
  if (cotangents[2]) inner = accumulate(inner, as_column(s) * rotation(v, cotangents[2]));
  return times_transposed(accumulate(matmul(u, inner), outside), v);
}

const Op thin_svd_op{.name = "thin_svd",
                     .value = [](const Call& call) { return svd_factors(call[0]); },
                     .jvp = thin_svd_jvp,
                     .vjp = thin_svd_vjp};

// {U, s, V}
Arrays thin_svd(Array x) {
  const bool transposed = is_wide(x);
  Arrays svd = apply(thin_svd_op, watched(transposed ? matrix_transpose(x) : x));
  if (transposed) std::swap(svd[0], svd[2]);
  return {watched(svd[0]), watched(svd[1], 1), watched(svd[2])};
}

// U, the descending singular values, and V^T.
const Op svd_op{.name = "svd",
                .args = {"x"},
                .attrs = {"full_matrices"},
                .draw =
                    [](Draw& draw) {
                      Sample sample = draw_any_matrix(draw);
                      if (draw.chance(0.7)) sample.attrs.set("full_matrices", false);
                      return sample;
                    },
                .extended = true,
                .value = [](const Call& call) -> Arrays {
                  const Arrays svd = thin_svd(call[0]);
                  const bool complete = call.attrs.flag("full_matrices", true);
                  return {complete ? completed(svd[0]) : svd[0], svd[1],
                          matrix_transpose(complete ? completed(svd[2]) : svd[2])};
                }};

const Op svdvals_op{.name = "svdvals",
                    .args = {"x"},
                    .draw = draw_any_matrix,
                    .extended = true,
                    .value = [](const Call& call) -> Arrays { return thin_svd(call[0])[1]; }};

}  // namespace

void add_factorisations(Catalogue& catalogue) {
  catalogue.add("linalg", {&cholesky_op, &qr_op, &eigh_op, &eigvalsh_op, &svd_op, &svdvals_op});
}

}  // namespace jacfuzz
