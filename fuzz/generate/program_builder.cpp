#include "generate/program_builder.h"

#include <algorithm>

#include "jacfuzz/evaluate.h"
#include "target/engine/trace_case.h"

namespace jacfuzz {
namespace {

constexpr int most_linked_elements = 96;

bool is_free_real(const Operand& operand) {
  return is_float(operand.dtype) && !operand.domain.structured && std::isinf(operand.domain.low) &&
         std::isinf(operand.domain.high);
}

// The results of an op, without attributes, on real matrices of one shape. Empty if it refuses.
Arrays results_on_reals(Graph& graph, const Op& op, std::size_t arity) {
  Arrays args;
  for (std::size_t k = 0; k < arity; ++k) args.push_back(graph.input(DType::f64, {2, 3}));
  try {
    return apply(op, args);
  } catch (const BadInput&) {
    return {};
  }
}

bool gives_floats(const Op& op, const Sample& sample) {
  if (!op.bodies.empty()) return true;
  Graph graph;
  Arrays args;
  for (const Operand& operand : sample.args)
    args.push_back(graph.input(operand.dtype, operand.shape));
  return std::ranges::any_of(apply(op, args, sample.attrs),
                             [](Array result) { return is_float(result.dtype()); });
}

}  // namespace

Repertoire::Repertoire(const Catalogue& catalogue, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (catalogue.find(name) == nullptr) throw BadInput("there is no op \"" + name + "\"");
  }
  for (const auto& [op, family] : catalogue.entries()) {
    bool floats = false;
    bool bools = false;
    bool free_reals = op->bodies.empty() && op->args.size() <= 2;
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      Draw draw(seed, DType::f64);
      const Sample sample = op->draw(draw);
      floats = floats || gives_floats(*op, sample);
      bools = bools || std::ranges::count(sample.args, DType::boolean, &Operand::dtype) > 0;
      free_reals = free_reals && sample.args.size() == op->args.size() &&
                   std::ranges::all_of(sample.args, is_free_real);
    }
    if (names.empty() || std::ranges::count(names, op->name) > 0) {
      all.push_back(op);
      if (floats) differentiable.push_back(op);
      if (bools) taking_bools.push_back(op);
    }
    Graph graph;
    const Arrays results = free_reals ? results_on_reals(graph, *op, op->args.size()) : Arrays();
    if (results.size() != 1) continue;
    const bool same_shape = results[0].shape() == Shape{2, 3};
    if (floats && same_shape && family == "elementwise") maps.push_back(op);
    if (floats && results[0].rank() == 0 && op->args.size() == 1 && family == "reductions")
      reductions.push_back(op);
    if (results[0].dtype() == DType::boolean && op->args.size() == 2) comparisons.push_back(op);
  }
}

ProgramBuilder::ProgramBuilder(const Catalogue& catalogue, const Repertoire& repertoire, Draw& draw,
                               Case start)
    : catalogue_(catalogue), repertoire_(repertoire), draw_(draw), case_(std::move(start)) {
  for (const Input& input : case_.inputs) {
    values_.push_back({input.name, graph_.input(input.tensor.dtype, input.tensor.shape), false});
  }
  for (Step& step : case_.program) require(trace(step), "a step does not suit its op");
}

bool ProgramBuilder::trace(Step& step) {
  Arrays args;
  for (const std::string& name : step.args)
    args.push_back(std::ranges::find(values_, name, &Value::name)->array);
  Arrays results;
  try {
    results = trace_step(catalogue_, step, args);
  } catch (const BadInput&) {
    return false;
  }
  if (results.empty() || results.size() > most_generated_steps) return false;
  for (const std::string& name : step.args)
    std::ranges::find(values_, name, &Value::name)->used = true;
  for (int k = 0; k < results.size(); ++k) {
    if (k == std::ssize(step.out)) step.out.push_back(fresh_name('y'));
    values_.push_back({step.out[k], results[k], true});
  }
  return true;
}

std::string ProgramBuilder::fresh_name(char prefix) const {
  for (int number = 0;; ++number) {
    std::string name = number == 0 ? std::string{prefix} : prefix + std::to_string(number);
    if (std::ranges::count(values_, name, &Value::name) == 0) return name;
  }
}

std::string ProgramBuilder::add_input(Tensor tensor) {
  std::string name =
      fresh_name(is_float(tensor.dtype) ? 'x' : (is_integer(tensor.dtype) ? 'i' : 'm'));
  values_.push_back({name, graph_.input(tensor.dtype, tensor.shape), false});
  if (is_float(tensor.dtype)) case_.wrt.push_back(name);
  case_.inputs.push_back({name, std::move(tensor)});
  return name;
}

bool ProgramBuilder::can_stand_for(const Value& value, const Operand& operand) const {
  const DType dtype = value.array.dtype();
  if (operand.domain.structured || !(value.array.shape() == operand.shape) ||
      is_float(dtype) != is_float(operand.dtype) ||
      is_integer(dtype) != is_integer(operand.dtype)) {
    return false;
  }
  if (is_free_real(operand) || dtype == DType::boolean) return true;
  std::vector<Binding<double>> bindings;
  bindings.reserve(case_.inputs.size());
  for (const Input& input : case_.inputs) {
    bindings.push_back(
        {std::ranges::find(values_, input.name, &Value::name)->array, input.tensor.data.data()});
  }
  try {
    const std::vector<Tensor> computed = evaluate(value.array, bindings, {.doubles_only = true});
    return std::ranges::all_of(computed[0].data, [&](double x) {
      return x >= operand.domain.low && x <= operand.domain.high;
    });
  } catch (const DomainError&) {
    return false;
  }
}

Body ProgramBuilder::draw_body(BodyKind kind, int params) {
  Body body;
  for (int k = 0; k < params; ++k) body.params.push_back("p" + std::to_string(k));
  std::vector<std::string> names = body.params;
  const auto add_step = [&](const Op* op, std::string first) {
    Step step{{"t" + std::to_string(body.program.size())}, op->name, {std::move(first)}};
    if (op->args.size() > 1) step.args.push_back(draw_.pick(names));
    return body.program.emplace_back(std::move(step)).out[0];
  };
  const auto add_map = [&](const std::string& arg) {
    return names.emplace_back(add_step(draw_.pick(repertoire_.maps), arg));
  };
  if (kind == BodyKind::predicate) {
    const std::string mapped = add_map(body.params.back());
    names = {add_step(draw_.pick(repertoire_.reductions), mapped)};
    add_step(draw_.pick(repertoire_.comparisons),
             add_step(draw_.pick(repertoire_.reductions), body.params[0]));
    return body;
  }
  for (const std::string& param : body.params) {
    const std::string once = add_map(param);
    body.outputs.push_back(draw_.chance(0.3) ? add_map(once) : once);
  }
  return body;
}

bool ProgramBuilder::add(const Op& op) {
  const bool first = case_.program.empty();
  const std::size_t latest = values_.size() - 1;
  draw_.preferred_shape = first ? std::nullopt : std::optional(values_[latest].array.shape());
  Sample sample = op.draw(draw_);

  Step step{.op = op.name,
            .args = std::vector<std::string>(sample.args.size()),
            .attrs = std::move(sample.attrs)};
  if (!first) {
    const int start = draw_.below(sample.args.size());
    for (std::size_t k = 0; k < sample.args.size(); ++k) {
      const std::size_t slot = (start + k) % sample.args.size();
      if (!can_stand_for(values_[latest], sample.args[slot])) continue;
      step.args[slot] = values_[latest].name;
      break;
    }
    if (std::ranges::all_of(step.args, &std::string::empty)) return false;
  }

  const std::array sizes{values_.size(), case_.inputs.size(), case_.wrt.size()};
  int floats = 0;
  for (std::size_t k = 0; k < sample.args.size(); ++k) {
    floats += is_float(sample.args[k].dtype) ? 1 : 0;
    if (!step.args[k].empty()) continue;
    const bool share = !values_.empty() && draw_.chance(first ? 0.06 : 0.6);
    const Value* shared = share ? &draw_.pick(values_) : nullptr;
    step.args[k] = shared != nullptr && can_stand_for(*shared, sample.args[k])
                       ? shared->name
                       : add_input(std::move(sample.args[k]));
  }
  for (const BodyKind kind : op.bodies) step.bodies.push_back(draw_body(kind, floats));
  if (trace(step)) {
    case_.program.push_back(std::move(step));
    return true;
  }
  values_.resize(sizes[0]);
  case_.inputs.resize(sizes[1]);
  case_.wrt.resize(sizes[2]);
  return false;
}

void ProgramBuilder::extend() {
  const Array latest = values_.back().array;
  if (latest.size() > most_linked_elements) return;
  const bool is_mask = latest.dtype() == DType::boolean && !repertoire_.taking_bools.empty();
  for (int tries = 0; tries < 8; ++tries) {
    if (add(*draw_.pick(is_mask ? repertoire_.taking_bools : repertoire_.all))) return;
  }
}

void ProgramBuilder::resume(const std::string& name) {
  const auto value = std::ranges::find(values_, name, &Value::name);
  std::rotate(value, value + 1, values_.end());
  values_.back().used = false;
}

bool ProgramBuilder::has_float_result() const {
  return std::ranges::any_of(
      values_, [](const Value& value) { return value.is_result && is_float(value.array.dtype()); });
}

Case ProgramBuilder::finish() && {
  case_.outputs.clear();
  bool floats = false;
  for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
    const bool is_real = is_float(value->array.dtype());
    if (!value->is_result || (value->used && (floats || !is_real))) continue;
    case_.outputs.insert(case_.outputs.begin(), value->name);
    floats = floats || is_real;
  }
  if (!case_.program.empty() && case_.outputs == case_.program.back().out) case_.outputs.clear();
  return std::move(case_);
}

}  // namespace jacfuzz
