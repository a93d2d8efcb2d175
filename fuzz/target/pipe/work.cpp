#include "target/pipe/work.h"

#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr double of_a_call = 50e-6;
constexpr double of_a_tensor = 5e-6;
constexpr double of_a_sent_element = 30e-9;  // The oracle's own work on it counts too.
constexpr double of_an_inner_element = 2e-9;
constexpr double of_a_trace = 20e-3;
constexpr double of_a_traced_op = 0.5e-3;
constexpr double of_a_compiled_loop = 60e-3;

// Eager JAX and TensorFlow take far longer over an op than PyTorch does.
double of_an_eager_op(const Hello& hello) { return hello.traits.traces_each_shape ? 100e-6 : 8e-6; }

}  // namespace

void WorkCounter::count(const Hello& hello, bool compiled, const Case& c, const Values& plain,
                        const Query& query, int rows) {
  double sent = 0;
  for (const Input& input : c.inputs) sent += input.tensor.shape.size();
  for (const Tensor& result : plain.tensors) sent += result.shape.size();
  // A derivative takes about three times the work of what it differentiates.
  const double factor = std::pow(3, query.levels.size());
  const double eager = of_an_eager_op(hello) * plain.ops + of_a_compiled_loop * plain.recompiled;
  count_work(rows * (of_a_call + of_a_tensor * static_cast<double>(c.inputs.size()) +
                     of_a_sent_element * sent + (compiled ? 0 : factor * eager)));
  count_inner_work(rows * factor * of_an_inner_element * plain.elements);
  if (!hello.traits.traces_each_shape || c.program[0].op != call_op) return;
  std::string form = std::to_string(query.wide + 2 * query.batched + 4 * c.vmap.size());
  for (const Level& level : query.levels) form += name(level.mode);
  for (const Input& input : c.inputs) {
    form += to_string(input.tensor.shape);
    form += name(input.tensor.dtype);
  }
  for (const std::string& input : c.wrt) form += input;
  if (traced_.insert(std::move(form)).second)
    count_work(of_a_trace + factor * of_a_traced_op * plain.ops);
}

void WorkCounter::count_rule(const Hello& hello, bool compiled, const Answer& answer, int rows) {
  if (!compiled) count_work(rows * of_an_eager_op(hello) * answer.rule_ops);
  count_inner_work(rows * of_an_inner_element * answer.rule_elements);
}

}  // namespace jacfuzz
