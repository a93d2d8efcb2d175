// SO(3) on quaternions and SE(3) on isometries, with perturbations on the right.
#pragma once

#include <Eigen/Geometry>
#include <cmath>

using Eigen::Isometry3d;
using Eigen::Matrix3d;
using Eigen::Quaterniond;
using Eigen::Vector3d;
using Vector6d = Eigen::Matrix<double, 6, 1>;
using Matrix6d = Eigen::Matrix<double, 6, 6>;

namespace so3 {

inline double sinc(double x) { return x == 0 ? 1 : std::sin(x) / x; }

inline Matrix3d hat(const Vector3d& v) {
  return Matrix3d{{0, -v.z(), v.y()}, {v.z(), 0, -v.x()}, {-v.y(), v.x(), 0}};
}

inline Quaterniond exp(const Vector3d& phi) {
  const double half = phi.norm() / 2;
  const Vector3d v = sinc(half) / 2 * phi;
  return {std::cos(half), v.x(), v.y(), v.z()};
}

inline Vector3d log(const Quaterniond& q) {
  const double half = std::atan2(q.vec().norm(), std::abs(q.w()));
  return (q.w() < 0 ? -2 : 2) / sinc(half) * q.vec();
}

inline Matrix3d right_jacobian(const Vector3d& phi) {
  const double angle = phi.norm();
  const double a = std::pow(sinc(angle / 2), 2) / 2;
  const double b = angle < 1e-4 ? 1.0 / 6 : (1 - sinc(angle)) / (angle * angle);
  return Matrix3d::Identity() - a * hat(phi) + b * hat(phi) * hat(phi);
}

inline Quaterniond plus(const Quaterniond& x, const Vector3d& delta) { return x * exp(delta); }
inline Vector3d minus(const Quaterniond& y, const Quaterniond& at) {
  return log(at.conjugate() * y);
}

}  // namespace so3

// A tangent is a translation, and then a rotation.
namespace se3 {

inline Matrix6d triangle(const Matrix3d& diagonal, const Matrix3d& corner) {
  return (Matrix6d() << diagonal, corner, Matrix3d::Zero(), diagonal).finished();
}

inline Isometry3d exp(const Vector6d& xi) {
  Isometry3d x(so3::exp(xi.tail<3>()));
  x.translation() = so3::right_jacobian(-xi.tail<3>()) * xi.head<3>();
  return x;
}

inline Vector6d log(const Isometry3d& x) {
  const Vector3d phi = so3::log(Quaterniond(x.linear()));
  return (Vector6d() << so3::right_jacobian(-phi).inverse() * x.translation(), phi).finished();
}

inline Matrix6d adjoint(const Isometry3d& x) {
  return triangle(x.linear(), so3::hat(x.translation()) * x.linear());
}

// By its series, which is good up to a whole turn.
inline Matrix6d right_jacobian(const Vector6d& xi) {
  const Matrix6d ad = triangle(so3::hat(xi.tail<3>()), so3::hat(xi.head<3>()));
  Matrix6d sum = Matrix6d::Identity();
  for (int k = 45; k > 1; --k) sum = Matrix6d::Identity() - ad * sum / k;
  return sum;
}

inline Isometry3d plus(const Isometry3d& x, const Vector6d& delta) { return x * exp(delta); }
inline Vector6d minus(const Isometry3d& y, const Isometry3d& at) { return log(at.inverse() * y); }

}  // namespace se3
