// Ceres cost functions, analytic and automatic.
#include <ceres/autodiff_cost_function.h>
#include <ceres/rotation.h>
#include <ceres/sized_cost_function.h>
#include <jacfuzz/ceres_manifold.h>
#include <jacfuzz/gtest.h>

// amplitude * exp(-rate * time), against one measurement.
struct Decay : ceres::SizedCostFunction<1, 1, 1> {
  bool Evaluate(const double* const* blocks, double* residual, double** jacobians) const override {
    const double time = 0.5;
    const double share = std::exp(-blocks[1][0] * time);
    residual[0] = blocks[0][0] * share - 3;
    if (jacobians == nullptr) return true;
    if (jacobians[0] != nullptr) jacobians[0][0] = share;
    if (jacobians[1] != nullptr) jacobians[1][0] = -time * blocks[0][0] * share;
    return true;
  }
};

TEST(Ceres, Analytic) {
  const Decay cost;
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::cost_function("decay", cost),
                                      "amplitude: float[1], rate: float[1]"));
}

// A pinhole camera with radial distortion. The pose is an angle-axis rotation and a translation.
struct Reprojection {
  template <class T>
  bool operator()(const T* pose, const T* lens, const T* point, T* residual) const {
    T p[3];
    ceres::AngleAxisRotatePoint(pose, point, p);
    const T depth = p[2] + pose[5];
    const T u = (p[0] + pose[3]) / depth;
    const T v = (p[1] + pose[4]) / depth;
    const T r2 = u * u + v * v;
    const T scale = lens[0] * (1.0 + r2 * (lens[1] + r2 * lens[2]));
    residual[0] = scale * u - 12.5;
    residual[1] = scale * v + 40.0;
    return true;
  }
};

TEST(Ceres, Reprojection) {
  const ceres::AutoDiffCostFunction<Reprojection, 2, 6, 3, 3> cost(new Reprojection);
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::cost_function("reprojection", cost),
                                      "pose: float[6] in -10..10, lens: float[3] in -1e3..1e3, "
                                      "point: float[3] in -1e6..1e6"));
}

// A direction that a quaternion should turn onto the x axis.
struct Heading {
  template <class T>
  bool operator()(const T* q, const T* direction, T* residual) const {
    ceres::UnitQuaternionRotatePoint(q, direction, residual);
    residual[0] -= 1.0;
    return true;
  }
};

TEST(Ceres, OnManifolds) {
  const ceres::AutoDiffCostFunction<Heading, 3, 4, 3> cost(new Heading);
  const ceres::QuaternionManifold turns;
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::cost_function("heading", cost, {&turns, nullptr}),
                                      "q: float[4] unit, direction: float[3]"));
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::plus_jacobian("plus", turns), "q: float[4] unit"));
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::minus_jacobian("minus", turns), "q: float[4] unit"));
}

// These fail on Ceres 2.1. Run with --gtest_also_run_disabled_tests to see how.
TEST(Ceres, DISABLED_PowerZero) {
  const auto power = [](const auto* x, auto* residual) {
    *residual = ceres::pow(*x, 0.0);
    return true;
  };
  const ceres::AutoDiffCostFunction<decltype(power), 1, 1> cost(&power,
                                                                ceres::DO_NOT_TAKE_OWNERSHIP);
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::cost_function("pow0", cost), "x: float[1]"));
}

TEST(Ceres, DISABLED_Atan2) {
  const auto bearing = [](const auto* p, auto* residual) {
    *residual = ceres::atan2(p[1], p[0]);
    return true;
  };
  const ceres::AutoDiffCostFunction<decltype(bearing), 1, 2> cost(&bearing,
                                                                  ceres::DO_NOT_TAKE_OWNERSHIP);
  EXPECT_TRUE(jacfuzz::gradients_hold(jacfuzz::cost_function("atan2", cost),
                                      "p: float[2] in -1e300..1e300"));
}
