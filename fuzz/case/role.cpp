#include "case/role.h"

#include <Eigen/LU>
#include <Eigen/SVD>
#include <algorithm>

namespace jacfuzz {
namespace {

// A matrix comes transposed.
Eigen::MatrixXd nearest_point(Set set, const Eigen::MatrixXd& x) {
  if (set == Set::unit) return x / x.norm();
  if (set == Set::simplex) return x.cwiseAbs() / x.cwiseAbs().sum();
  if (set == Set::symmetric) return x / 2 + x.transpose() / 2;
  if (set == Set::lower) return x.triangularView<Eigen::Upper>();
  if (set == Set::upper) return x.triangularView<Eigen::Lower>();
  if (const Eigen::Index n = x.rows() - 1; set == Set::pose) {
    Eigen::MatrixXd pose = x;
    pose.topLeftCorner(n, n) = nearest_point(Set::rotation, x.topLeftCorner(n, n));
    pose.col(n) = Eigen::VectorXd::Unit(n + 1, n);
    return pose;
  }
  const Eigen::JacobiSVD<Eigen::MatrixXd> svd(x, Eigen::ComputeFullU | Eigen::ComputeFullV);
  Eigen::MatrixXd left = svd.matrixU();
  if (x.determinant() < 0) left.rightCols(1) *= -1;
  return left * svd.matrixV().transpose();
}

template <class SomeTensor, class Visit>
void for_each_point(Role role, SomeTensor& tensor, const Visit& visit) {
  if (role.set == Set::any || role.set == Set::sparse || tensor.data.empty()) return;
  const int length = point_length(role, tensor.shape);
  const int rows = is_of_matrices(role.set) ? tensor.shape.back() : length;
  for (int first = 0; first < std::ssize(tensor.data); first += length)
    visit(Eigen::MatrixXd::Map(&tensor.data[first], rows, length / rows));
}

bool lies_in(Set set, const Eigen::MatrixXd& x, DType dtype) {
  const double slack = is_bounded(set) ? 4 * std::max(limits(dtype).epsilon, 1e-7) : 0;
  return x.allFinite() && (set != Set::simplex || x.minCoeff() >= 0) &&
         ((x - nearest_point(set, x)).array().abs() <= slack).all();
}

}  // namespace

int Role::own_axes() const {
  return (complex ? 1 : 0) + (is_of_matrices(set) ? 2 : (is_bounded(set) ? 1 : 0));
}

bool fits_its_shape(Role role, const Shape& shape) {
  return role.own_axes() <= shape.rank() && (!role.complex || shape.back() == 2) &&
         (role.set != Set::pose || shape.back() > 1) &&
         (!is_of_matrices(role.set) || shape.back() == shape[shape.rank() - 2]);
}

int point_length(Role role, const Shape& shape) {
  int length = 1;
  for (int axis = shape.rank() - role.own_axes(); axis < shape.rank(); ++axis)
    length *= shape[axis];
  return length;
}

bool lies_in_its_set(Role role, const Tensor& tensor) {
  bool inside = true;
  for_each_point(role, tensor,
                 [&](const auto& x) { inside = inside && lies_in(role.set, x, tensor.dtype); });
  return inside;
}

void move_into_its_set(Role role, Tensor& tensor) {
  for_each_point(role, tensor, [&](auto x) {
    if (!x.allFinite()) return;
    if (const Eigen::MatrixXd moved = nearest_point(role.set, x); moved.allFinite()) x = moved;
  });
  round_to(tensor.dtype, tensor.data);
}

}  // namespace jacfuzz
