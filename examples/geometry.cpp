// The Jacobians of exp, log, compose and act, on SO(3) and SE(3).
#include "geometry.h"

#include <jacfuzz/gtest.h>

using jacfuzz::Differentiable;
using jacfuzz::gradients_hold;

TEST(SO3, Exp) {
  const auto f =
      Differentiable("exp", so3::exp).with_minus(so3::minus).with_jacobian(so3::right_jacobian);
  EXPECT_TRUE(gradients_hold(f, "phi: float[3] in -pi..pi"));
}

TEST(SO3, Log) {
  const auto jacobian = [](const Quaterniond& q) -> Matrix3d {
    return so3::right_jacobian(so3::log(q)).inverse();
  };
  const auto f = Differentiable("log", so3::log).with_plus(0, so3::plus).with_jacobian(jacobian);
  EXPECT_TRUE(gradients_hold(f, "q: float[4] unit"));
}

TEST(SO3, Compose) {
  const auto compose = [](const Quaterniond& a, const Quaterniond& b) { return a * b; };
  const auto blocks = [](const Quaterniond& /*a*/, const Quaterniond& b) {
    return std::pair<Matrix3d, Matrix3d>(b.conjugate().matrix(), Matrix3d::Identity());
  };
  const auto f = Differentiable("compose", compose).with_plus(0, so3::plus).with_plus(1, so3::plus);
  EXPECT_TRUE(gradients_hold(f.with_minus(so3::minus).with_jacobian(blocks),
                             "a: float[4] unit, b: float[4] unit"));
}

TEST(SO3, Act) {
  const auto act = [](const Quaterniond& q, const Vector3d& p) { return q * p; };
  const auto blocks = [](const Quaterniond& q, const Vector3d& p) {
    return std::pair<Matrix3d, Matrix3d>(-q.matrix() * so3::hat(p), q.matrix());
  };
  const auto f = Differentiable("act", act).with_plus(0, so3::plus).with_jacobian(blocks);
  EXPECT_TRUE(gradients_hold(f, "q: float[4] unit, p: float[3]"));
}

TEST(SE3, Exp) {
  const auto f =
      Differentiable("exp", se3::exp).with_minus(se3::minus).with_jacobian(se3::right_jacobian);
  EXPECT_TRUE(gradients_hold(f, "xi: float[6] in -pi..pi"));
}

TEST(SE3, Log) {
  const auto jacobian = [](const Isometry3d& x) -> Matrix6d {
    return se3::right_jacobian(se3::log(x)).inverse();
  };
  const auto f = Differentiable("log", se3::log).with_plus(0, se3::plus).with_jacobian(jacobian);
  EXPECT_TRUE(gradients_hold(f, "x: float[4 4] pose"));
}

TEST(SE3, Compose) {
  const auto compose = [](const Isometry3d& a, const Isometry3d& b) { return a * b; };
  const auto blocks = [](const Isometry3d& /*a*/, const Isometry3d& b) {
    return std::pair<Matrix6d, Matrix6d>(se3::adjoint(b.inverse()), Matrix6d::Identity());
  };
  const auto f = Differentiable("compose", compose).with_plus(0, se3::plus).with_plus(1, se3::plus);
  EXPECT_TRUE(gradients_hold(f.with_minus(se3::minus).with_jacobian(blocks),
                             "a: float[4 4] pose, b: float[4 4] pose"));
}

TEST(SE3, Act) {
  const auto act = [](const Isometry3d& x, const Vector3d& p) -> Vector3d { return x * p; };
  const auto blocks = [](const Isometry3d& x, const Vector3d& p) {
    Eigen::Matrix<double, 3, 6> by_pose;
    by_pose << x.linear(), -x.linear() * so3::hat(p);
    return std::pair(by_pose, Matrix3d(x.linear()));
  };
  const auto f = Differentiable("act", act).with_plus(0, se3::plus).with_jacobian(blocks);
  EXPECT_TRUE(gradients_hold(f, "x: float[4 4] pose, p: float[3]"));
}
