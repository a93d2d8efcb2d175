// What the adapters for Ceres and Eigen's AutoDiff promise beyond the examples.
#include <ceres/sized_cost_function.h>
#include <jacfuzz/autodiff.h>
#include <jacfuzz/ceres.h>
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

}  // namespace
