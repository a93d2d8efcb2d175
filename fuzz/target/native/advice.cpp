#include "target/native/advice.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "target/native/jacobian.h"

namespace jacfuzz {
namespace {

using Eigen::MatrixXd;

constexpr double share = 1e-3;

MatrixXd block_of(const Matrix& whole, std::span<const int> rows, std::span<const int> columns,
                  int first) {
  return MatrixXd::NullaryExpr(
      std::ssize(rows), std::ssize(columns),
      [&](Eigen::Index i, Eigen::Index j) { return whole(rows[i], first + columns[j]); });
}

bool are_alike(const MatrixXd& a, const MatrixXd& b) {
  return a.rows() == b.rows() && a.cols() == b.cols() && (a - b).norm() <= share * b.norm();
}

// That of a pose has one rotation twice on its diagonal, and a cross product beside it.
bool is_an_adjoint(const MatrixXd& m) {
  const MatrixXd rotation = m.topLeftCorner(3, 3);
  const MatrixXd cross = (m.topRightCorner(3, 3) + m.bottomLeftCorner(3, 3)) * rotation.transpose();
  return are_alike(m.bottomRightCorner(3, 3), rotation) &&
         are_alike(rotation * rotation.transpose(), MatrixXd::Identity(3, 3)) &&
         (cross + cross.transpose()).norm() <= share * (m - MatrixXd::Identity(6, 6)).norm();
}

// Changing the side multiplies a block by an adjoint. That of a rotation keeps lengths.
bool differs_by_an_adjoint(const MatrixXd& got, const MatrixXd& truth) {
  const auto gram = [](const MatrixXd& m) { return MatrixXd(m * m.transpose()); };
  if (are_alike(gram(got), gram(truth)) ||
      are_alike(gram(got.transpose()), gram(truth.transpose())))
    return true;
  if (truth.rows() != 6 || truth.cols() != 6) return false;
  const MatrixXd inverse = truth.inverse();
  return is_an_adjoint(got * inverse) || is_an_adjoint(inverse * got);
}

std::string likely_mistake(const MatrixXd& got, const MatrixXd& truth, bool on_a_manifold) {
  if (!got.allFinite() || !truth.allFinite() || are_alike(got, truth)) return {};
  const std::string sides = "as if the perturbation were on the other side, left for right";
  const bool transposed = are_alike(got, truth.transpose());
  if (are_alike(got, -truth))
    return transposed ? "has the wrong sign, or is transposed" : "has the wrong sign";
  if (transposed)
    return "is transposed, as if row-major and column-major were swapped" +
           (on_a_manifold ? ", or " + sides : "");
  if (are_alike(got, truth.reshaped<Eigen::RowMajor>().reshaped(truth.rows(), truth.cols())) ||
      are_alike(got.reshaped<Eigen::RowMajor>().reshaped(truth.rows(), truth.cols()), truth))
    return "has the right entries in the wrong order, as if row-major and column-major were "
           "swapped";
  if (got.rows() == got.cols() && are_alike(truth, truth.transpose())) {
    if (are_alike(got, truth.triangularView<Eigen::Lower>())) return "has only its lower triangle";
    if (are_alike(got, truth.triangularView<Eigen::Upper>())) return "has only its upper triangle";
  }
  const bool only_signs = are_alike(got.cwiseAbs(), truth.cwiseAbs());
  if (on_a_manifold && !only_signs && differs_by_an_adjoint(got, truth))
    return "is turned, " + sides;
  return only_signs ? "has entries of the wrong sign" : "";
}

}  // namespace

std::string advice_on_a_jacobian(const BlackBox& f, const Chart& chart, const Tensors& results,
                                 bool in_blocks, const WrongEntry& entry) {
  const std::vector<int> rows = row_major_positions(results);
  for (const Chart::Variable& variable : chart.variables()) {
    const int within = entry.column - variable.first;
    if (variable.first < 0 || within < 0 || within >= variable.size()) continue;
    const std::vector<int> columns =
        row_major_positions(variable.tangent.shape, variable.by_columns);
    const bool is_whole = !in_blocks && chart.variables().size() == 1;
    const std::string row = std::to_string(std::ranges::find(rows, entry.row) - rows.begin());
    const std::string column = std::to_string(std::ranges::find(columns, within) - columns.begin());
    std::string text = "check entry " +
                       (f.jacobian_name == "gradient" ? column : "(" + row + ", " + column + ")") +
                       " of its " + f.jacobian_name +
                       (is_whole ? ""
                                 : "'s block for " + variable.name + " (argument " +
                                       std::to_string(variable.argument) + ")");
    if (entry.got == nullptr || entry.truth == nullptr) return text;
    if (f.fills_a_buffer && std::isnan((*entry.got)(entry.row, entry.column)))
      return text + ", which has to be assigned and not added to, as the buffer starts as NaN";
    const bool on_a_manifold = variable.moves || chart.measures_results();
    const std::string mistake =
        likely_mistake(block_of(*entry.got, rows, columns, variable.first),
                       block_of(*entry.truth, rows, columns, variable.first), on_a_manifold);
    return mistake.empty() ? text : text + ", which " + mistake;
  }
  return "check its " + f.jacobian_name;
}

}  // namespace jacfuzz
