// The C++ library, on functions whose right and wrong derivatives are known in closed form.
#include <unistd.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "jacfuzz/gtest.h"
#include "report/baseline.h"

namespace jacfuzz {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Eigen::VectorXi;
using Names = std::vector<std::string>;

constexpr const char* vector_signature = "x: float[n] in -4..4";

VectorXd twice_product(const VectorXd& x, const VectorXd& v) { return 2 * x.cwiseProduct(v); }

Differentiable squares() {
  return {"squares", [](const VectorXd& x) { return x.cwiseAbs2(); }};
}

// Has a sound jvp, and a vjp that calls `mishap` for three elements or more.
Differentiable squares_with(void (*mishap)(VectorXd& gradient)) {
  return squares()
      .with_jvp(twice_product)
      .with_vjp([mishap](const VectorXd& x, const VectorXd& dy) {
        VectorXd gradient = twice_product(x, dy);
        if (x.size() >= 3) mishap(gradient);
        return gradient;
      });
}

void negate_last(VectorXd& gradient) { gradient.tail(1) *= -1; }

CheckResult only_error(const BlackBox& f, const char* signature, FuzzOptions options = {}) {
  options.fail_fast = true;
  const FuzzResult result = fuzz(f, signature, options);
  EXPECT_EQ(result.errors.size(), 1U) << result;
  return result.errors.at(0);
}

TEST(Sizes, StopWhereADenseJacobianWouldBeTooMuchWork) {
  Eigen::Index longest = 0;
  const Differentiable dense = squares().with_jacobian([&](const VectorXd& x) {
    longest = std::max(longest, x.size());
    return MatrixXd((2 * x).asDiagonal());
  });
  EXPECT_TRUE(gradients_hold(dense, vector_signature, {.runs = 100, .isolate = false}));
  EXPECT_GT(longest, 128);
  EXPECT_LE(longest, 1025);
}

TEST(Sizes, ThatCannotShrinkLeaveFewCallsForRoundingTheValues) {
  int calls = 0;
  const Differentiable negated = squares().with_vjp([&](const VectorXd& x, const VectorXd& dy) {
    ++calls;
    return twice_product(-x, dy);
  });
  only_error(negated, "x: float[20000]", {.isolate = false});
  EXPECT_LT(calls, 3000);
}

TEST(Sizes, OfADenseJacobianCountAsWork) {
  const Differentiable dense =
      squares().with_jacobian([](const VectorXd& x) { return MatrixXd((2 * x).asDiagonal()); });
  EXPECT_LT(fuzz(dense, "x: float[600]", {.isolate = false}).runs, 500);
}

TEST(Warnings, AreShownOnceAndInOneLine) {
  // The gradient is wrong only below the ordinary values.
  const Differentiable f = squares().with_vjp([](const VectorXd& x, const VectorXd& dy) {
    return VectorXd((x.array().abs() < 1e-7)
                        .select(dy, twice_product(x, dy))
                        .cwiseProduct((x.array() != 0).cast<double>().matrix()));
  });
  testing::internal::CaptureStderr();
  EXPECT_TRUE(gradients_hold(f, "x: f64[2]", {.runs = 500, .isolate = false}));
  const std::string shown = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(shown.starts_with("jacfuzz: warning: The derivative of squares")) << shown;
  EXPECT_EQ(std::ranges::count(shown, '\n'), 1) << shown;
}

void expect_refusal(const std::function<void()>& call, const std::string& part) {
  try {
    call();
    ADD_FAILURE() << "accepted, instead of: " << part;
  } catch (const BadInput& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error.what());
  }
}

TEST(Library, BlamesTheFaultyModeOnAMinimalInput) {
  const CheckResult error = only_error(squares_with(negate_last), vector_signature);
  EXPECT_EQ(error.verdict, "wrong_gradient");
  EXPECT_EQ(error.modes, Names{"reverse"});
  EXPECT_EQ(error.inputs[0].shape, Shape{3});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "const Eigen::VectorXd x{{", error.text);
  EXPECT_EQ(check_tensors(squares_with(negate_last), error.inputs).verdict, "wrong_gradient");
  EXPECT_TRUE(is_ok(check(squares_with(negate_last), Eigen::Vector2d(1, 2))));
}

TEST(Library, AMinimalInputIsOneWhereTheDerivativeExists) {
  const auto f = Differentiable("bent", [](double x) {
                   return Eigen::Vector2d(std::abs(x), x);
                 }).with_vjp([](double, const Eigen::Vector2d&) { return std::nan(""); });
  const CheckResult error = only_error(f, "x: float[] in 0..0.4");
  EXPECT_EQ(error.verdict, "nonfinite_gradient");
  EXPECT_NE(error.inputs[0].data[0], 0);
}

TEST(Library, OutlivesARuleThatCrashesHangsOrThrows) {
  const std::pair<const char*, void (*)(VectorXd&)> mishaps[] = {
      {"crash", [](VectorXd&) { std::abort(); }},
      {"crash", [](VectorXd&) { std::_Exit(0); }},
      {"timeout", [](VectorXd&) { ::pause(); }},
      {"timeout",
       [](VectorXd&) {
         for (;;) static_cast<void>(::getppid());
       }},
      {"exception", [](VectorXd&) { throw 1; }},
      {"wrong_gradient", [](VectorXd& gradient) { gradient.resize(2); }}};
  for (const auto& [verdict, mishap] : mishaps) {
    const double timeout = verdict == std::string("timeout") ? 0.5 : 60;
    const CheckResult error =
        only_error(squares_with(mishap), "x: float[3] in -4..4", {.timeout = timeout});
    EXPECT_EQ(error.verdict, verdict);
    EXPECT_EQ(error.modes, Names{"reverse"}) << error;
  }
  const CheckResult crash = check(squares_with(mishaps[0].second), Eigen::Vector3d(1, 2, 3));
  EXPECT_EQ(crash.verdict, "crash");
  EXPECT_EQ(crash.modes, Names{"reverse"});
}

TEST(Library, ForksOnlyAProcessOfOneThread) {
  int calls = 0;
  const auto f = Differentiable("counted", [&](double x) {
                   ++calls;
                   return 2 * x;
                 }).with_jacobian([](double) { return 2.0; });
  const auto calls_seen = [&](const CheckOptions& options) {
    EXPECT_TRUE(is_ok(check(f, options, 1)));
    return std::exchange(calls, 0);
  };
  EXPECT_EQ(calls_seen({}), 0);
  EXPECT_GT(calls_seen({.isolate = false}), 0);
  EXPECT_GT(std::async(std::launch::async, calls_seen, CheckOptions{}).get(), 0);
}

TEST(Library, ASeedGivesOneResultInAChildOrNot) {
  const auto run = [](bool isolate) {
    return fuzz(squares_with(negate_last), vector_signature,
                {.runs = 200, .seed = 5, .isolate = isolate});
  };
  const FuzzResult forked = run(true);
  const FuzzResult here = run(false);
  EXPECT_EQ(forked.runs, 200);
  EXPECT_EQ(forked.verdicts, here.verdicts);
  EXPECT_EQ(forked.errors.at(0).json, here.errors.at(0).json);
}

TEST(Library, AJacobianCountsAMatrixByColumns) {
  // y = s * a, so that the block for s is a itself.
  const Differentiable scaled("scaled", [](const MatrixXd& a, double s) { return s * a; });
  const auto with_blocks = [&](bool by_columns) {
    return scaled.with_jacobian([by_columns](const MatrixXd& a, double s) {
      const MatrixXd counted = by_columns ? a : a.transpose();
      return std::pair(MatrixXd(s * MatrixXd::Identity(a.size(), a.size())),
                       VectorXd(counted.reshaped()));
    });
  };
  const char* signature = "a: float[2 3] in -4..4, s: float[] in -4..4";
  EXPECT_TRUE(gradients_hold(with_blocks(true), signature, {.runs = 100}));
  EXPECT_EQ(only_error(with_blocks(false), signature).modes, Names{"forward"});

  const auto entry = Differentiable("entry", [](const MatrixXd& a) {
                       return a(0, 1);
                     }).with_jacobian([](const MatrixXd&) { return VectorXd::Unit(6, 2); });
  EXPECT_TRUE(is_ok(check(entry, MatrixXd{{1, 2, 3}, {4, 5, 6}})));
}

TEST(Library, AJacobianBesideAJvpIsJudgedToo) {
  const auto f = squares().with_jvp(twice_product).with_jacobian([](const VectorXd& x) {
    return x.asDiagonal();
  });
  EXPECT_EQ(check(f, Eigen::Vector2d(1, 2)).modes, Names{"reverse"});
}

TEST(Library, PassesIndicesAndSeveralResults) {
  const Differentiable gather(
      "gather", [](const Eigen::Ref<const VectorXd>& x, const VectorXi& ids, bool negate) {
        return std::tuple(VectorXd(x(ids)), ids.size(), negate ? -x.sum() : x.sum());
      });
  const auto with_scatter = [&](bool adds) {
    return gather.with_vjp(
        [adds](const VectorXd& x, const VectorXi& ids, bool negate, const VectorXd& dy, double ds) {
          VectorXd dx = VectorXd::Zero(x.size());
          for (int i = 0; i < ids.size(); ++i) dx[ids[i]] = dy[i] + (adds ? dx[ids[i]] : 0);
          return VectorXd(dx.array() + (negate ? -ds : ds));
        });
  };
  const char* signature = "x: float[n] in -4..4, ids: int[m] in 0..n-1, negate: bool[]";
  EXPECT_TRUE(gradients_hold(with_scatter(true), signature, {.runs = 300, .min_size = 0}));
  EXPECT_EQ(only_error(with_scatter(false), signature).inputs[1].data, (std::vector<double>{0, 0}));
}

TEST(Library, AnIntermediateThatAbsorbsFineStepsIsNoError) {
  // The norm of (1, 1e5) does not move under small steps of its first element, but the sum does.
  const auto f = Differentiable("wave", [](const VectorXd& x) {
                   return std::sin(x.norm()) + x[0] / x.norm();
                 }).with_jacobian([](const VectorXd& x) {
    const double r = x.norm();
    return VectorXd((std::cos(r) - x[0] / r / r) / r * x + VectorXd::Unit(2, 0) / r);
  });
  for (const double large : {1e4, 1e5, 1e6, 1e7}) {
    const CheckResult result = check(f, Eigen::Vector2d(1, large));
    EXPECT_NE(result.severity, "error") << result;
  }
}

TEST(Library, JudgesFloats) {
  const Differentiable sine("sine", [](float x) { return std::sin(x); });
  const char* signature = "x: float[] in -4..4";
  EXPECT_TRUE(gradients_hold(sine.with_jacobian([](float x) { return std::cos(x); }), signature,
                             {.runs = 500}));
  EXPECT_EQ(only_error(sine.with_jacobian([](float x) { return -std::cos(x); }), signature).verdict,
            "wrong_gradient");
}

TEST(Library, AToleranceAcceptsAMismatch) {
  const auto f = squares_with([](VectorXd& gradient) { gradient *= 1.01; });
  EXPECT_EQ(check(f, Eigen::Vector3d(1, 2, 3)).verdict, "wrong_gradient");
  EXPECT_TRUE(is_ok(check(f, {.rtol = 0.02}, Eigen::Vector3d(1, 2, 3))));
  EXPECT_TRUE(gradients_hold(f, vector_signature, {.runs = 200, .rtol = 0.02}));
}

TEST(Library, ASavedFindingReplaysAndIsTriedFirst) {
  const auto folder =
      std::filesystem::path(testing::TempDir()) / ("jacfuzz-library-" + std::to_string(::getpid()));
  only_error(squares_with(negate_last), vector_signature, {.reports = folder});
  const std::filesystem::path report = *std::filesystem::directory_iterator(folder);
  EXPECT_EQ(replay(squares_with(negate_last), report).verdict, "wrong_gradient");
  EXPECT_TRUE(is_ok(replay(squares_with([](VectorXd&) {}), report)));
  for (const std::uint64_t seed : {1, 2, 3}) {
    only_error(squares_with(negate_last), vector_signature,
               {.runs = 1, .seed = seed, .reports = folder});
  }
  std::filesystem::remove_all(folder);
}

TEST(Library, ABaselineAcceptsItsOwnFindingAndNoOther) {
  const auto file = std::filesystem::path(testing::TempDir()) /
                    ("jacfuzz-baseline-" + std::to_string(::getpid()) + ".json");
  const FuzzResult first = fuzz(squares_with(negate_last), vector_signature, {.runs = 300});
  std::vector<Report> found;
  found.reserve(first.errors.size());
  for (const CheckResult& error : first.errors)
    found.emplace_back(nlohmann::ordered_json::parse(error.json));
  write_baseline(file, found, {}, "On purpose.");

  const FuzzOptions options{.runs = 300, .baseline = file};
  EXPECT_TRUE(gradients_hold(squares_with(negate_last), vector_signature, options));
  EXPECT_FALSE(fuzz(squares_with(negate_last), vector_signature, options).accepted.empty());
  const auto not_finite = squares_with([](VectorXd& gradient) { gradient.fill(NAN); });
  EXPECT_FALSE(gradients_hold(not_finite, vector_signature, options));
  std::filesystem::remove(file);
}

TEST(Library, ARunThatChecksNothingFails) {
  const auto f = Differentiable("picky", [](double) -> double {
                   throw std::domain_error("not today");
                 }).with_jacobian([](double) { return 1.0; });
  const testing::AssertionResult result = gradients_hold(f, "x: float[]", {.runs = 20});
  EXPECT_FALSE(result);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "nothing was checked in 20 runs", result.message());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "not today", result.message());
  EXPECT_FALSE(is_ok(check(f, 1.0)));
}

TEST(Library, RefusesWhatDoesNotFit) {
  const auto f = squares().with_jvp(twice_product);
  const auto fixed = Differentiable("fixed", [](const Eigen::Vector3d& x) {
                       return x.sum();
                     }).with_jvp([](const Eigen::Vector3d&) { return 0.0; });
  expect_refusal([] { fuzz(squares(), vector_signature); }, "has no jvp, vjp or Jacobian");
  expect_refusal([&] { fuzz(f, "x: float[n"); }, "column");
  expect_refusal([&] { fuzz(f, "x: float[n], y: float[n]"); }, "takes 1 argument");
  expect_refusal([&] { fuzz(f, "x: f32[n]"); }, "which is a vector of f64");
  expect_refusal([&] { fuzz(fixed, vector_signature); }, "which is a vector of 3 f64");
  expect_refusal([&] { fuzz(fixed, "x: float[3]"); }, "the jvp of fixed takes 1 argument");
  expect_refusal([&] { check(fixed, Eigen::Vector3d(1, 2, 3)); }, "the jvp of fixed takes");
  expect_refusal([&] { check(fixed, Eigen::Vector2d(1, 2)); }, "but is given f64[2]");
  expect_refusal([&] { fuzz(f, vector_signature, {.runs = 0}); }, "runs must be positive");
  expect_refusal([&] { check(f, {.rtol = -1}, 1.0); }, "rtol");
  expect_refusal([&] { replay(f, JACFUZZ_SOURCE_DIR "/corpus/cases/softmax-mask.json"); },
                 "softmax-mask.json: the case is not one call");
}

}  // namespace
}  // namespace jacfuzz
