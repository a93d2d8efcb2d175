#include "generate/weights.h"

#include <algorithm>
#include <cmath>

#include "generate/extension.h"

namespace jacfuzz {
namespace {

bool is_weight(const Input& input) { return input.role.weight; }

// A weight that is positive may have to be. One that starts tiny, as a LayerScale does, grows in
// training, and the weights behind it are then far cheaper to resolve.
void move_a_little(std::vector<double>& data, Random& random) {
  double squares = 0;
  for (const double x : data) squares += std::isfinite(x) ? x * x : 0;
  const double size = squares > 0 ? std::sqrt(squares / static_cast<double>(data.size())) : 0.4;
  const double growth = size < 1e-3 ? 0.1 / size : 1;
  const bool positive = std::ranges::all_of(data, [](double x) { return x > 0; });
  for (double& x : data) {
    const double step = random.uniform(-0.7, 0.7);
    x = growth * (positive ? x * (1 + step) : x + size * step);
  }
}

// Gradients that are large enough for a training step to clip them. A power of two stays exact.
Case enlarged(Case c) {
  for (Input& input : c.inputs) {
    for (double& x : input.tensor.data) x *= is_weight(input) ? 4 : 1;
  }
  return c;
}

class WithWeights final : public Extension {
 public:
  WithWeights(std::unique_ptr<Generator> calls, Weights weights)
      : Extension(std::move(calls)), weights_(std::move(weights)) {}

  // A case without weights leaves the module its own.
  bool admits(const Case& c) const override {
    const auto fits = [&](const Input& own) {
      const Input* input = c.find_input(own.name);
      return input != nullptr && input->role == own.role &&
             input->tensor.shape == own.tensor.shape && !c.mapped_axis(own.name) &&
             input->tensor.dtype == dtype_for(own, c, turn_of(c));
    };
    const auto count = std::ranges::count_if(c.inputs, is_weight);
    return (count == 0 ||
            (count == std::ssize(weights_.own) && std::ranges::all_of(weights_.own, fits))) &&
           calls_->admits(stripped(c));
  }

  std::optional<Case> with_own_weights(const Case& c) const override {
    return like(c, stripped(c), nullptr);
  }

 private:
  static constexpr double own_share = 0.25;
  static constexpr double enlarged_share = 0.25;

  Case stripped(Case c) const override {
    for (const Input& own : weights_.own) {
      std::erase(c.wrt, own.name);
      for (Step& step : c.program) std::erase(step.args, own.name);
    }
    std::erase_if(c.inputs, is_weight);
    return c;
  }

  DType dtype_for(const Input& own, const Case& call, std::size_t turn) const {
    if (weights_.dtypes.empty()) return own.tensor.dtype;
    std::optional<DType> widest;
    for (const Input& input : call.inputs) {
      const DType dtype = input.tensor.dtype;
      if (is_float(dtype) && !is_weight(input) &&
          (!widest || limits(dtype).epsilon < limits(*widest).epsilon))
        widest = dtype;
    }
    const DType dtype = widest.value_or(weights_.dtypes[turn % weights_.dtypes.size()]);
    return own.role.complex && dtype != DType::f64 ? DType::f32 : dtype;
  }

  // The turn whose dtype the weights already have, for a case without float arguments.
  std::size_t turn_of(const Case& c) const {
    const auto weight = std::ranges::find_if(c.inputs, is_weight);
    if (weight == c.inputs.end()) return 0;
    return std::ranges::find(weights_.dtypes, weight->tensor.dtype) - weights_.dtypes.begin();
  }

  // Under vmap the weights are constants, as they must be for TensorFlow's variables.
  Case added(Case call, std::size_t dtype_turn, Random* moves) const {
    const bool varies = call.vmap.empty() || call.wrt.empty();
    for (Input weight : weights_.own) {
      if (moves != nullptr) move_a_little(weight.tensor.data, *moves);
      round_to(weight.tensor.dtype = dtype_for(weight, call, dtype_turn), weight.tensor.data);
      call.program[0].args.push_back(weight.name);
      if (varies) call.wrt.push_back(weight.name);
      call.inputs.push_back(std::move(weight));
    }
    return call;
  }

  // Training freezes some weights, and has no use for the gradient of its data.
  Case extended(Case call, const Theme& theme, Random& random) const override {
    if (call.cut && random.chance(enlarged_share))
      return enlarged(added(std::move(call), theme.dtype_turn, &random));
    if (theme.flavour || call.cut)
      return added(std::move(call), theme.dtype_turn, theme.own_weights ? nullptr : &random);
    if (call.vmap.empty() && random.chance(0.1)) call.wrt.clear();
    Case c = added(std::move(call), random.below(dtype_count()),
                   random.chance(own_share) ? nullptr : &random);
    for (bool drop = random.chance(0.15); drop && c.wrt.size() > 1; drop = random.chance(0.5))
      c.wrt.erase(c.wrt.begin() + random.below(c.wrt.size()));
    return c;
  }

  // With weights in the dtype of those of `model`, and with the same ones frozen.
  Case like(const Case& model, Case call, Random* moves) const {
    Case c = added(std::move(call), turn_of(model), moves);
    std::erase_if(c.wrt, [&](const std::string& name) {
      const Input* input = model.find_input(name);
      return input != nullptr && is_weight(*input) && std::ranges::count(model.wrt, name) == 0;
    });
    return c;
  }

  Case varied(const Case& model, Case call, Random& random) const override {
    return like(model, std::move(call), random.chance(own_share) ? nullptr : &random);
  }

  Case restored(const Case& model, Case call) const override {
    for (const Input& input : model.inputs) {
      if (!is_weight(input)) continue;
      call.inputs.push_back(input);
      call.program[0].args.push_back(input.name);
      if (std::ranges::count(model.wrt, input.name) > 0) call.wrt.push_back(input.name);
    }
    return call;
  }

  Weights weights_;
};

}  // namespace

std::unique_ptr<Generator> with_weights(std::unique_ptr<Generator> calls, Weights weights) {
  if (weights.own.empty()) return calls;
  return std::make_unique<WithWeights>(std::move(calls), std::move(weights));
}

}  // namespace jacfuzz
