#include "generate/weights.h"

#include <algorithm>
#include <cmath>

namespace jacfuzz {
namespace {

bool is_weight(const Input& input) { return input.role.weight; }

Case without_weights(const Case& c) {
  Case call = c;
  for (const Input& input : c.inputs) {
    if (!is_weight(input)) continue;
    std::erase(call.wrt, input.name);
    for (Step& step : call.program) std::erase(step.args, input.name);
  }
  std::erase_if(call.inputs, is_weight);
  return call;
}

// A weight that is positive may have to be.
void move_a_little(std::vector<double>& data, Random& random) {
  double squares = 0;
  for (const double x : data) squares += std::isfinite(x) ? x * x : 0;
  const double size = squares > 0 ? std::sqrt(squares / static_cast<double>(data.size())) : 0.4;
  const bool positive = std::ranges::all_of(data, [](double x) { return x > 0; });
  for (double& x : data) {
    const double step = random.uniform(-0.7, 0.7);
    x = positive ? x * (1 + step) : x + size * step;
  }
}

class WithWeights final : public Generator {
 public:
  WithWeights(std::unique_ptr<Generator> calls, Weights weights)
      : calls_(std::move(calls)), weights_(std::move(weights)) {}

  Case draw(Random& random) override { return freely(calls_->draw(random), random); }
  Case draw_round_sizes(Random& random) override {
    return freely(calls_->draw_round_sizes(random), random);
  }

  Case draw_in_turn(std::size_t turn, Random& random) override {
    Case call = calls_->draw_in_turn(turn, random);
    if (turn >= opening_turns()) return freely(std::move(call), random);
    // Every third round meets the zeros and ties that the weights themselves have.
    return added(std::move(call), turn, turn / dtype_count() % 3 == 2 ? nullptr : &random);
  }

  Case mutate(const Case& c, Random& random) override {
    return like(c, calls_->mutate(without_weights(c), random), &random);
  }
  Case vary(const Case& c, Random& random) override {
    return like(c, calls_->vary(without_weights(c), random),
                random.chance(own_share) ? nullptr : &random);
  }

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
           calls_->admits(without_weights(c));
  }

  std::optional<Case> made_ordinary(const Case& c, Magnitudes which) const override {
    return keeping(c, calls_->made_ordinary(without_weights(c), which));
  }
  std::optional<Case> with_own_weights(const Case& c) const override {
    return like(c, without_weights(c), nullptr);
  }
  std::optional<Case> resized(const Case& c, std::size_t size, int length) const override {
    return keeping(c, calls_->resized(without_weights(c), size, length));
  }
  Case with_plain_values(const Case& c, std::size_t dtype_turn, bool positive,
                         Random& random) const override {
    return added(calls_->with_plain_values(without_weights(c), dtype_turn, positive, random),
                 dtype_turn, &random);
  }
  void vary_the_call(Case& c, Random& random) const override { calls_->vary_the_call(c, random); }

  std::size_t opening_turns() const override { return calls_->opening_turns(); }
  std::size_t likeliest_turns() const override { return calls_->likeliest_turns(); }
  std::size_t dtype_count() const override { return calls_->dtype_count(); }
  std::vector<std::string> size_names() const override { return calls_->size_names(); }
  std::vector<int> sizes_of(const Case& c) const override {
    return calls_->sizes_of(without_weights(c));
  }

 private:
  static constexpr double own_share = 0.25;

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

  // The one that gives the weights of a case without float arguments the dtype that they have.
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
  Case freely(Case call, Random& random) const {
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

  static std::optional<Case> keeping(const Case& model, std::optional<Case> call) {
    for (const Input& input : model.inputs) {
      if (!call || !is_weight(input)) continue;
      call->inputs.push_back(input);
      call->program[0].args.push_back(input.name);
      if (std::ranges::count(model.wrt, input.name) > 0) call->wrt.push_back(input.name);
    }
    return call;
  }

  std::unique_ptr<Generator> calls_;
  Weights weights_;
};

}  // namespace

std::unique_ptr<Generator> with_weights(std::unique_ptr<Generator> calls, Weights weights) {
  if (weights.own.empty()) return calls;
  return std::make_unique<WithWeights>(std::move(calls), std::move(weights));
}

}  // namespace jacfuzz
