// Mistakes planted in the geometry example, and the types and messages that geometry code needs.
#include <jacfuzz/gtest.h>
#include <jacfuzz/lie.h>
#include <jacfuzz/templated.h>

#include <Eigen/SparseCore>

#include "geometry.h"

namespace {

using Eigen::VectorXd;
using jacfuzz::Differentiable;
using Text = std::string;

const double pi = std::acos(-1.0);

jacfuzz::FuzzOptions seeded(int seed) {
  jacfuzz::FuzzOptions options;
  options.seed = seed;
  return options;
}

// It must fail for every seed. Gives the last message.
Text failure(const jacfuzz::BlackBox& f, const char* signature) {
  Text message;
  for (int seed = 0; seed < 3; ++seed) {
    message = jacfuzz::gradients_hold(f, signature, seeded(seed)).message();
    EXPECT_NE(message.find("error: "), Text::npos) << message;
  }
  return message;
}

testing::AssertionResult says(const Text& message, const Text& words) {
  return testing::AssertionResult(message.find(words) != Text::npos) << message;
}

Text failure_of_exp(const std::function<Matrix3d(const Vector3d&)>& jacobian) {
  const auto f = Differentiable("exp", so3::exp).with_minus(so3::minus).with_jacobian(jacobian);
  return failure(f, "phi: float[3] in -pi..pi");
}

Text failure_of_log(const std::function<Vector3d(const Quaterniond&)>& angle) {
  const auto jacobian = [&](const Quaterniond& q) -> Matrix3d {
    return so3::right_jacobian(angle(q)).inverse();
  };
  return failure(Differentiable("log", so3::log).with_plus(0, so3::plus).with_jacobian(jacobian),
                 "q: float[4] unit");
}

TEST(Planted, LeftForRight) {
  EXPECT_TRUE(says(failure_of_exp([](const Vector3d& phi) { return so3::right_jacobian(-phi); }),
                   "left for right"));
  const auto left = [](const Vector6d& xi) { return se3::right_jacobian(-xi); };
  failure(Differentiable("exp", se3::exp).with_minus(se3::minus).with_jacobian(left),
          "xi: float[6] in -pi..pi");
}

TEST(Planted, NoBranchForSmallAngles) {
  const Text message = failure_of_exp([](const Vector3d& phi) -> Matrix3d {
    const double t = phi.norm();
    return Matrix3d::Identity() - (1 - std::cos(t)) / (t * t) * so3::hat(phi) +
           (t - std::sin(t)) / (t * t * t) * so3::hat(phi) * so3::hat(phi);
  });
  EXPECT_TRUE(says(message, "of its Jacobian"));
}

TEST(Planted, ACoarseBranch) {
  for (const double below : {1e-2, 1e-4}) {
    failure_of_exp([&](const Vector3d& phi) {
      return phi.norm() < below ? Matrix3d(Matrix3d::Identity()) : so3::right_jacobian(phi);
    });
  }
}

TEST(Planted, WrongForNegativeW) {
  const Text message = failure_of_log(
      [](const Quaterniond& q) -> Vector3d { return so3::log(q) * (q.w() < 0 ? -1 : 1); });
  EXPECT_TRUE(says(message, "const Eigen::Quaterniond q("));
}

TEST(Planted, WrongOnlyBesideAHalfTurn) {
  const auto spoilt = [](const Vector3d& phi) {
    return std::abs(phi.norm() - pi) < 1e-5 ? 0.9 : 1.0;
  };
  failure_of_log(
      [&](const Quaterniond& q) -> Vector3d { return so3::log(q) * spoilt(so3::log(q)); });
  failure_of_exp([&](const Vector3d& phi) { return so3::right_jacobian(phi * spoilt(phi)); });
  const auto jacobian = [&](const Isometry3d& x) -> Matrix6d {
    return se3::right_jacobian(se3::log(x)).inverse() * spoilt(se3::log(x).tail<3>());
  };
  const auto f = Differentiable("log", se3::log).with_plus(0, se3::plus).with_jacobian(jacobian);
  EXPECT_TRUE(says(failure(f, "x: float[4 4] pose"), "const Eigen::Isometry3d x("));
}

Differentiable log_by(Vector3d (*log)(const Quaterniond&)) {
  return Differentiable("log", log)
      .with_plus(0, so3::plus)
      .with_jacobian([](const Quaterniond& q) -> Matrix3d {
        return so3::right_jacobian(so3::log(q)).inverse();
      });
}

TEST(Planted, ABranchOfTheValueThatIgnoresTheSignOfW) {
  const auto log = [](const Quaterniond& q) {
    return q.vec().norm() > 1e-7 ? so3::log(q) : Vector3d(2 * q.vec());
  };
  EXPECT_TRUE(says(failure(log_by(log), "q: float[4] unit"), "narrow branch"));
}

TEST(Sound, AFlatBranchOfTheValue) {
  const auto log = [](const Quaterniond& q) {
    return q.vec().norm() > 1e-9 ? so3::log(q) : Vector3d(0, 0, 0);
  };
  EXPECT_TRUE(jacfuzz::gradients_hold(log_by(log), "q: float[4] unit"));
}

TEST(Sound, AValueThatCancelsBesideAHalfTurn) {
  const auto log = [](const Isometry3d& x) {
    Vector6d xi = se3::log(x);
    const Matrix3d w = so3::hat(xi.tail<3>());
    const double t = xi.tail<3>().norm();
    const double c = t < 1e-3 ? 1.0 / 12 : 1 / (t * t) - (1 + std::cos(t)) / (2 * t * std::sin(t));
    xi.head<3>() = (Matrix3d::Identity() - w / 2 + c * w * w) * x.translation();
    return xi;
  };
  const auto f = Differentiable("log", log)
                     .with_plus(0, se3::plus)
                     .with_jacobian([](const Isometry3d& x) -> Matrix6d {
                       return se3::right_jacobian(se3::log(x)).inverse();
                     });
  EXPECT_TRUE(jacfuzz::gradients_hold(f, "x: float[4 4] pose"));
}

TEST(Messages, NameTheBlockAndTheMistake) {
  const auto act = [](const Quaterniond& q, const Vector3d& p) { return q * p; };
  const auto failure_with = [&](double sign, bool transposed) {
    const auto blocks = [=](const Quaterniond& q, const Vector3d& p) {
      return std::pair<Matrix3d, Matrix3d>(sign * q.matrix() * so3::hat(p),
                                           (transposed ? q.conjugate() : q).matrix());
    };
    return failure(Differentiable("act", act).with_plus(0, so3::plus).with_jacobian(blocks),
                   "q: float[4] unit, p: float[3]");
  };
  EXPECT_TRUE(says(failure_with(1, false), "block for q (argument 0), which has the wrong sign"));
  EXPECT_TRUE(says(failure_with(-1, true), "block for p (argument 1), which"));
  EXPECT_TRUE(says(failure_with(-1, true), "transposed"));
}

TEST(Fixed, HasNoBlock) {
  const auto f = Differentiable("scale", [](double k, const Vector3d& x) -> Vector3d {
                   return k * x;
                 }).with_jacobian([](double k, const Vector3d& /*x*/) -> Matrix3d {
    return k * Matrix3d::Identity();
  });
  EXPECT_TRUE(jacfuzz::gradients_hold(f, "k: float[] fixed, x: float[3]"));
  jacfuzz::CheckOptions options;
  options.fixed = {0};
  EXPECT_TRUE(jacfuzz::is_ok(jacfuzz::check(f, options, 2.0, Vector3d(1, 2, 3))));
  EXPECT_FALSE(jacfuzz::gradients_hold(f, "k: float[], x: float[3]"));
}

TEST(Sets, OnlyDerivativesAlongThemCount) {
  const auto norm =
      Differentiable("norm", [](const Vector3d& x) { return x.squaredNorm() + x.x(); });
  const auto f = norm.with_jacobian([](const Vector3d& /*x*/) { return Vector3d(1, 0, 0); });
  EXPECT_TRUE(jacfuzz::gradients_hold(f, "x: float[3] unit"));
  failure(norm.with_jacobian([](const Vector3d& /*x*/) { return Vector3d(0, 1, 0); }),
          "x: float[3] unit");
}

TEST(Types, StandardContainers) {
  using Points = std::vector<Vector3d>;
  const auto f = Differentiable("dot",
                                [](const Points& points, const std::array<double, 3>& w) {
                                  std::vector<double> dots;
                                  for (const Vector3d& p : points)
                                    dots.push_back(p.dot(Vector3d(w.data())));
                                  return dots;
                                })
                     .with_jvp([](const Points& points, const std::array<double, 3>& w,
                                  const Points& dp, const std::array<double, 3>& dw) {
                       std::vector<double> dots(points.size());
                       for (std::size_t i = 0; i < points.size(); ++i)
                         dots[i] =
                             dp[i].dot(Vector3d(w.data())) + points[i].dot(Vector3d(dw.data()));
                       return dots;
                     });
  EXPECT_TRUE(jacfuzz::gradients_hold(f, "points: float[n 3], w: float[3]"));
  EXPECT_TRUE(
      says(jacfuzz::gradients_hold(f, "points: float[4], w: float[3]").message(), "points"));
}

TEST(Types, AWrongEntryOfALargeSparseJacobianIsLocated) {
  const auto with_entry = [](double factor) {
    return Differentiable("squares", [](const VectorXd& x) -> VectorXd { return x.cwiseAbs2(); })
        .with_jacobian([=](const VectorXd& x) {
          Eigen::SparseMatrix<double> jacobian(x.size(), x.size());
          jacobian.setIdentity();
          for (int i = 0; i < x.size(); ++i)
            jacobian.coeffRef(i, i) = (i == 3456 ? factor : 2) * x[i];
          return jacobian;
        });
  };
  const VectorXd x = VectorXd::LinSpaced(5000, 1, 2);
  EXPECT_TRUE(jacfuzz::is_ok(jacfuzz::check(with_entry(2), x)));
  EXPECT_TRUE(says(jacfuzz::check(with_entry(3), x).text, "entry (3456, 3456)"));
}

TEST(Templated, TellsAWrongSeriesFromCancellation) {
  const auto sinc = [](auto x) { return std::sin(x) / x; };
  const auto text_with = [&](auto slope, double x) {
    return jacfuzz::check(jacfuzz::templated<double>("sinc", sinc, slope), x).text;
  };
  const auto closed = [](auto x) { return (x * std::cos(x) - std::sin(x)) / (x * x); };
  EXPECT_TRUE(says(text_with([](auto x) { return -x / 3; }, 1e-8), "ok"));
  EXPECT_TRUE(says(text_with([](auto x) { return -x / 2; }, 1e-5), "wrong_gradient"));
  EXPECT_TRUE(says(text_with(closed, 3e-8), "the formula is right"));
}

// With the interface of Sophus.
struct Rotation {
  using Scalar = double;
  using Tangent = Vector3d;
  static constexpr int num_parameters = 4;
  static constexpr int DoF = 3;

  static Rotation exp(const Vector3d& phi) { return {so3::exp(phi)}; }
  Vector3d log() const { return so3::log(q); }
  Rotation inverse() const { return {q.conjugate()}; }
  Rotation operator*(const Rotation& other) const { return {q * other.q}; }
  double* data() { return q.coeffs().data(); }
  const double* data() const { return q.coeffs().data(); }

  Quaterniond q;
};

TEST(Lie, MovesAndMeasuresOnTheGivenSide) {
  const auto on = [](jacfuzz::Side side) {
    return jacfuzz::on_lie_groups(
               "inverse", [](const Rotation& x) { return x.inverse(); }, side)
        .with_jacobian([](const Rotation& x) -> Matrix3d { return -x.q.matrix(); });
  };
  EXPECT_TRUE(jacfuzz::gradients_hold(on(jacfuzz::Side::right), "x: float[4] unit"));
  EXPECT_TRUE(jacfuzz::gradients_hold(on(jacfuzz::Side::right), "x: float[3] in -pi..pi"));
  EXPECT_TRUE(says(failure(on(jacfuzz::Side::left), "x: float[4] unit"), "left for right"));
}

}  // namespace
