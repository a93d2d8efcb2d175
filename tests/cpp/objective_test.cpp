#include <Eigen/SparseCore>
#include <cmath>

#include "jacfuzz/gtest.h"

namespace jacfuzz {
namespace {

using Vector = std::vector<double>;
using Eigen::MatrixXd;
using Eigen::VectorXd;

const FuzzOptions few{.runs = 300};
constexpr const char* signature = "x: float[3]";

double twisted(const Vector& x, Vector& gradient) {
  gradient = {x[1] * x[2], x[0] * x[2], x[0] * x[1] + std::cos(x[2])};
  return x[0] * x[1] * x[2] + std::sin(x[2]);
}

MatrixXd twisted_hessian(const Vector& x) {
  return MatrixXd{{0, x[2], x[1]}, {x[2], 0, x[0]}, {x[1], x[0], -std::sin(x[2])}};
}

MatrixXd lower_half(const Vector& x) { return twisted_hessian(x).triangularView<Eigen::Lower>(); }

std::string failure(const BlackBox& f, const char* takes = signature) {
  const testing::AssertionResult result = gradients_hold(f, takes, few);
  return result ? "" : result.message();
}

#define EXPECT_SAYS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST(Objective, PassesWithAHessianInEveryForm) {
  const Objective f("twisted", twisted);
  const auto sparse = [](const Vector& x) -> Eigen::SparseMatrix<double> {
    return lower_half(x).sparseView();
  };
  const auto packed = [](const Vector& x) {
    return Vector{0, x[2], x[1], 0, x[0], -std::sin(x[2])};
  };
  const auto filled = [](const Vector& x, MatrixXd& h) {
    h.triangularView<Eigen::Upper>() = twisted_hessian(x);
  };
  EXPECT_EQ(failure(f.with_hessian(twisted_hessian)), "");
  EXPECT_EQ(failure(f.with_hessian(lower_half, Triangle::lower)), "");
  EXPECT_EQ(failure(f.with_hessian(sparse, Triangle::lower)), "");
  EXPECT_EQ(failure(f.with_hessian(packed, Triangle::upper)), "");
  EXPECT_EQ(failure(f.with_hessian(filled, Triangle::upper)), "");
  EXPECT_SAYS(failure(f.with_hessian(packed, Triangle::lower)), "of its Hessian");
}

TEST(Objective, ShowsAGradientThatIsAddedToTheBuffer) {
  const auto adding = [](const Vector& x, Vector& gradient) {
    gradient[0] += 2 * x[0];
    return x[0] * x[0];
  };
  const std::string text = failure(Objective("adding", adding), "x: float[1]");
  EXPECT_SAYS(text, "entry 0 of its gradient, which has to be assigned and not added to");
  EXPECT_SAYS(text, "const std::vector<double> x{");
}

TEST(Objective, NamesATriangleThatWasNotDeclared) {
  const Objective f = Objective("twisted", twisted).with_hessian(lower_half);
  EXPECT_SAYS(failure(f), "of its Hessian");
  EXPECT_SAYS(check(f, Vector{1, 2, 3}).text, "has only its lower triangle");
}

TEST(Objective, TakesEigenTypesAndAllThreeFromOneFunction) {
  const auto cubic = [](double factor) {
    return [factor](const VectorXd& x, Eigen::Ref<VectorXd> gradient, MatrixXd& hessian) {
      gradient = 3 * x.array().square();
      hessian = (factor * x).asDiagonal();
      return x.array().cube().sum();
    };
  };
  EXPECT_EQ(failure(Objective("cubic", cubic(6)), "x: float[n]"), "");
  const std::string text = failure(Objective("cubic", cubic(3)), "x: float[n]");
  EXPECT_SAYS(text, "the gradient of cubic is wrong");
  EXPECT_SAYS(text, "const Eigen::VectorXd x{{");
}

TEST(Objective, PrintsInputsInTheirOwnTypes) {
  using Points = std::vector<Eigen::Vector2d>;
  using Pair = std::array<double, 2>;
  const auto f = Differentiable("sum", [](const Points& p, const Pair& a) {
                   return p[0].x() + a[0];
                 }).with_jacobian([](const Points&, const Pair&) { return Vector{2, 0, 0, 0}; });
  const std::string text = check(f, Points{{1, 2}}, Pair{3, 4}).text;
  EXPECT_SAYS(text, "const std::vector<Eigen::Vector2d> arg1{Eigen::Vector2d{1.0, 2.0}};");
  EXPECT_SAYS(text, "const std::array<double, 2> arg2{3.0, 4.0};");
}

}  // namespace
}  // namespace jacfuzz
