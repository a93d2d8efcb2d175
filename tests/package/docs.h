// What the docs' C++ examples name. test_examples.py puts each example into a test after this.
#pragma once

#include <ceres/autodiff_cost_function.h>
#include <jacfuzz/autodiff.h>
#include <jacfuzz/ceres.h>
#include <jacfuzz/gtest.h>
#include <jacfuzz/lie.h>
#include <jacfuzz/templated.h>

#include "../../examples/geometry.h"

// With the part of Sophus's interface that jacfuzz uses.
namespace Sophus {

struct SE3d {
  using Scalar = double;
  using Tangent = Vector6d;
  static constexpr int DoF = 6;
  static constexpr int num_parameters = 7;

  SE3d() = default;
  explicit SE3d(const Isometry3d& x) {
    numbers << Quaterniond(x.linear()).coeffs(), x.translation();
  }

  Isometry3d pose() const {
    return Eigen::Translation3d(numbers.tail<3>()) * Quaterniond(numbers.head<4>());
  }
  static SE3d exp(const Tangent& xi) { return SE3d(se3::exp(xi)); }
  Tangent log() const { return se3::log(pose()); }
  SE3d inverse() const { return SE3d(pose().inverse()); }
  SE3d operator*(const SE3d& other) const { return SE3d(pose() * other.pose()); }
  double* data() { return numbers.data(); }
  const double* data() const { return numbers.data(); }

  Eigen::Matrix<double, 7, 1> numbers = Eigen::Matrix<double, 7, 1>::Unit(3);
};

}  // namespace Sophus

namespace docs {

using so3::log;
using so3::minus;
using so3::plus;

inline Matrix3d log_jacobian(const Quaterniond& q) { return so3::right_jacobian(log(q)).inverse(); }
inline Matrix6d jacobian(const Sophus::SE3d& x) { return se3::right_jacobian(-x.log()).inverse(); }
inline Quaterniond compose(const Quaterniond& a, const Quaterniond& b) { return a * b; }
inline std::pair<Matrix3d, Matrix3d> blocks(const Quaterniond& /*a*/, const Quaterniond& b) {
  return {b.conjugate().matrix(), Matrix3d::Identity()};
}

template <class T>
T sinc(T x) {
  return x == 0 ? 1 : std::sin(x) / x;
}
template <class T>
T sinc_slope(T x) {
  return std::abs(x) < 1e-4 ? -x / 3 : (std::cos(x) - sinc(x)) / x;
}

struct Reprojection {
  template <class T>
  bool operator()(const T* pose, const T* lens, const T* point, T* residual) const {
    for (int k = 0; k < 2; ++k)
      residual[k] = lens[0] * (point[k] + pose[3 + k]) / (point[2] + pose[5]);
    return true;
  }
};

}  // namespace docs
