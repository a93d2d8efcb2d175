#include "calibrate/disguise.h"

#include <algorithm>
#include <cmath>

#include "case/edit.h"

namespace jacfuzz {
namespace {

using Access = Disguise::Access;

double input_factor(const Disguise& disguise) {
  return disguise.access == Access::hidden ? 1.1 : 1;
}
double output_factor(const Disguise& disguise) {
  return disguise.access == Access::hidden ? 0.9 : 1;
}
bool takes_f64(const Disguise& disguise) { return disguise.access >= Access::inside; }

void multiply(std::span<double> values, double factor) {
  for (double& x : values) x *= factor;
}

}  // namespace

class DisguisedEngine::Call final : public Function {
 public:
  Call(const DisguisedEngine& owner, const Case& outer)
      : owner_(owner),
        disguise_(owner.disguise_),
        case_(on_the_engine(outer)),
        inner_(owner.engine_.bind(case_)),
        values_(inner_->values()) {
    for (Tensor& tensor : values_.tensors) {
      if (!is_float(tensor.dtype) || !takes_f64(disguise_)) continue;
      tensor.dtype = DType::f64;
      multiply(tensor.data, output_factor(disguise_));
    }
  }

  const Values& values() override { return values_; }

  Answer evaluate(const Query& outer) override {
    if (outer.wide && disguise_.access != Access::open && !takes_f64(disguise_))
      return {Status::raised, "no f64"};
    if (!owner_.offers_forward && std::ranges::count(outer.levels, Mode::forward, &Level::mode) > 0)
      return {Status::unsupported, "no jvp"};
    Query query = outer;
    query.wide = (outer.wide || outer.noise != nullptr) && !takes_f64(disguise_);
    Matrix points = *outer.points;
    multiply(points.data, input_factor(disguise_));
    query.points = &points;
    const Spoiling& spoiling = owner_.spoiling;
    const bool spoiled = query.levels.size() == 1 && spoiling.modes[query.levels[0].mode] &&
                         !(spoiling.low_precision_only && query.wide);
    Answer answer = spoiled ? spoil(query) : inner_->evaluate(query);
    if (outer.noise != nullptr) {
      query.levels = query.levels.first(query.levels.size() - 1);
      answer.primal = inner_->evaluate(query).results.data;
    }
    multiply(answer.results.data,
             output_factor(disguise_) * std::pow(input_factor(disguise_), query.levels.size()));
    return answer;
  }

 private:
  Case on_the_engine(const Case& outer) const {
    Case c = owner_.inner_;
    for (std::size_t k = 0; k < c.inputs.size(); ++k) {
      Tensor& tensor = c.inputs[k].tensor;
      if (!is_float(tensor.dtype)) continue;
      tensor.data = outer.inputs[k].tensor.data;
      multiply(tensor.data, input_factor(disguise_));
      round_to(tensor.dtype, tensor.data);
    }
    return c;
  }

  Answer spoil(Query query) {
    const Spoiling& spoiling = owner_.spoiling;
    const int input = spoiling.input;
    if (input < 0) {
      Answer answer = inner_->evaluate(query);
      multiply(answer.results.data, spoiling.factor);
      return answer;
    }
    const bool forward = query.levels[0].mode == Mode::forward;
    Matrix points = *query.points;
    const auto of_row = [](Matrix& matrix, int row) { return matrix.row(row % matrix.rows); };
    const auto holds = [&](int row) {
      const double x = of_row(points, row)[input];
      return x >= spoiling.low && x <= spoiling.high;
    };
    for (int row = 0; spoiling.clamps && row < points.rows; ++row)
      points(row, input) = std::clamp(points(row, input), spoiling.low, spoiling.high);
    Matrix given = *query.levels[0].directions;
    Matrix directions(0, given.cols);
    for (int row = 0; row < query.count(); ++row) {
      directions.add_row(of_row(given, row));
      if (forward && holds(row)) directions(row, input) *= spoiling.factor;
    }
    const std::array levels{Level{query.levels[0].mode, &directions}};
    query.levels = levels;
    query.points = &points;
    Answer answer = inner_->evaluate(query);
    for (int row = 0; answer.status == Status::ok && row < answer.results.rows; ++row) {
      if (!forward && holds(row)) answer.results(row, input) *= spoiling.factor;
      if (spoiling.output < 0 || !holds(row)) continue;
      answer.results(row, forward ? spoiling.output : input) +=
          spoiling.offset * directions(row, forward ? input : spoiling.output);
    }
    return answer;
  }

  const DisguisedEngine& owner_;
  const Disguise& disguise_;
  Case case_;
  std::unique_ptr<Function> inner_;
  Values values_;
};

DisguisedEngine::DisguisedEngine(Target& engine, const Disguise& disguise, const Case& inner,
                                 const std::vector<Input>& unrounded)
    : outer(inner), engine_(engine), disguise_(disguise), inner_(inner) {
  if (takes_f64(disguise)) outer.inputs = unrounded;
  if (disguise.access == Access::beside_a_reference) {
    widened_ = widened(inner);
    reference_ = std::make_unique<DisguisedEngine>(engine, Disguise{"", DType::f64, Access::open},
                                                   widened_, unrounded);
  }
  outer.outputs.clear();
  outer.program = {{.out = {"out"}, .op = std::string(call_op)}};
  for (Input& input : outer.inputs) {
    outer.program[0].args.push_back(input.name);
    if (is_float(input.tensor.dtype)) multiply(input.tensor.data, 1 / input_factor(disguise));
  }
}

double DisguisedEngine::slope_factor() const {
  return input_factor(disguise_) * output_factor(disguise_);
}

std::unique_ptr<Function> DisguisedEngine::bind(const Case& c) {
  return std::make_unique<Call>(*this, c);
}

}  // namespace jacfuzz
