// Inverses, linear systems, determinants and powers of matrices.
#include <numeric>

#include "decompositions.h"
#include "families.h"
#include "jacfuzz/kernel.h"
#include "matrices.h"

namespace jacfuzz {
namespace {

Array identity_like(Array x) {
  return diagonal_matrix(full(x, batch_shape(x) + Shape{square_order(x)}, 1));
}

// A singular matrix gives NaN.
const Op inv_op{
    .name = "inv",
    .args = {"x"},
    .draw = draw_square_matrix,
    .extended = true,
    .value = [](const Call& call) -> Arrays { return lu_solve(call[0], identity_like(call[0])); },
    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
      return -matmul(matmul(call.result(), tangents[0]), call.result());
    },
    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
      return -times_transposed(transposed_times(call.result(), cotangents[0]), call.result());
    }};

Array solve_matrices(Array a, Array b);

const Op solve_matrices_op{
    .name = "solve_matrices",
    .value = [](const Call& call) -> Arrays { return lu_solve(call[0], call[1]); },
    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
      const Array by_a = tangents[0] ? -matmul(tangents[0], call.result()) : Array();
      return solve_matrices(call[0], accumulate(by_a, tangents[1]));
    },
    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
      const Array by_b = solve_matrices(matrix_transpose(call[0]), cotangents[0]);
      return {call.wants(0) ? -times_transposed(by_b, call.result()) : Array(), by_b};
    }};

Array solve_matrices(Array a, Array b) { return apply(solve_matrices_op, {a, b})[0]; }

// x2 is one vector if it has one axis, and otherwise matrices. Leading axes broadcast.
const Op solve_op{.name = "solve",
                  .args = {"x1", "x2"},
                  .draw = [](Draw& draw) -> Sample {
                    const Shape shape = draw_square_shape(draw);
                    const Shape batch = draw.broadcastable(shape.slice(0, shape.rank() - 2));
                    const Shape matrices = batch + Shape{shape.back(), draw.between(1, 2)};
                    return {{draw_matrices(draw, shape),
                             draw.reals(draw.chance(0.4) ? Shape{shape.back()} : matrices)}};
                  },
                  .extended = true,
                  .value = [](const Call& call) -> Arrays {
                    const int n = square_order(call[0]);
                    const bool is_vector = call[1].rank() == 1;
                    const Array a = converted(call[0], DType::extended);
                    const Array b =
                        converted(is_vector ? expand_dims(call[1], -1) : call[1], DType::extended);
                    require(row_count(b) == n, "x1 and x2 need the same number of rows");
                    const Shape batch = broadcast_shapes(batch_shape(a), batch_shape(b));
                    const Array x = solve_matrices(broadcast(a, batch + Shape{n, n}),
                                                   broadcast(b, batch + Shape{n, column_count(b)}));
                    return is_vector ? reshaped(x, batch + Shape{n}) : x;
                  }};

bool is_odd_permutation(std::span<const int> order) {
  bool odd = false;
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) odd ^= order[j] > order[i];
  }
  return odd;
}

// The derivative of the cofactors of diag(d) along k directions. det(diag(d) + W) is the sum, over
// the sets S of indices, of the minor of W on S times the d outside S. Nothing is divided.
template <class T>
struct DiagonalCofactors {
  std::span<const T> d;
  std::vector<std::span<const T>> directions;
  std::span<T> out;
  std::vector<int> chosen{};

  // Grows S to k + 1 indices with those from `next` on. `outside` is the product of the d skipped.
  void choose(int next, T outside) {
    const auto n = static_cast<int>(d.size());
    const bool complete = chosen.size() > directions.size();
    for (int i = next; i < n; ++i) {
      if (!complete) {
        chosen.push_back(i);
        choose(i + 1, outside);
        chosen.pop_back();
      }
      outside *= d[i];
    }
    if (complete && outside != 0) add_minor(outside);
  }

  void add_minor(const T& outside) {
    std::vector<int> rows = chosen;
    std::vector<int> columns = chosen;
    const auto position = [&](std::size_t m) { return rows[m] * d.size() + columns[m]; };
    do {
      do {
        T term = is_odd_permutation(rows) == is_odd_permutation(columns) ? outside : -outside;
        for (std::size_t m = 0; m < directions.size(); ++m) term *= directions[m][position(m + 1)];
        out[position(0)] += term;
      } while (std::ranges::next_permutation(columns).found);
    } while (std::ranges::next_permutation(rows).found);
  }
};

Arrays cofactors_value(const Call& call) {
  if (call[0].size() == 0) return zeros_like(call[0]);
  const Arrays factors = lu_diagonalise(call[0]);
  Arrays operands = factors[0];
  for (const Array direction : call.args.slice(1, call.args.size())) {
    operands.push_back(matmul(matmul(factors[1], direction), factors[2]));
  }
  const auto kernel = [n = static_cast<std::size_t>(row_count(call[0])),
                       count = operands.size()]<class T>(const Operands<T>& in, std::span<T> out) {
    std::ranges::fill(out, T(0));
    for (std::size_t first = 0; first < in[0].size(); first += n) {
      DiagonalCofactors<T> cofactors{in[0].subspan(first, n), {}, out.subspan(first * n)};
      for (int k = 1; k < count; ++k) cofactors.directions.push_back(in[k].subspan(first * n));
      cofactors.choose(0, 1);
    }
  };
  const Array core = compute(call[0].dtype(), call[0].shape(), operands, kernel);
  return times_transposed(transposed_times(factors[1], core), factors[2]);
}

// The gradient of det. Unlike det(x) inv(x)^T it holds at singular matrices.
const Op cofactors_op{.name = "cofactors",
                      .value = cofactors_value,
                      .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                        return gradient_tower_jvp(cofactors_op, call, tangents);
                      },
                      .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                        return gradient_tower_vjp(cofactors_op, call, cotangents);
                      }};

Array pivots(Array x) {
  square_order(x);
  return lu_pivots(x);
}

const Op det_op{.name = "det",
                .args = {"x"},
                .draw = draw_square_matrix,
                .extended = true,
                .value = [](const Call& call) -> Arrays { return prod(pivots(call[0]), {-1}); },
                .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                  return sum(apply(cofactors_op, call[0])[0] * tangents[0], {-2, -1});
                },
                .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                  return per_matrix(cotangents[0]) * apply(cofactors_op, call[0])[0];
                }};

// The sign of the determinant, and the logarithm of its magnitude.
const Op slogdet_op{.name = "slogdet",
                    .args = {"x"},
                    .draw = draw_square_matrix,
                    .extended = true,
                    .value = [](const Call& call) -> Arrays {
                      const Array factors = pivots(call[0]);
                      return {prod(sign(factors), {-1}), sum(log(abs(factors)), {-1})};
                    },
                    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                      return {Array(), sum(diagonal(solve_matrices(call[0], tangents[0])), {-1})};
                    },
                    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                      if (!cotangents[1]) return {};
                      return per_matrix(cotangents[1]) * matrix_transpose(inv(call[0]));
                    }};

// A negative n is a power of the inverse.
const Op matrix_power_op{.name = "matrix_power",
                         .args = {"x"},
                         .attrs = {"n"},
                         .draw = [](Draw& draw) -> Sample {
                           return {draw_square_matrix(draw).args, {{"n", draw.between(-2, 5)}}};
                         },
                         .extended = true,
                         .value = [](const Call& call) -> Arrays {
                           square_order(call[0]);
                           const int n = call.attrs.integer("n");
                           Array base = n < 0 ? inv(call[0]) : call[0];
                           Array power;
                           for (int left = std::abs(n); left > 0; left /= 2) {
                             if (left % 2 == 1) power = power ? matmul(power, base) : base;
                             if (left > 1) base = matmul(base, base);
                           }
                           return power ? power : identity_like(call[0]);
                         }};

}  // namespace

Array inv(Array x) { return apply(inv_op, x)[0]; }

void add_linear_systems(Catalogue& catalogue) {
  catalogue.add("linalg", {&inv_op, &solve_op, &det_op, &slogdet_op, &matrix_power_op});
}

}  // namespace jacfuzz
