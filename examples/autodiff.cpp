// Functions templated on their scalar, differentiated by Eigen::AutoDiffScalar.
#include <jacfuzz/autodiff.h>
#include <jacfuzz/gtest.h>

template <class T>
Eigen::VectorX<T> spring_force(const Eigen::VectorX<T>& stretch, const T& stiffness) {
  return -stiffness * (1.0 + stretch.squaredNorm()) * stretch;
}

TEST(AutoDiff, SpringForce) {
  const auto f = jacfuzz::autodiff<Eigen::VectorXd, double>(
      "spring_force", [](const auto& stretch, const auto& k) { return spring_force(stretch, k); });
  EXPECT_TRUE(jacfuzz::gradients_hold(f, "stretch: float[n] in -10..10, k: float[] in 0..1e6"));
}

// These fail on Eigen 3.4. Run with --gtest_also_run_disabled_tests to see how.
TEST(AutoDiff, DISABLED_PowerZero) {
  const auto f =
      jacfuzz::autodiff<double>("pow0", []<class T>(const T& x) -> T { return pow(x, 0.0); });
  EXPECT_TRUE(jacfuzz::gradients_hold(f, "x: float[]"));
}

TEST(AutoDiff, DISABLED_Atan2) {
  const auto f = jacfuzz::autodiff<double, double>(
      "atan2", []<class T>(const T& y, const T& x) -> T { return atan2(y, x); });
  EXPECT_TRUE(
      jacfuzz::gradients_hold(f, "y: float[] in -1e300..1e300, x: float[] in -1e300..1e300"));
}
