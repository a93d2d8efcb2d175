// What the adapters for Ceres and Eigen's AutoDiff promise beyond the examples.
#include <ceres/sized_cost_function.h>
#include <jacfuzz/autodiff.h>
#include <jacfuzz/ceres_manifold.h>
#include <jacfuzz/gtest.h>

namespace {

enum class Flaw : std::uint8_t {
  none,
  refuses_negatives,
  fails,
  skips_an_entry,
  ignores_null,
  shifts_residual
};

// a * b
struct Product : ceres::SizedCostFunction<1, 1, 1> {
  explicit Product(Flaw flaw) : flaw(flaw) {}

  bool Evaluate(const double* const* blocks, double* residual, double** jacobians) const override {
    if (flaw == Flaw::refuses_negatives && *blocks[0] < 0) return false;
    *residual = *blocks[0] * *blocks[1];
    if (jacobians == nullptr) return true;
    if (flaw == Flaw::shifts_residual) *residual += 1;
    if (flaw == Flaw::ignores_null || jacobians[0] != nullptr) *jacobians[0] = *blocks[1];
    if (flaw != Flaw::skips_an_entry && jacobians[1] != nullptr) *jacobians[1] = *blocks[0];
    return flaw != Flaw::fails;
  }

  Flaw flaw;
};

jacfuzz::FuzzResult fuzz_product(Flaw flaw) {
  return jacfuzz::fuzz(jacfuzz::cost_function("product", std::make_unique<Product>(flaw)),
                       "a: float[] in -4..4, b: float[1] in -4..4",
                       {.runs = 300, .fail_fast = true});
}

TEST(CostFunction, EachFlawHasItsVerdict) {
  EXPECT_TRUE(fuzz_product(Flaw::none).errors.empty());
  const jacfuzz::FuzzResult refusing = fuzz_product(Flaw::refuses_negatives);
  EXPECT_TRUE(refusing.errors.empty()) << refusing;
  EXPECT_GT(refusing.verdicts.at("out_of_domain"), 50);
  EXPECT_EQ(fuzz_product(Flaw::fails).errors.at(0).verdict, "exception");
  EXPECT_EQ(fuzz_product(Flaw::skips_an_entry).errors.at(0).verdict, "nonfinite_gradient");
  EXPECT_EQ(fuzz_product(Flaw::ignores_null).errors.at(0).verdict, "crash");
  EXPECT_EQ(fuzz_product(Flaw::shifts_residual).errors.at(0).verdict, "wrong_value");
}

TEST(AutoDiff, TakesMatricesAndIntegersAndGivesSeveralResults) {
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto f = jacfuzz::autodiff<RowMajor, int, double>(
      "mixed", []<class T>(const auto& a, int row, const T& s) {
        return std::tuple(Eigen::MatrixX<T>(s * a.transpose()), T(a(row, 0) * s), T(2.0));
      });
  EXPECT_TRUE(jacfuzz::gradients_hold(
      f, "a: float[m n] in -4..4, row: int[] in 0..m-1, s: float[] in -4..4", {.runs = 300}));
}

// The unit circle, with a factor in each Jacobian.
struct Circle : ceres::Manifold {
  Circle(double plus, double minus) : plus(plus), minus(minus) {}

  int AmbientSize() const override { return 2; }
  int TangentSize() const override { return 1; }
  bool Plus(const double* x, const double* delta, double* y) const override {
    y[0] = x[0] * std::cos(*delta) - x[1] * std::sin(*delta);
    y[1] = x[0] * std::sin(*delta) + x[1] * std::cos(*delta);
    return true;
  }
  bool Minus(const double* y, const double* x, double* delta) const override {
    *delta = std::atan2(x[0] * y[1] - x[1] * y[0], x[0] * y[0] + x[1] * y[1]);
    return true;
  }
  bool PlusJacobian(const double* x, double* out) const override { return turned(plus, x, out); }
  bool MinusJacobian(const double* x, double* out) const override { return turned(minus, x, out); }
  static bool turned(double factor, const double* x, double* out) {
    out[0] = -factor * x[1];
    out[1] = factor * x[0];
    return true;
  }

  double plus, minus;
};

TEST(Manifold, EachJacobianIsJudged) {
  const auto holds = [](const jacfuzz::BlackBox& f) {
    return jacfuzz::gradients_hold(f, "x: float[2] unit");
  };
  EXPECT_TRUE(holds(jacfuzz::plus_jacobian("plus", Circle(1, 2))));
  EXPECT_FALSE(holds(jacfuzz::plus_jacobian("plus", Circle(2, 1))));
  EXPECT_TRUE(holds(jacfuzz::minus_jacobian("minus", Circle(1, 1))));
  EXPECT_FALSE(holds(jacfuzz::minus_jacobian("minus", Circle(1, 2))));
}

}  // namespace
