// Sound functions whose derivatives differ from a plain difference quotient, and faulty neighbours.
#include <gtest/gtest.h>

#include <cmath>

#include "calibrate/calibration.h"
#include "formula.h"

namespace jacfuzz::on_engine {
namespace {

// The engine's ops as a black box, in a setting of scripts/bench-oracle.
Judgement disguised(std::string_view setting, Case c, int order = 1) {
  const Disguise& disguise = *std::ranges::find(all_disguises(), setting, &Disguise::name);
  const std::vector<Input> inputs = c.inputs;
  c.order = order;
  for (Input& input : c.inputs) {
    input.tensor.dtype = disguise.dtype;
    round_to(disguise.dtype, input.tensor.data);
  }
  DisguisedEngine box(engine(), disguise, c, inputs);
  return diagnose(box, box.outer);
}

Judgement written(const Case& c, const Formula::Value& value, const Formula::Gradient& gradient) {
  Formula formula(value, gradient);
  return diagnose(formula, c);
}

double rounded(double x, bool wide) { return wide ? x : static_cast<float>(x); }
double sine(const Numbers& x, bool /*wide*/) { return std::sin(x[0]); }

std::string outcome(const Judgement& judgement) {
  return std::string(name(judgement.verdict)) + " " + std::string(judgement.excuse);
}

TEST(Probe, Old) {
  int calls = 0;
  const std::vector<Judgement> all{
  written(call_at({1}), [&](const Numbers& x, bool) { return x[0] == 1 && ++calls % 12 == 0 ? 13 : x[0]; }, [](const Numbers&, bool) { return Numbers{2}; }),
  disguised("f16-only", call_of("masked_softmax", {vector_of({0.986328125}), vector_of({1, 1})})),
  written(call_at({1e-280, 1e274}), [](const Numbers& x, bool) { return 1 / (x[0] + 1e-170); },
           [](const Numbers& x, bool) { return Numbers{-std::pow(x[0] + 1e-170, -2), 0}; }),
  disguised("bf16-only", program_on({vector_of({-1.234375, -1.25, -1.3046875}), scalar(-0.2255859375)},
                            {{{"q"}, "floor_divide", {"x0", "x1"}}, {{"y"}, "log", {"q"}}}), 2),
  disguised("f64", call_of("sort", {vector_of({0.5, 0.5, 0.5})})),
  disguised("f32-inside", call_of("elu", {vector_of({0, 0})}), 2),
  disguised("bf16-hidden", call_of("logsumexp", {vector_of({3, -3, -3})}, {{"axis", 0}, {"keepdims", true}}), 2),
  written(call_at({1}, DType::f32), [](const Numbers& x, bool wide) { return 1 + std::sqrt(rounded(1 + 1e-8, wide) - x[0]); },
     [](const Numbers& x, bool wide) { return Numbers{-0.5 / std::sqrt(rounded(1 + 1e-8, wide) - x[0])}; }),
  written(call_at({0.7}), sine, [](const Numbers& x, bool) { const double large = 1e15 * x[0]; return Numbers{std::cos(x[0]) + (std::exp(std::log(large)) - large)}; }),
  written(call_at({0.9}, DType::f32), sine, [](const Numbers& x, bool wide) { return Numbers{rounded(std::cos(x[0]) + 1e7, wide) - 1e7}; }),
  disguised("bf16-inside", call_of("atan", {vector_of({-3303.4421404417253, -3510.2462514262215})})),
  written(call_at({1, 1000}, DType::f32), [](const Numbers& x, bool wide) { return wide ? x[0] : 2 * x[0]; }, [](const Numbers&, bool wide) { return Numbers{wide ? 1.0 : 2.0, 0}; }),
  written(call_at({1}, DType::f32), [](const Numbers& x, bool) { return 1e20 / (1e20 * x[0]); }, [](const Numbers& x, bool wide) { return Numbers{-1e40 / rounded(std::pow(1e20 * x[0], 2), wide)}; }),
  disguised("f32-inside", call_of("sqrt", {scalar(5.97595497218388e-13)})),
  disguised("f32-inside", call_of("tan", {scalar(-240123904)})),
  written(call_at({0.3}), [](const Numbers& x, bool) { return x[0] + 1e18 - 1e18; }, [](const Numbers&, bool) { return Numbers{1}; }),
  disguised("bf16-inside", call_of("max", {vector_of({0.4826639714988327, 0.4053586029346402})})),
  disguised("f32-hidden", program_on({scalar(0)}, {{{"y"}, "copysign", {"x0", "x0"}}})),
  disguised("bf16", call_of("ceil", {scalar(-3568)})),
  [] { Case c = program_on({scalar(0.002, DType::f16), scalar(0.001, DType::f16)}, {{{"l"}, "log", {"x0"}}, {{"y"}, "multiply", {"l", "x1"}}}); c.wrt = {"x0"}; c.order = 2; return diagnose_whole(engine(), c); }(),
  };
  int k = 0;
  for (const Judgement& j : all) std::cout << k++ << " " << outcome(j) << "\n";
}

}  // namespace
}  // namespace jacfuzz::on_engine
