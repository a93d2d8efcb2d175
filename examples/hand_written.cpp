// A hand-written jvp, vjp and Jacobian on Eigen types, checked from GoogleTest.
#include <jacfuzz/gtest.h>

using Eigen::MatrixXd;
using Eigen::VectorXd;

TEST(HandWritten, JvpAndVjp) {
  const auto product =
      jacfuzz::Differentiable("product", [](const MatrixXd& a, const VectorXd& x) { return a * x; })
          .with_jvp([](const MatrixXd& a, const VectorXd& x, const MatrixXd& da,
                       const VectorXd& dx) -> VectorXd { return da * x + a * dx; })
          .with_vjp([](const MatrixXd& a, const VectorXd& x, const VectorXd& dy) {
            return std::pair<MatrixXd, VectorXd>(dy * x.transpose(), a.transpose() * dy);
          });
  EXPECT_TRUE(jacfuzz::gradients_hold(product, "a: float[m n], x: float[n]"));
}

// Right unless an element is zero.
const auto prod =
    jacfuzz::Differentiable("prod", [](const VectorXd& x) {
      return x.prod();
    }).with_jacobian([](const VectorXd& x) -> VectorXd { return x.prod() / x.array(); });

TEST(HandWritten, JacobianAtOnePoint) {
  EXPECT_TRUE(jacfuzz::is_ok(jacfuzz::check(prod, Eigen::Vector3d(1, 2, 3))));
}

// Run with --gtest_also_run_disabled_tests to see a failure.
TEST(HandWritten, DISABLED_JacobianEverywhere) {
  EXPECT_TRUE(jacfuzz::gradients_hold(prod, "x: float[n] in -10..10"));
}
