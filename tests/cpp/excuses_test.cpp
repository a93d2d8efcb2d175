// Sound functions whose derivatives differ from a plain difference quotient, and faulty neighbours.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "calibrate/calibration.h"
#include "formula.h"

namespace jacfuzz::on_engine {
namespace {

// The engine's ops as a black box, in a setting of scripts/bench-oracle.
Judgement disguised(std::string_view setting, Case c, int order = 1,
                    const Spoiling& spoiling = {}) {
  const Disguise& disguise = *std::ranges::find(all_disguises(), setting, &Disguise::name);
  const std::vector<Input> inputs = c.inputs;
  c.order = order;
  for (Input& input : c.inputs) {
    input.tensor.dtype = disguise.dtype;
    round_to(disguise.dtype, input.tensor.data);
  }
  DisguisedEngine box(engine(), disguise, c, inputs);
  box.spoiling = spoiling;
  return diagnose(box, box.outer);
}

Judgement written(const Case& c, const Formula::Value& value, const Formula::Gradient& gradient) {
  Formula formula(value, gradient);
  return diagnose(formula, c);
}

double rounded(double x, bool wide) { return wide ? x : static_cast<float>(x); }
double sine(const Numbers& x, bool /*wide*/) { return std::sin(x[0]); }

testing::AssertionResult is_cleared(const Judgement& judgement, std::string_view excuse = {}) {
  if (!is_error(judgement.verdict) && (excuse.empty() || judgement.excuse == excuse))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << name(judgement.verdict) << " " << judgement.excuse;
}

testing::AssertionResult is_refuted(const Judgement& judgement) {
  if (is_error(judgement)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << name(judgement.verdict) << " " << judgement.excuse;
}

// A function of one number, which computes in its dtype and has no f64.
Judgement without_f64(double x, DType dtype, const std::function<double(double)>& value,
                      const std::function<double(double)>& slope) {
  Formula formula([&](const Numbers& at, bool) { return value(at[0]); },
                  [&](const Numbers& at, bool) { return Numbers{slope(at[0])}; });
  formula.refuses_f64 = dtype != DType::f64;
  return diagnose(formula, call_at({x}, dtype));
}

TEST(BetweenCalls, ExcusesTheGradientOfTheMeanOfARareDraw) {
  int calls = 0;
  const auto rare = [&](double x) { return x == 1 && ++calls % 12 == 0 ? 13 : x; };
  EXPECT_TRUE(
      is_cleared(without_f64(1, DType::f64, rare, [](double) { return 2; }), "between_calls"));
}

TEST(BetweenCalls, OnlyWidensTheBoundIfItIsNoise) {
  Random random(1);
  for (const double share : {1e-15, 1e-12, 1e-9, 1e-7, 1e-6, 4e-6, 3e-5, 1e-3}) {
    const auto noisy = [&](double x) { return std::sin(x) * (1 + share * random.uniform(-1, 1)); };
    const auto verdict = [&](double factor) {
      return without_f64(0.4, DType::f64, noisy, [=](double x) { return factor * std::cos(x); })
          .verdict;
    };
    EXPECT_EQ(verdict(1), Verdict::ok) << share;
    EXPECT_EQ(verdict(1.5), Verdict::wrong_gradient) << share;
  }
}

TEST(Smoothness, IsMeasuredInAllDirectionsAndAtEachOrder) {
  EXPECT_TRUE(is_cleared(disguised("f64", call_of("sort", {vector_of({0.5, 0.5, 0.5})})), "kink"));
  EXPECT_TRUE(is_cleared(disguised("f32-inside", call_of("elu", {vector_of({0, 0})}), 2)));
  EXPECT_TRUE(is_cleared(disguised(
      "bf16-hidden",
      call_of("logsumexp", {vector_of({3, -3, -3})}, {{"axis", 0}, {"keepdims", true}}), 2)));
  EXPECT_TRUE(is_cleared(
      disguised("bf16-only",
                program_on({vector_of({-1.234375, -1.25, -1.3046875}), scalar(-0.2255859375)},
                           {{{"q"}, "floor_divide", {"x0", "x1"}}, {{"y"}, "log", {"q"}}}),
                2)));
}

TEST(Smoothness, ExcusesNothingThatIsWrongBesideAKink) {
  const Case ties = call_of("sort", {vector_of({0.5, 0.5, 0.5})});
  EXPECT_TRUE(is_refuted(disguised("f64", ties, 1, {.modes = every_mode, .factor = 2})));
}

TEST(Smoothness, KnowsFeaturesThatAreNarrowerThanAUsualStep) {
  EXPECT_TRUE(is_cleared(disguised(
      "f16-only", call_of("masked_softmax", {vector_of({0.986328125}), vector_of({1, 1})}))));
  const Case near_a_tie = call_of("max", {vector_of({0.4826639714988327, 0.4053586029346402})});
  EXPECT_TRUE(is_cleared(disguised("bf16-inside", near_a_tie)));
  EXPECT_TRUE(is_cleared(disguised("f32-inside", call_of("sqrt", {scalar(5.97595497218388e-13)}))));
  EXPECT_TRUE(is_cleared(written(
      call_at({1e-280, 1e274}), [](const Numbers& x, bool) { return 1 / (x[0] + 1e-170); },
      [](const Numbers& x, bool) { return Numbers{-std::pow(x[0] + 1e-170, -2), 0}; })));
}

TEST(Smoothness, TellsASlopeThatGrowsLikeALogarithmFromAKink) {
  const auto entropy = [](double x) { return x == 0 ? 0 : x * std::log(x * x); };
  EXPECT_TRUE(is_cleared(
      without_f64(0, DType::f64, entropy, [](double x) { return std::log(x * x) + 2; })));
  EXPECT_TRUE(is_refuted(without_f64(
      0, DType::f64, [](double x) { return std::abs(x); },
      [](double x) { return x / std::abs(x); })));
}

TEST(AnEdge, ExcusesANanOnlyAtTheEdge) {
  const auto root = [](double edge) {
    return written(
        call_at({1}, DType::f32),
        [=](const Numbers& x, bool wide) { return 1 + std::sqrt(rounded(edge, wide) - x[0]); },
        [=](const Numbers& x, bool wide) {
          return Numbers{wide ? -0.5 / std::sqrt(edge - x[0]) : -HUGE_VAL};
        });
  };
  EXPECT_TRUE(is_cleared(root(1 + 1e-8), "edge"));
  EXPECT_TRUE(is_refuted(root(1.5)));
}

// A hinge whose margin is lost in f16, at 0. Beyond the kink the slope is 0.
Judgement hinge_with(double low_precision_slope) {
  return written(
      call_at({0}, DType::f16),
      [](const Numbers& x, bool wide) { return std::max(x[0] + (wide ? 1e-6 : 0), 0.0); },
      [=](const Numbers& x, bool wide) {
        if (!wide && x[0] == 0) return Numbers{low_precision_slope};
        return Numbers{x[0] + 1e-6 > 0 ? 1.0 : 0.0};
      });
}

TEST(Conditioning, ExcusesOnlyTheSlopesOfAKinkWithinOneRounding) {
  EXPECT_TRUE(is_cleared(hinge_with(0), "conditioning"));
  EXPECT_TRUE(is_cleared(hinge_with(0.5), "conditioning"));
  EXPECT_TRUE(is_refuted(hinge_with(-1)));
  EXPECT_TRUE(is_refuted(hinge_with(2.5)));
}

// |x| just below 0, whose f16 rule takes the sign of x + 1 - 1.
Judgement beside_an_offset(bool value_has_the_offset) {
  const auto shifted = [](double x, bool wide) {
    return wide ? x : round_to(DType::f16, x + 1) - 1;
  };
  const auto value = [=](const Numbers& x, bool wide) {
    return std::abs(shifted(x[0], wide || !value_has_the_offset));
  };
  const auto gradient = [=](const Numbers& x, bool wide) {
    return Numbers{shifted(x[0], wide) < 0 ? -1.0 : 1.0};
  };
  return written(call_at({-2e-4}, DType::f16), value, gradient);
}

TEST(Conditioning, MayBeThatOfAnOffsetWhichTheValueShowsToo) {
  EXPECT_TRUE(is_cleared(beside_an_offset(true)));
  EXPECT_TRUE(is_refuted(beside_an_offset(false)));
}

TEST(RuleNoise, CoversScatterAndNoErrorBeyondIt) {
  const auto with_offset = [](double offset) {
    return without_f64(
        0.7, DType::f64, [](double x) { return std::sin(x); },
        [=](double x) {
          const double large = 1e13 * x;
          return std::cos(x) + (std::exp(std::log(large)) - large) + offset;
        });
  };
  EXPECT_TRUE(is_cleared(with_offset(0), "rule_noise"));
  EXPECT_TRUE(is_refuted(with_offset(1)));
}

// The rule is wrong at 3 and at half of the inputs that are not beside it, by their last digits.
TEST(RuleNoise, IsNoBranchThatGivesTheSameWrongNumberElsewhere) {
  const auto verdict = [](double jitter) {
    const auto slope = [=](double x) {
      const double chance = Random(std::bit_cast<std::uint64_t>(x)).unit();
      const bool beside = std::abs(x - 3) < 1e-13;
      return x == 3 || (!beside && chance < 0.5) ? 1.6 + jitter * chance : 1;
    };
    return without_f64(3, DType::f64, [](double x) { return x; }, slope);
  };
  EXPECT_TRUE(is_cleared(verdict(0.1), "rule_noise"));
  EXPECT_TRUE(is_refuted(verdict(0)));
}

TEST(RuleNoise, OfABackwardPassInBf16CoversOnlyItsRounding) {
  const auto verdict = [](double factor) {
    return without_f64(
        0.7, DType::f64, [](double x) { return std::sin(x); },
        [=](double x) { return round_to(DType::bf16, factor * std::cos(x)); });
  };
  EXPECT_TRUE(is_cleared(verdict(1)));
  EXPECT_TRUE(is_refuted(verdict(1.05)));
}

TEST(RuleNoise, CoversTermsThatOnlyF64Shows) {
  const auto beside = [](double large, double offset) {
    return written(call_at({0.9}, DType::f32), sine, [=](const Numbers& x, bool wide) {
      return Numbers{rounded(std::cos(x[0]) + large, wide) - large + (wide ? 0 : offset)};
    });
  };
  EXPECT_TRUE(is_cleared(beside(1e7, 0), "rule_noise"));
  EXPECT_TRUE(is_refuted(beside(1e3, 0.4)));
}

TEST(ALargeCotangent, MayOverflowF32InsideAFunctionInF64) {
  const Case c = call_of("exp", {vector_of({84})});
  EXPECT_TRUE(is_cleared(disguised("f32-hidden", c)));
  EXPECT_TRUE(is_refuted(disguised("f32-hidden", c, 1, {.modes = every_mode, .factor = 2})));
}

TEST(RuleNoise, OfAnEntryInALargeGradientFollowsFromItsSteepestEntry) {
  const auto with_offset = [](double offset) {
    const auto slope = [](int j) { return j == 199 ? 1 : 1e-6; };
    Formula formula(
        [&](const Numbers& x, bool) {
          double sum = 0;
          for (int j = 0; j < 200; ++j) sum += slope(j) * x[j];
          return sum;
        },
        [&](Numbers x, bool wide) {
          for (int j = 0; j < 200; ++j) x[j] = slope(j) + (wide ? 0 : offset);
          return x;
        });
    const Case c = call_at(Numbers(200, 100), DType::f32);
    const std::unique_ptr<Function> function = formula.bind(c);
    const Subject subject(*function, c);
    return judge_entries(*make_reference(subject), block_of(subject, {0, 4}, {0, 1}));
  };
  EXPECT_TRUE(is_cleared(with_offset(3e-7), "rule_noise"));
  EXPECT_TRUE(is_refuted(with_offset(3e-5)));
}

TEST(RuleNoise, CoversARuleThatRoundsInside) {
  const Case c = call_of("atan", {vector_of({-3303.4421404417253, -3510.2462514262215})});
  EXPECT_TRUE(is_cleared(disguised("bf16-inside", c), "rule_noise"));
  const Case constant =
      program_on({vector_of({0, 0, 0})}, {{{"p"}, "softmax", {"x0"}}, {{"y"}, "sum", {"p"}}});
  EXPECT_TRUE(is_cleared(disguised("bf16-inside", constant)));
  const Spoiling leak{.modes = every_mode, .input = 0, .output = 0, .offset = 0.05};
  EXPECT_TRUE(is_refuted(disguised("bf16-inside", constant, 1, leak)));
}

TEST(RuleNoise, OfAHigherDerivativeFollowsFromTheTermsThatCancelBelowIt) {
  Case c =
      program_on({Tensor{DType::f64, {3, 2}, Numbers(6, 1)}, vector_of({1, 0})},
                 {{{"p"}, "masked_softmax", {"x0", "x1"}, {{"axis", 0}}}, {{"y"}, "log", {"p"}}});
  c.probe_seed = 318671379;
  EXPECT_TRUE(is_cleared(disguised("f32-only", c, 2)));
  c.wrt = {"x0"};
  c.inputs[1].tensor.data = {1, 1};
  EXPECT_TRUE(is_refuted(disguised("f32-only", c, 2, {.modes = every_mode, .factor = 2})));
}

TEST(ALostTerm, IsNoLargerThanTheRoundingOfTheUsualSlopes) {
  const auto tail = [](double x, double cut) {
    return written(
        call_at({x}, DType::f32), [](const Numbers& at, bool) { return std::exp(-at[0] * at[0]); },
        [=](const Numbers& at, bool wide) {
          return Numbers{!wide && at[0] > cut ? 0 : -2 * at[0] * std::exp(-at[0] * at[0])};
        });
  };
  EXPECT_TRUE(is_cleared(tail(5, 4.5), "lost_term"));
  EXPECT_TRUE(is_refuted(tail(2.5, 2)));
}

TEST(ALostTerm, MayBeAsLargeAsAnotherInputRoundsAwayInF64) {
  const auto gate = [](double x) { return 1 / (1 + std::exp(-x)); };
  const auto mixture = [&](double x, double cut) {
    return written(
        call_at({x, 4096}, DType::f64), [&](const Numbers& at, bool) { return gate(-at[0]); },
        [&](const Numbers& at, bool) {
          const double slope = -gate(at[0]) * gate(-at[0]);
          return Numbers{at[0] > cut ? 0 : (slope + at[1]) - at[1], 0};
        });
  };
  EXPECT_TRUE(is_cleared(mixture(32, INFINITY)));
  EXPECT_TRUE(is_refuted(mixture(15, 12)));
}

TEST(Range, ExcusesAZeroOnlyAfterAnOverflow) {
  const auto reciprocal = [](double scale, double factor) {
    return written(
        call_at({1}, DType::f32), [=](const Numbers& x, bool) { return scale / (scale * x[0]); },
        [=](const Numbers& x, bool wide) {
          const double square = rounded(std::pow(scale * x[0], 2), wide);
          return Numbers{(wide ? 1 : factor) * -scale * scale / square};
        });
  };
  EXPECT_TRUE(is_cleared(reciprocal(1e20, 1), "range"));
  EXPECT_TRUE(is_refuted(reciprocal(1e10, 0)));
}

// The second derivative is -250, and 1 / x^2 does not fit f16.
// The derivative in a weight of a layer before a norm, whose rule loses a term with the cube.
TEST(Range, CoversAnInverseCubeOnlyWhereThatUnderflows) {
  const auto verdict = [](double large, double least) {
    return written(
        call_at({1, large}, DType::f32),
        [](const Numbers& x, bool) { return x[0] * x[1] / std::hypot(x[0] * x[1], x[1]); },
        [=](const Numbers& x, bool wide) {
          const double inverse = 1 / std::hypot(x[0] * x[1], x[1]);
          const double cube = wide || std::pow(inverse, 3) > least ? std::pow(inverse, 3) : 0;
          return Numbers{x[1] * inverse - x[0] * x[0] * std::pow(x[1], 3) * cube, 0};
        });
  };
  EXPECT_TRUE(is_cleared(verdict(2e13, FLT_MIN), "range"));
  EXPECT_TRUE(is_refuted(verdict(2e7, 1e-20)));
}

TEST(Range, ExcusesAnOverflowOnTheWayToAHigherDerivative) {
  Case c = program_on({scalar(0.002, DType::f16), scalar(0.001, DType::f16)},
                      {{{"l"}, "log", {"x0"}}, {{"y"}, "multiply", {"l", "x1"}}});
  c.wrt = {"x0"};
  c.order = 2;
  EXPECT_TRUE(is_cleared(diagnose_whole(engine(), c), "range"));
}

TEST(AnotherFunctionInF64, IsNoReferenceAndNoExcuse) {
  const auto doubled_in_f32 = [](double slope) {
    return written(
        call_at({1, 1000}, DType::f32),
        [](const Numbers& x, bool wide) { return wide ? x[0] : 2 * x[0]; },
        [=](const Numbers&, bool wide) { return Numbers{wide ? 1 : slope, 0}; });
  };
  EXPECT_EQ(doubled_in_f32(2).verdict, Verdict::ok);
  EXPECT_TRUE(is_refuted(doubled_in_f32(3)));
}

TEST(Plateaus, ExcuseTheSlopeOfTheWholeStaircase) {
  const auto absorbed = [](double x) { return x + 1e18 - 1e18; };
  const auto one = [](double) { return 1; };
  EXPECT_TRUE(is_cleared(without_f64(0.3, DType::f64, absorbed, one), "quantisation"));
  EXPECT_TRUE(
      is_refuted(without_f64(0.3, DType::f64, [](double x) { return std::floor(x); }, one)));
}

TEST(Steps, ExcuseAClaimThatIsRightBetweenThem) {
  const auto zero = [](double) { return 0; };
  EXPECT_TRUE(is_cleared(disguised("bf16", call_of("ceil", {scalar(-3568)}))));
  EXPECT_TRUE(is_cleared(
      without_f64(900, DType::bf16, [](double x) { return std::floor(x); }, zero), "steps"));
  EXPECT_TRUE(is_refuted(without_f64(900, DType::bf16, [](double x) { return x; }, zero)));
}

// As where a router chooses other experts. A coarse reference could not see so small an error.
TEST(Steps, ThatAreFarApartAreNoRounding) {
  const auto verdict = [](double slope) {
    return without_f64(
        0.53, DType::f64, [](double x) { return x + 1e-3 * std::floor(8 * x); },
        [=](double) { return slope; });
  };
  EXPECT_EQ(verdict(1).checked.precision, DType::f64);
  EXPECT_EQ(verdict(1).verdict, Verdict::ok);
  EXPECT_TRUE(is_refuted(verdict(0.998)));
}

TEST(Steps, OfASolverThatStopsNearTheLastDigitAreNoKink) {
  const auto bisected = [](double x) {
    double root = 0;
    for (int bit = 0; bit < 44; ++bit) {
      const double next = root + std::ldexp(1, -bit);
      if (next * next <= x) root = next;
    }
    return root;
  };
  for (const double x : {0.3, 0.77, 1.9, 2.6}) {
    const auto verdict = [&](double factor) {
      return without_f64(x, DType::f64, bisected,
                         [=](double t) { return factor / (2 * std::sqrt(t)); });
    };
    EXPECT_EQ(verdict(1).verdict, Verdict::ok) << x;
    EXPECT_TRUE(is_refuted(verdict(1.01))) << x;
  }
}

TEST(Steps, AreNotConfusedWithAPoleBesideThePoint) {
  for (const double distance : {1.3e-11, 3e-12, 8e-11}) {
    const auto verdict = [&](double factor) {
      return without_f64(
          1 - distance, DType::f64, [](double x) { return 1 / (1 - x); },
          [=](double x) { return factor / ((1 - x) * (1 - x)); });
    };
    EXPECT_EQ(verdict(1).verdict, Verdict::ok) << distance;
    EXPECT_TRUE(is_refuted(verdict(2))) << distance;
  }
}

TEST(Steps, ThatPassAPoleRefuteNothing) {
  for (int k = 0; k < 44; ++k) {
    const double distance = 1e-15 * std::pow(1.37, k);
    EXPECT_TRUE(is_cleared(without_f64(
        1 - distance, DType::f64, [](double x) { return 1 / (1 - x); },
        [](double x) { return 1 / ((1 - x) * (1 - x)); })))
        << distance;
  }
}

TEST(Steps, AreMoreThanOneJump) {
  const auto threshold = [](double x) { return x > 1 ? x : 0; };
  for (const double x : {1.5, 2.5, 4.0, 9.0}) {
    EXPECT_TRUE(
        is_refuted(without_f64(x, DType::f16, threshold, [](double t) { return t > 1 ? 2 : 0; })));
  }
}

TEST(Steps, ThatLookLikeRoundingAreTheFunctionsOwnUnlessTheyLieWhereTheInputRounds) {
  const auto zero = [](double) { return 0; };
  EXPECT_TRUE(is_cleared(
      without_f64(3, DType::f64, [](double x) { return std::floor(std::expm1(x)); }, zero)));
  EXPECT_TRUE(is_refuted(
      without_f64(3, DType::f64, [](double x) { return round_to(DType::bf16, x); }, zero)));
}

TEST(Steps, AreTheFunctionsOwnIfTheyMatchThoseOfADtypeAtOneMagnitudeOnly) {
  const auto zero = [](double) { return 0; };
  const auto whole = [](double x) { return std::hypot(40, std::round(x)); };
  const auto half = [](double x) { return std::hypot(40, round_to(DType::f16, x)); };
  for (const double x : {760.4, 1300.2, 1800.7}) {
    EXPECT_TRUE(is_cleared(without_f64(x, DType::f64, whole, zero))) << x;
    EXPECT_TRUE(is_refuted(without_f64(x, DType::f64, half, zero))) << x;
  }
}

TEST(Steps, ThatAreFinerThanTheFloatsShowInWholeValues) {
  const auto zero = [](double) { return 0; };
  const auto smooth = [](double x) { return 90 + 30 * std::sin(x); };
  const auto whole = [&](double x) { return std::floor(smooth(x)); };
  EXPECT_TRUE(is_cleared(without_f64(0.3, DType::bf16, whole, zero), "steps"));
  EXPECT_TRUE(is_refuted(without_f64(0.3, DType::bf16, smooth, zero)));
}

TEST(TheLineTest, RefutesARuleThatIsWrongOnAShortStretch) {
  const auto value = [](double x) { return x / 2 - 0.75; };
  const auto dead_zone = [](double x) { return std::abs(x) < 0.1 ? 0 : 0.5; };
  EXPECT_TRUE(is_refuted(without_f64(0.03, DType::bf16, value, dead_zone)));
  const auto flat_zone = [&](double x) { return value(x - std::clamp(x, -0.1, 0.1)); };
  EXPECT_TRUE(is_cleared(without_f64(0.03, DType::bf16, flat_zone, dead_zone)));
}

TEST(TheLineTest, LeavesOpenWhatRepeatsFasterThanItsSamples) {
  EXPECT_TRUE(is_cleared(disguised("f32-inside", call_of("tan", {scalar(-240123904)}))));
  EXPECT_TRUE(is_cleared(disguised("bf16-only", call_of("sinc", {scalar(840)}))));
  for (const double x : {-130.9, 46.84, -111.4, 324.5}) {
    EXPECT_TRUE(is_cleared(disguised("f16-only", call_of("tan", {scalar(x)})))) << x;
  }
  const Spoiling doubled{.modes = every_mode, .factor = 2};
  EXPECT_TRUE(is_refuted(disguised("f16-only", call_of("tan", {scalar(6.9)}), 1, doubled)));
}

TEST(TheLineTest, RefutesNoSteepClaimWhereTheFloatsMaySkipWholePeriods) {
  const auto phase = [](double x) { return round_to(DType::bf16, 40 * x); };
  EXPECT_TRUE(is_cleared(without_f64(
      -1933312, DType::bf16, [&](double x) { return std::sin(phase(x)); },
      [&](double x) { return 40 * std::cos(phase(x)); })));
  EXPECT_TRUE(is_refuted(
      without_f64(-1933312, DType::bf16, [](double x) { return x; }, [](double) { return 3; })));
}

TEST(Screening, MovesTheInputsNearZeroToo) {
  const auto verdict = [](double dead_zone) {
    Formula sum([](const Numbers& x, bool) { return std::reduce(x.begin(), x.end()); },
                [=](Numbers x, bool) {
                  for (double& slope : x) slope = std::abs(slope) < dead_zone ? 0 : 1;
                  return x;
                });
    sum.refuses_f64 = true;
    return diagnose(sum, call_at({2, 0.02, -1.5, -0.7}, DType::f16), {.screens = true});
  };
  EXPECT_EQ(verdict(0).verdict, Verdict::ok);
  EXPECT_TRUE(is_refuted(verdict(0.1)));
}

TEST(TheLineTest, RefutesARuleThatIsWrongInARegionWithoutF64) {
  const auto relu = [](double x) { return std::max(x, 0.0); };
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    EXPECT_EQ(without_f64(7, dtype, relu, [](double x) { return x > 0; }).verdict, Verdict::ok);
    EXPECT_TRUE(is_refuted(without_f64(7, dtype, relu, [](double x) { return x > 0 && x < 6; })));
  }
}

// This is the identity, whose steps each have a kink at 0.
TEST(TheLineTest, RefutesARuleThatIsWrongAtOnePointHoweverItRounds) {
  const Case c = program_on({scalar(0)}, {{{"y"}, "copysign", {"x0", "x0"}}});
  EXPECT_TRUE(is_refuted(disguised("f64", c)));
  EXPECT_TRUE(is_refuted(disguised("f32-hidden", c)));
}

TEST(TheLineTest, TakesNoFeatureBetweenTwoFloatsForAWrongPoint) {
  const auto ramp = [](double x) { return std::clamp(x - 1e16, -0.5, 0.5); };
  EXPECT_TRUE(is_cleared(without_f64(1e16, DType::f64, ramp, [](double x) { return x == 1e16; })));
  const auto flat = [](double) { return 0; };
  EXPECT_TRUE(is_refuted(without_f64(1e4, DType::f64, flat, [](double x) { return x == 1e4; })));
}

TEST(TheSweepOfSteps, OwesNoFiniteSlopeWhereTheValuesAreJagged) {
  for (int k = 0; k < 40; ++k) {
    const Case c = call_of("remainder", {vector_of({-3214.0 - 2 * k, 1}), vector_of({0.0017, 2})});
    EXPECT_TRUE(is_cleared(disguised("f16-only", c))) << k;
  }
  const auto sawtooth = [](double y) { return std::fmod(7.3, y); };
  EXPECT_TRUE(is_refuted(without_f64(2, DType::f16, sawtooth, [](double) { return NAN; })));
}

TEST(TheSweepOfSteps, SeesAKinkHoweverSteepTheClaimIs) {
  const auto verdict = [](double left_slope) {
    Formula formula([=](const Numbers& x, bool) { return (x[0] < 0 ? left_slope : -10) * x[0]; },
                    [=](const Numbers& x, bool) {
                      return Numbers{x[0] == 0 ? 100 : (x[0] < 0 ? left_slope : -10), 0};
                    });
    formula.refuses_f64 = true;
    return diagnose(formula, call_at({0, 100}, DType::bf16));
  };
  EXPECT_EQ(verdict(1).verdict, Verdict::kink);
  EXPECT_TRUE(is_refuted(verdict(-10)));
}

TEST(Smoothness, OwesNoSlopeAlongATieAtWhichTheValueJumps) {
  Case c =
      program_on({Tensor{DType::f64, {2, 2}, {-3, -2, 2, -3}}}, {{{"u", "s", "v"}, "svd", {"x0"}}});
  for (c.probe_seed = 0; c.probe_seed < 12; ++c.probe_seed)
    EXPECT_EQ(diagnose(engine(), c).verdict, Verdict::kink) << c.probe_seed;
  const auto largest = [](const Numbers& x, bool) { return std::max(x[0], x[1]); };
  const auto to_each = [](const Numbers& x, bool) {
    return Numbers{x[0] >= x[1] ? 1.0 : 0.0, x[1] >= x[0] ? 1.0 : 0.0};
  };
  EXPECT_EQ(written(call_at({2, 2}, DType::f64), largest, to_each).verdict, Verdict::wrong_at_kink);
}

TEST(Smoothness, IsMeasuredAlongATie) {
  // The middle input has the slope 1 while it lies between the others, and otherwise 2.
  const auto verdict = [](double between, double claimed) {
    const auto slope = [](const Numbers& x, double inside) {
      return (x[1] - x[0]) * (x[2] - x[1]) >= 0 ? inside : 2;
    };
    Formula formula([=](const Numbers& x, bool) { return slope(x, between) * x[1]; },
                    [=](const Numbers& x, bool) { return Numbers{0, slope(x, claimed), 0}; });
    formula.refuses_f64 = true;
    return diagnose(formula, call_at({0, 0, 0}, DType::bf16));
  };
  EXPECT_TRUE(is_cleared(verdict(1, 1)));
  EXPECT_TRUE(is_refuted(verdict(2, 1)));
}

TEST(TheSweepOfSteps, BoundsTheTruncationWhereTheCurvatureJumps) {
  // The values are those of a cubic whose terms of size 1 have cancelled.
  const auto value = [](double x) { return x > 2 ? -(x - 2) * (x - 2) / 2 : 0; };
  const auto slope = [](double x) { return x > 2 ? (x - 2) * (x - 2) / 4 : 0; };
  EXPECT_TRUE(is_cleared(without_f64(2, DType::f64, value, slope)));
  EXPECT_TRUE(is_refuted(without_f64(2.1, DType::f64, value, slope)));
}

TEST(Decide, CountsABoundOnlyIfItCoversTheError) {
  const Measured mismatch{.truth = {1, 0.01}, .claim = 1.5, .allowance = 0.01};
  EXPECT_EQ(decide(mismatch).verdict, Verdict::wrong_gradient);
  for (const auto bound : {&Measured::between_calls, &Measured::kink, &Measured::conditioning,
                           &Measured::rule_noise, &Measured::lost_term, &Measured::range}) {
    Measured measured = mismatch;
    measured.*bound = 0.47;
    EXPECT_EQ(decide(measured).verdict, Verdict::wrong_gradient);
    measured.*bound = 0.49;
    EXPECT_FALSE(is_error(decide(measured).verdict));
    EXPECT_FALSE(decide(measured).excuse.empty());
    measured.claim = NAN;
    EXPECT_EQ(decide(measured).verdict, Verdict::nonfinite_gradient);
  }
}

TEST(Decide, ExcusesAnInfinityOnlyIfTheSlopeMayNotFit) {
  Measured measured{.truth = {4000, 10}, .claim = INFINITY, .largest_fitting = 4094};
  EXPECT_EQ(decide(measured).verdict, Verdict::nonfinite_gradient);
  measured.truth.radius = 100;
  EXPECT_EQ(decide(measured).verdict, Verdict::out_of_domain);
}

}  // namespace
}  // namespace jacfuzz::on_engine
