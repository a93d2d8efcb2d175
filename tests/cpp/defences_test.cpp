// For each defence, a sound function that would be accused without it.
#include "oracle/defences/defences.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "calibrate/calibration.h"
#include "formula.h"

namespace jacfuzz::on_engine {
namespace {

using Defendant = std::function<Judgement(JudgeOptions)>;

// The engine's ops as a black box, in a setting of scripts/bench-oracle.
Defendant disguised(std::string_view setting, const Case& c, int order = 1) {
  return [setting, c, order](const JudgeOptions& options) {
    const Disguise& disguise = *std::ranges::find(all_disguises(), setting, &Disguise::name);
    Case inner = c;
    inner.order = order;
    for (Input& input : inner.inputs) {
      input.tensor.dtype = disguise.dtype;
      round_to(disguise.dtype, input.tensor.data);
    }
    DisguisedEngine box(engine(), disguise, inner, c.inputs);
    return judge(box, box.outer, options);
  };
}

Defendant written(const Case& c, const Formula::Value& value, const Formula::Gradient& gradient) {
  return [=](const JudgeOptions& options) {
    Formula formula(value, gradient);
    return judge(formula, c, options);
  };
}

double rounded(double x, bool wide) { return wide ? x : round_to(DType::f32, x); }
double sine(const Numbers& x, bool /*wide*/) { return std::sin(x[0]); }

// The gradient is that of the mean. One repeated call does not show the rare draw.
Judgement rarely_random(JudgeOptions options) {
  int calls = 0;
  Formula formula(
      [&](const Numbers& x, bool) { return x[0] == 1 && ++calls % 12 == 0 ? 13 : x[0]; },
      [](const Numbers&, bool) { return Numbers{2}; });
  options.thorough = false;
  return judge(formula, call_at({1}), options);
}

// The second derivative is -250, and 1 / x^2 does not fit f16.
Judgement overflowing_seed(const JudgeOptions& options) {
  Case c = program_on({scalar(0.002, DType::f16), scalar(0.001, DType::f16)},
                      {{{"l"}, "log", {"x0"}}, {{"y"}, "multiply", {"l", "x1"}}});
  c.wrt = {"x0"};
  c.order = 2;
  return judge_whole(engine(), c, options);
}

// A hinge whose margin is lost in f16, at 0. Beyond the kink the slope is 0.
Defendant hinge_with(double narrow_slope) {
  return written(
      call_at({0}, DType::f16),
      [](const Numbers& x, bool wide) { return std::max(x[0] + (wide ? 1e-6 : 0), 0.0); },
      [=](const Numbers& x, bool wide) {
        if (!wide && x[0] == 0) return Numbers{narrow_slope};
        return Numbers{x[0] + 1e-6 > 0 ? 1.0 : 0.0};
      });
}

const std::map<std::string_view, Defendant>& defendants() {
  static const std::map<std::string_view, Defendant> all{
      {"unrepeatable", rarely_random},
      {"unresolved_slope",
       disguised("f16-only",
                 call_of("masked_softmax", {vector_of({0.986328125}), vector_of({1, 1})}))},
      {"unseen_overflow",
       written(
           call_at({1e-280, 1e274}), [](const Numbers& x, bool) { return 1 / (x[0] + 1e-170); },
           [](const Numbers& x, bool) { return Numbers{-std::pow(x[0] + 1e-170, -2), 0}; })},
      {"singular_entry",
       disguised("bf16-only",
                 program_on({vector_of({-1.234375, -1.25, -1.3046875}), scalar(-0.2255859375)},
                            {{{"q"}, "floor_divide", {"x0", "x1"}}, {{"y"}, "log", {"q"}}}),
                 2)},
      {"mixed_directions", disguised("f64", call_of("sort", {vector_of({0.5, 0.5, 0.5})}))},
      {"diverging_gradients", disguised("f32-inside", call_of("elu", {vector_of({0, 0})}), 2)},
      {"no_first_derivative",
       disguised("bf16-hidden",
                 call_of("logsumexp", {vector_of({3, -3, -3})}, {{"axis", 0}, {"keepdims", true}}),
                 2)},
      {"edge_of_domain", written(
                             call_at({1}, DType::f32),
                             [](const Numbers& x, bool wide) {
                               return 1 + std::sqrt(rounded(1 + 1e-8, wide) - x[0]);
                             },
                             [](const Numbers& x, bool wide) {
                               return Numbers{-0.5 / std::sqrt(rounded(1 + 1e-8, wide) - x[0])};
                             })},
      {"overflow_in_rule", overflowing_seed},
      {"scatter", written(call_at({0.7}), sine,
                          [](const Numbers& x, bool) {
                            const double large = 1e15 * x[0];
                            return Numbers{std::cos(x[0]) + (std::exp(std::log(large)) - large)};
                          })},
      {"across_a_kink", hinge_with(0)},
      {"noisy_rule", written(call_at({0.9}, DType::f32), sine,
                             [](const Numbers& x, bool wide) {
                               return Numbers{rounded(std::cos(x[0]) + 1e7, wide) - 1e7};
                             })},
      {"rule_rounds_inside",
       disguised("bf16-inside",
                 call_of("atan", {vector_of({-3303.4421404417253, -3510.2462514262215})}))},
      {"dtype_dependent_value",
       written(
           call_at({1, 1000}, DType::f32),
           [](const Numbers& x, bool wide) { return wide ? x[0] : 2 * x[0]; },
           [](const Numbers&, bool wide) { return Numbers{wide ? 1.0 : 2.0, 0}; })},
      {"zero_from_range",
       written(
           call_at({1}, DType::f32), [](const Numbers& x, bool) { return 1e20 / (1e20 * x[0]); },
           [](const Numbers& x, bool wide) {
             return Numbers{-1e40 / rounded(std::pow(1e20 * x[0], 2), wide)};
           })},
      {"long_steps", disguised("f32-inside", call_of("sqrt", {scalar(5.97595497218388e-13)}))},
      {"sawtooth", disguised("f32-inside", call_of("tan", {scalar(-240123904)}))},
      {"absorbed_steps",
       written(
           call_at({0.3}), [](const Numbers& x, bool) { return x[0] + 1e18 - 1e18; },
           [](const Numbers&, bool) { return Numbers{1}; })},
      {"narrow_feature",
       disguised("bf16-inside",
                 call_of("max", {vector_of({0.4826639714988327, 0.4053586029346402})}))},
      {"meant_stairs",
       disguised("f32-hidden", program_on({scalar(0)}, {{{"y"}, "copysign", {"x0", "x0"}}}))},
      {"large_terms", disguised("bf16", call_of("ceil", {scalar(-3568)}))},
  };
  return all;
}

class EachDefence : public testing::TestWithParam<std::string_view> {};

TEST_P(EachDefence, AloneAcquitsASoundFunction) {
  ASSERT_TRUE(defendants().contains(GetParam()));
  const Defendant& defendant = defendants().at(GetParam());
  const Judgement defended = defendant({});
  EXPECT_FALSE(is_error(defended.verdict)) << name(defended.verdict);
  EXPECT_EQ(defended.defence, GetParam()) << name(defended.verdict);
  const Judgement undefended = defendant({.without_defence = GetParam()});
  EXPECT_TRUE(is_error(undefended.verdict))
      << name(undefended.verdict) << " " << undefended.defence;
}

TEST(AKinkWithinOneRounding, ExcusesOnlyItsOwnSlopes) {
  EXPECT_EQ(hinge_with(0.5)({}).verdict, Verdict::precision_loss);
  EXPECT_EQ(hinge_with(-1)({}).verdict, Verdict::wrong_gradient);
  EXPECT_EQ(hinge_with(2)({}).verdict, Verdict::wrong_gradient);
}

// |x| just below 0, whose f16 rule takes the sign of x + 1 - 1.
Verdict verdict_beside_an_offset(bool value_has_the_offset) {
  const auto shifted = [](double x, bool wide) {
    return wide ? x : round_to(DType::f16, x + 1) - 1;
  };
  const auto value = [=](const Numbers& x, bool wide) {
    return std::abs(shifted(x[0], wide || !value_has_the_offset));
  };
  const auto gradient = [=](const Numbers& x, bool wide) {
    return Numbers{shifted(x[0], wide) < 0 ? -1.0 : 1.0};
  };
  return written(call_at({-2e-4}, DType::f16), value, gradient)({}).verdict;
}

TEST(AKinkWithinOneRounding, MayBeThatOfAnOffsetWhichTheValueShowsToo) {
  EXPECT_EQ(verdict_beside_an_offset(true), Verdict::precision_loss);
  EXPECT_EQ(verdict_beside_an_offset(false), Verdict::wrong_gradient);
}

std::vector<std::string_view> defence_names() {
  std::vector<std::string_view> names;
  for (const Defence& defence : all_defences()) names.push_back(defence.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, EachDefence, testing::ValuesIn(defence_names()),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace jacfuzz::on_engine
