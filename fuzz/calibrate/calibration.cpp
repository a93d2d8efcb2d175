#include "calibrate/calibration.h"

#include <algorithm>

#include "blame/diagnose.h"
#include "case/edit.h"
#include "generate/catalogue_generator.h"
#include "jacfuzz/catalogue.h"
#include "oracle/decide/tolerances.h"
#include "oracle/probe/claim.h"
#include "oracle/properties/combine.h"
#include "target/engine/engine_target.h"

namespace jacfuzz {
namespace {

using Access = Disguise::Access;

constexpr auto disguises = std::to_array<Disguise>({
    {"f64", DType::f64, Access::open},
    {"f32", DType::f32, Access::open},
    {"f16", DType::f16, Access::open},
    {"bf16", DType::bf16, Access::open},
    {"f32-only", DType::f32, Access::refuses_f64},
    {"f16-only", DType::f16, Access::refuses_f64},
    {"bf16-only", DType::bf16, Access::refuses_f64},
    {"f32-reference", DType::f32, Access::beside_a_reference},
    {"f16-reference", DType::f16, Access::beside_a_reference},
    {"bf16-reference", DType::bf16, Access::beside_a_reference},
    {"f32-inside", DType::f32, Access::inside},
    {"bf16-inside", DType::bf16, Access::inside},
    {"f32-hidden", DType::f32, Access::hidden},
    {"bf16-hidden", DType::bf16, Access::hidden},
});

// Whether clamping the input changes its row of the Jacobian grossly.
bool clamping_matters(const Spoiling& spoiling, const Subject& subject, const Matrix& jacobian) {
  Matrix point = repeated(subject.point(), 1);
  double& x = point.data[spoiling.input];
  x = std::clamp(x, spoiling.low, spoiling.high);
  Answer there = subject.derivative_at(
      point, Mode::forward, unit_vectors(std::array{spoiling.input}, point.cols), {.wide = true});
  if (!usable(there) || !all_finite(there.results.data)) return false;
  for (int i = 0; i < jacobian.cols; ++i) there.results.data[i] -= jacobian(spoiling.input, i);
  return largest_magnitude(there.results.data) >= noise::gross * largest_magnitude(jacobian.data);
}

// Puts the mistake where the Jacobian is large. False if it would change nothing at this point.
bool plant(Mistake mistake, Spoiling& spoiling, const Subject& subject, const Matrix& jacobian,
           Random& random) {
  if (mistake <= Mistake::factor) {
    spoiling.factor =
        std::array{2.0, 0.0, -1.0, random.pick({0.5, 0.7, 1.3, 1.5})}.at(static_cast<int>(mistake));
    return true;
  }
  const double largest = largest_magnitude(jacobian.data);
  int entry = 0;
  do entry = random.below(jacobian.data.size());
  while (!(std::abs(jacobian.data[entry]) >= noise::gross * largest));
  spoiling.input = entry / jacobian.cols;
  const double x = subject.point()[spoiling.input];
  const auto beyond = [&](double edge) { (x < 0 ? spoiling.high : spoiling.low) = edge; };
  switch (mistake) {
    case Mistake::one_entry:
      spoiling.output = entry % jacobian.cols;
      spoiling.offset = -jacobian.data[entry];
      return true;
    case Mistake::mask:
      spoiling.factor = 0;
      spoiling.low = x - random.uniform(0.1, 0.5) * std::max(std::abs(x), 0.5);
      spoiling.high = x + random.uniform(0.1, 0.5) * std::max(std::abs(x), 0.5);
      return true;
    case Mistake::threshold:
      spoiling.factor = random.pick({0.0, 0.5, 2.0});
      beyond(random.uniform(0.5, 0.9) * x);
      return x != 0;
    case Mistake::clamp:
      spoiling.clamps = true;
      spoiling.high = random.uniform(0.3, 0.7) * std::abs(x);
      spoiling.low = -spoiling.high;
      return clamping_matters(spoiling, subject, jacobian);
    case Mistake::leak:
      spoiling.output = random.below(jacobian.cols);
      spoiling.offset = noise::gross * largest;
      beyond(0);
      return x != 0;
    default:
      spoiling.factor = 0;
      return true;
  }
}

class Calibrator {
 public:
  Calibrator(const Disguise& disguise, const CalibrationOptions& options)
      : disguise_(disguise), options_(options) {}

  Calibration run() && {
    for (number_ = options_.first; number_ < options_.first + options_.cases; ++number_) {
      Random random(Random(options_.seed).bits() + Random(number_).bits());
      while (!attempt(random)) continue;
      ++tally_.cases;
    }
    return std::move(tally_);
  }

 private:
  // False if the draw does not suit.
  bool attempt(Random& random) {
    Case c = widened(generator_->draw(random));
    c.batched_directions = false;
    if (!c.vmap.empty() || c.point().empty()) return false;
    const std::vector<Input> unrounded = c.inputs;
    for (Input& input : c.inputs) {
      if (!is_float(input.tensor.dtype)) continue;
      input.tensor.dtype = disguise_.dtype;
      round_to(disguise_.dtype, input.tensor.data);
    }
    if (!is_ordinary(unrounded) || !generator_->admits(c)) return false;
    const std::unique_ptr<Function> function = engine_->bind(c);
    if (function->exact() == nullptr || function->values().status != Status::ok) return false;
    const Subject subject(*function, c);
    if (subject.dtype() != disguise_.dtype || subject.outputs() == 0) return false;

    const Verdict truth = diagnose_whole(*engine_, c, {.screens = true}).verdict;
    DisguisedEngine box(*engine_, disguise_, c, unrounded);
    box.offers_forward = random.chance(0.5);
    DiagnoseOptions options{.screens = number_ % 2 == 1};
    if (options.screens) options.effort.longest_side = longest_side_in_a_search;
    if (number_ % 16 != 1) options.effort.rounding = RoundingSearch::on_suspicion;
    const bool smooth = truth == Verdict::ok || truth == Verdict::precision_loss;
    judge_sound(box, c, options, smooth);
    if (truth == Verdict::ok) judge_spoiled(box, subject, options, random);
    return true;
  }

  static bool is_ordinary(const std::vector<Input>& inputs) {
    return std::ranges::all_of(inputs, [](const Input& input) {
      return std::ranges::all_of(input.tensor.data, [](double x) { return noise::is_ordinary(x); });
    });
  }

  bool value_is_ruined(const Case& c) const {
    const std::unique_ptr<Function> function = engine_->bind(c);
    const Subject subject(*function, c);
    const Answer wide = subject.values_at(repeated(subject.point(), 1), true);
    const double slack = noise::resolution(disguise_.dtype) * largest_magnitude(wide.results.data);
    return !std::ranges::equal(subject.value(), wide.results.data,
                               [slack](double a, double b) { return std::abs(a - b) <= slack; });
  }

  void judge_sound(DisguisedEngine& box, const Case& c, const DiagnoseOptions& options,
                   bool smooth) {
    const Judgement judgement = diagnose(box, box.outer, options);
    if (!judgement.excuse.empty()) ++tally_.excuses[std::string(judgement.excuse)];
    // Sound steps can compose into a wrong derivative, and then the error is true. So is a NaN that
    // the engine would excuse as no single op's fault.
    const auto engine_errs = [&] {
      const Judgement own = judge(*engine_, c);
      return is_error(own.verdict) ||
             (own.verdict == Verdict::precision_loss && own.excuse == "range");
    };
    if (is_error(judgement.verdict) && !engine_errs()) {
      const bool ruined = value_is_ruined(c);
      ++(ruined ? tally_.errors_on_ruined_values : tally_.false_errors);
      tell(ruined ? "error on a ruined value" : "false error", c, judgement);
    }
    if (!smooth) return;
    ++tally_.smooth;
    tally_.ok += judgement.verdict == Verdict::ok ? 1 : 0;
    if (judgement.verdict == Verdict::ok || judgement.verdict == Verdict::precision_loss) {
      ++tally_.decided;
    } else {
      tell("undecided", c, judgement);
    }
  }

  void judge_spoiled(DisguisedEngine& box, const Subject& subject, const DiagnoseOptions& options,
                     Random& random) {
    constexpr int most_entries = 10000;
    if (subject.inputs() * subject.outputs() > most_entries) return;
    const Matrix jacobian =
        claim(subject, Mode::forward, whole_block(subject), {.wide = true}).results;
    Spoiling& spoiling = box.spoiling;
    spoiling.modes = box.offers_forward
                         ? random.pick({Modes{.reverse = true}, Modes{.forward = true}, every_mode})
                         : Modes{.reverse = true};
    spoiling.low_precision_only =
        disguise_.access == Access::open && subject.is_low_precision() && random.chance(0.3);
    const bool in_f64 = disguise_.access == Access::open && !spoiling.low_precision_only;
    const double largest = largest_magnitude(jacobian.data);
    if (largest * box.slope_factor() <=
        noise::negligible_slope(in_f64 ? DType::f64 : disguise_.dtype))
      return;

    const int kind = random.below(spoiling_names.size());
    if (!plant(static_cast<Mistake>(kind), spoiling, subject, jacobian, random)) return;
    box.outer.order = 1;
    const Judgement judgement = diagnose(box, box.outer, options);
    Calibration::Spoiled& count = tally_.spoiled[kind];
    ++count.cases;
    count.caught += is_error(judgement) ? 1 : 0;
    count.passed += judgement.verdict == Verdict::ok ? 1 : 0;
    if (!is_error(judgement)) {
      tell(std::string(spoiling_names[kind]) +
               (judgement.verdict == Verdict::ok ? " passes" : " escapes"),
           subject.source(), judgement);
    }
  }

  void tell(std::string_view what, const Case& c, const Judgement& judgement) const {
    if (options_.on_miss) options_.on_miss(number_, what, c, judgement);
  }

  const Disguise& disguise_;
  const CalibrationOptions& options_;
  std::unique_ptr<Target> engine_ = make_engine_target(builtin_catalogue());
  std::unique_ptr<Generator> generator_ =
      make_catalogue_generator(builtin_catalogue(), {.max_order = 2});
  std::int64_t number_ = 0;
  Calibration tally_;
};

}  // namespace

std::span<const Disguise> all_disguises() { return disguises; }

std::int64_t Calibration::gross_passes() const {
  std::int64_t passes = 0;
  for (int kind = 0; kind < gross_spoilings; ++kind) passes += spoiled[kind].passed;
  return passes;
}

Calibration calibrate(const Disguise& disguise, const CalibrationOptions& options) {
  return Calibrator(disguise, options).run();
}

double share_to_decide(const Disguise& disguise) {
  return noise::is_half(disguise.dtype) ? 0.7 : 0.95;
}

}  // namespace jacfuzz
