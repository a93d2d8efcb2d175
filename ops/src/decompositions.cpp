// All use of Eigen is here, because it is slow to compile.
#include "decompositions.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <numbers>
#include <vector>

#include "big_float_eigen.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/linear.h"

namespace jacfuzz {
namespace {

using Eigen::Index;
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
template <class T>
using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
// A vector is a matrix of one column. No factors at all means that each is NaN.
template <class T>
using Factors = std::vector<Matrix<T>>;

template <class T>
constexpr bool is_double = std::is_same_v<T, double>;

// Whether `result`, computed from terms as large as `terms`, has too few digits left.
template <class T>
bool is_lost(const T& result, const T& terms) {
  const T resolution = is_double<T> ? T(1e-6) : Eigen::NumTraits<T>::dummy_precision();
  return math::abs(result) < resolution * terms;
}

template <class T>
struct Lu {
  explicit Lu(const Matrix<T>& a) : decomposition(a), pivots(decomposition.matrixLU().diagonal()) {
    const Matrix<T>& lu = decomposition.matrixLU();
    for (Index k = 0; k < lu.rows(); ++k) {
      T terms = 0;
      for (Index j = 0; j < k; ++j) terms += math::abs(lu(k, j) * lu(j, k));
      if (!is_lost(pivots(k), terms)) continue;
      cancelled = true;
      pivots(k) = 0;
    }
  }
  double sign() const {
    return static_cast<double>(decomposition.permutationP().determinant() *
                               decomposition.permutationQ().determinant());
  }
  // L^-1 P b
  Matrix<T> eliminate(const Matrix<T>& b) const {
    Matrix<T> x = decomposition.permutationP() * b;
    decomposition.matrixLU().template triangularView<Eigen::UnitLower>().solveInPlace(x);
    return x;
  }
  // Q upper^-1 b
  // NOLINTNEXTLINE(performance-unnecessary-value-param): Eigen writes through a const reference.
  Matrix<T> substitute(const Matrix<T>& upper, Matrix<T> b) const {
    upper.template triangularView<Eigen::Upper>().solveInPlace(b);
    return decomposition.permutationQ() * b;
  }

  Eigen::FullPivLU<Matrix<T>> decomposition;
  Matrix<T> pivots;
  bool cancelled = false;
};

template <class T>
Factors<T> pivots_of(const Matrix<T>& a) {
  Lu<T> lu(a);
  if (is_double<T> && lu.cancelled) return {};
  lu.pivots(0) *= lu.sign();
  return {lu.pivots};
}

template <class T>
Factors<T> solution_of(const Matrix<T>& a, const Matrix<T>& b) {
  const Lu<T> lu(a);
  if ((lu.pivots.array() == T(0)).any()) return {};
  return {lu.substitute(lu.decomposition.matrixLU(), lu.eliminate(b))};
}

template <class T>
Factors<T> diagonalised(const Matrix<T>& a) {
  const Lu<T> lu(a);
  if (is_double<T> && lu.cancelled) return {};
  const Matrix<T> identity = Matrix<T>::Identity(a.rows(), a.rows());
  Matrix<T> unit_upper = identity;
  Matrix<T> d = lu.decomposition.matrixLU().diagonal();
  // Full pivoting leaves only zeros beside a zero pivot.
  for (Index i = 0; i < a.rows() && d(i) != 0; ++i) {
    for (Index j = i + 1; j < a.rows(); ++j) {
      unit_upper(i, j) = lu.decomposition.matrixLU()(i, j) / d(i);
    }
  }
  Matrix<T> left = lu.eliminate(identity);
  left.row(0) *= T(lu.sign());
  d(0) *= lu.sign();
  return {d, left, lu.substitute(unit_upper, identity)};
}

template <class T>
Factors<T> cholesky_of(const Matrix<T>& a) {
  const Eigen::LLT<Matrix<T>> cholesky(a);
  if (cholesky.info() != Eigen::Success) return {};
  const Matrix<T> upper = cholesky.matrixU();
  for (Index k = 0; k < a.rows(); ++k) {
    if (is_lost<T>(upper(k, k) * upper(k, k), a(k, k))) return {};
  }
  return {upper};
}

template <class T>
Factors<T> qr_of(const Matrix<T>& a) {
  const Eigen::HouseholderQR<Matrix<T>> qr(a);
  Matrix<T> q = Matrix<T>::Identity(a.rows(), a.cols());
  qr.householderQ().applyThisOnTheLeft(q);
  Matrix<T> r = qr.matrixQR().topRows(a.cols()).template triangularView<Eigen::Upper>();
  for (Index k = 0; k < a.cols(); ++k) {
    if (is_lost<T>(r(k, k), a.col(k).norm())) {
      if (is_double<T>) return {};
      r(k, k) = 0;
    }
    if (r(k, k) >= 0) continue;
    r.row(k).tail(a.cols() - k) *= T(-1);
    q.col(k) *= T(-1);
  }
  return {q, r};
}

// Makes sorted values equal where only rounding parts them, and zero likewise if `zeros_matter`.
// False if doubles cannot tell.
template <class T>
bool settle_ties(Matrix<T>& values, bool zeros_matter) {
  const T largest = values.cwiseAbs().maxCoeff();
  for (Index i = 0; i < values.size(); ++i) {
    const bool is_zero = zeros_matter && is_lost(values(i), largest);
    if (!is_zero && (i == 0 || !is_lost<T>(values(i) - values(i - 1), largest))) continue;
    if (is_double<T>) return false;
    values(i) = is_zero ? T(0) : values(i - 1);
  }
  return true;
}

template <class T>
bool points_backward(const Matrix<T>& vectors, Index column) {
  double weighted = 0;
  for (Index i = 0; i < vectors.rows(); ++i) {
    weighted +=
        static_cast<double>(vectors(i, column)) / (static_cast<double>(i) + std::numbers::pi);
  }
  return weighted < 0;
}

template <class T>
Factors<T> eigen_of(const Matrix<T>& a, bool zeros_matter) {
  const Eigen::SelfAdjointEigenSolver<Matrix<T>> solver(a);
  Matrix<T> values = solver.eigenvalues();
  if (solver.info() != Eigen::Success || !settle_ties(values, zeros_matter)) return {};
  Matrix<T> vectors = solver.eigenvectors();
  for (Index k = 0; k < a.cols(); ++k) {
    if (points_backward(vectors, k)) vectors.col(k) *= T(-1);
  }
  return {values, vectors};
}

template <class T>
Factors<T> svd_of(const Matrix<T>& a) {
  const Factors<T> qr = qr_of(a);
  if (qr.empty()) return {};
  const Eigen::JacobiSVD<Matrix<T>, Eigen::NoQRPreconditioner> svd(
      qr[1], Eigen::ComputeFullU | Eigen::ComputeFullV);
  if (svd.info() != Eigen::Success) return {};
  Matrix<T> values = svd.singularValues();
  if (!settle_ties(values, true)) return {};
  Matrix<T> u = qr[0].lazyProduct(svd.matrixU());
  Matrix<T> v = svd.matrixV();
  for (Index k = 0; k < a.cols(); ++k) {
    if (!points_backward(v, k)) continue;
    u.col(k) *= T(-1);
    v.col(k) *= T(-1);
  }
  return {u, values, v};
}

int rows_of(Array a) { return a.shape()[a.rank() - 2]; }
int columns_of(Array a) { return a.shape().back(); }

template <class T>
Matrix<T> matrix_at(std::span<const T> matrices, Index item, int rows, int columns) {
  return Eigen::Map<const RowMajor<T>>(matrices.data() + item * rows * columns, rows, columns);
}

// A kernel has one result, so the factors of each matrix lie side by side along its last axis.
Arrays unpack(Array packed, const Shape& batch, std::initializer_list<Shape> shapes) {
  if (shapes.size() == 1) return reshaped(packed, batch + *shapes.begin());
  const std::array strides{columns_of(packed), 1};
  Arrays factors;
  int offset = 0;
  for (const Shape& shape : shapes) {
    const Shape flat{batch.size(), shape.size()};
    factors.push_back(
        rearrange(packed, batch + shape, strided_indices(packed.graph(), flat, strides, offset)));
    offset += shape.size();
  }
  return factors;
}

// Applies `factorise(a, b)` to each matrix of the operands, of which b may be missing.
template <class Factorise>
Arrays each_matrix(const Arrays& operands, std::initializer_list<Shape> shapes,
                   Factorise factorise) {
  const Array a = operands[0];
  const Shape batch = a.shape().slice(0, a.rank() - 2);
  if (a.size() == 0 || shapes.begin()->size() == 0) {
    Arrays empty;
    for (const Shape& shape : shapes) empty.push_back(full(a, batch + shape, 0));
    return empty;
  }
  int length = 0;
  for (const Shape& shape : shapes) length += shape.size();
  const auto kernel = [=, rows = rows_of(a), columns = columns_of(a),
                       b_columns = operands.size() > 1 ? columns_of(operands[1]) : 0]<class T>(
                          const Operands<T>& in, std::span<T> out) {
    for (Index item = 0; item * length < std::ssize(out); ++item) {
      const Matrix<T> matrix = matrix_at(in[0], item, rows, columns);
      const Matrix<T> b = b_columns > 0 ? matrix_at(in[1], item, rows, b_columns) : Matrix<T>();
      const Factors<T> factors = matrix.allFinite() ? factorise(matrix, b) : Factors<T>();
      T* next = out.data() + item * length;
      if (factors.empty()) std::fill_n(next, length, T(NAN));
      for (const Matrix<T>& factor : factors) {
        Eigen::Map<RowMajor<T>>(next, factor.rows(), factor.cols()) = factor;
        next += factor.size();
      }
    }
  };
  return unpack(compute(a.dtype(), {batch.size(), length}, operands, kernel), batch, shapes);
}

Arrays eigen_factors(Array a, bool zeros_matter) {
  const int n = rows_of(a);
  return each_matrix(a, {{n}, {n, n}},
                     [=](const auto& x, const auto&) { return eigen_of(x, zeros_matter); });
}

}  // namespace

Array lu_pivots(Array a) {
  return each_matrix(a, {{rows_of(a)}}, [](const auto& x, const auto&) { return pivots_of(x); })[0];
}

Array lu_solve(Array a, Array b) {
  return each_matrix({a, b}, {{rows_of(b), columns_of(b)}},
                     [](const auto& x, const auto& y) { return solution_of(x, y); })[0];
}

Arrays lu_diagonalise(Array a) {
  const int n = rows_of(a);
  return each_matrix(a, {{n}, {n, n}, {n, n}},
                     [](const auto& x, const auto&) { return diagonalised(x); });
}

Array cholesky_factor(Array a) {
  const int n = rows_of(a);
  return each_matrix(a, {{n, n}}, [](const auto& x, const auto&) { return cholesky_of(x); })[0];
}

Arrays qr_factors(Array a) {
  const int n = columns_of(a);
  return each_matrix(a, {{rows_of(a), n}, {n, n}},
                     [](const auto& x, const auto&) { return qr_of(x); });
}

Arrays eigen_factors(Array a) { return eigen_factors(a, false); }
Arrays gram_eigen_factors(Array gram) { return eigen_factors(gram, true); }

Arrays svd_factors(Array a) {
  const int n = columns_of(a);
  return each_matrix(a, {{rows_of(a), n}, {n}, {n, n}},
                     [](const auto& x, const auto&) { return svd_of(x); });
}

}  // namespace jacfuzz
