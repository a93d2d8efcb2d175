#include "target/engine/trace_case.h"

#include <algorithm>

#include "jacfuzz/transforms.h"

namespace jacfuzz {
namespace {

// The arrays that a program has named so far.
class Scope {
 public:
  explicit Scope(std::size_t capacity) { arrays_.reserve(capacity); }

  void define(std::string_view name, Array array) { arrays_.emplace_back(name, array); }

  Arrays look_up(const std::vector<std::string>& names) const {
    Arrays found;
    for (const std::string& name : names) {
      const auto entry = std::ranges::find(arrays_, name, &Entry::first);
      if (entry == arrays_.end()) throw BadInput("\"" + name + "\" is not defined");
      found.push_back(entry->second);
    }
    return found;
  }

 private:
  using Entry = std::pair<std::string_view, Array>;
  std::vector<Entry> arrays_;
};

void check_usage(const Op& op, const Step& step) {
  const auto required = std::ranges::count_if(op.args, [](auto& arg) { return arg.back() != '?'; });
  const bool variadic = std::ranges::any_of(op.args, [](auto& arg) { return arg.back() == '.'; });
  if (std::ssize(step.args) < required || (!variadic && step.args.size() > op.args.size())) {
    std::string names;
    for (const std::string& arg : op.args) names += (names.empty() ? "" : ", ") + arg;
    throw BadInput("takes (" + names + ") but is given " + std::to_string(step.args.size()) +
                   (step.args.size() == 1 ? " argument" : " arguments"));
  }
  for (const auto& [name, value] : step.attrs) {
    if (std::ranges::count(op.attrs, name) == 0) throw BadInput("no attribute \"" + name + "\"");
  }
  if (step.bodies.size() != op.bodies.size()) {
    throw BadInput("takes " + std::to_string(op.bodies.size()) + " bodies");
  }
}

Arrays trace_program(const Catalogue& catalogue, const std::vector<Step>& program,
                     const std::vector<std::string>& outputs, Scope& scope);

ArrayFunction as_function(const Catalogue& catalogue, const Body& body) {
  return [&catalogue, &body](const Arrays& args) {
    require(args.size() == std::ssize(body.params), "a body has the wrong number of params");
    Scope scope(body.params.size() + body.program.size());
    for (int i = 0; i < args.size(); ++i) scope.define(body.params[i], args[i]);
    return trace_program(catalogue, body.program, body.outputs, scope);
  };
}

void define_step(const Catalogue& catalogue, const Step& step, Scope& scope) {
  const Arrays results = trace_step(catalogue, step, scope.look_up(step.args));
  if (results.size() != std::ssize(step.out)) {
    throw BadInput("gives " + std::to_string(results.size()) + " results, but \"out\" names " +
                   std::to_string(step.out.size()));
  }
  for (int i = 0; i < results.size(); ++i) scope.define(step.out[i], results[i]);
}

Arrays trace_program(const Catalogue& catalogue, const std::vector<Step>& program,
                     const std::vector<std::string>& outputs, Scope& scope) {
  require(!program.empty() || !outputs.empty(), "program: there is no step");
  for (std::size_t i = 0; i < program.size(); ++i) {
    const auto place = [&] {
      return "program[" + std::to_string(i) + "] (" + program[i].op + "): ";
    };
    try {
      define_step(catalogue, program[i], scope);
    } catch (const TooLarge& error) {
      throw TooLarge(place() + error.what());
    } catch (const BadInput& error) {
      throw BadInput(place() + error.what());
    }
  }
  return scope.look_up(outputs.empty() ? program.back().out : outputs);
}

}  // namespace

Arrays trace_step(const Catalogue& catalogue, const Step& step, const Arrays& args) {
  const Op* op = catalogue.find(step.op);
  require(op != nullptr, "the op is unknown");
  check_usage(*op, step);
  std::vector<ArrayFunction> bodies;
  bodies.reserve(step.bodies.size());
  for (const Body& body : step.bodies) bodies.push_back(as_function(catalogue, body));
  return apply(*op, args, step.attrs, std::move(bodies));
}

Arrays trace_case(const Catalogue& catalogue, const Case& c, const Arrays& inputs) {
  const auto program = [&](const Arrays& args) {
    Scope scope(c.inputs.size() + c.program.size());
    for (int i = 0; i < args.size(); ++i) scope.define(c.inputs[i].name, args[i]);
    return trace_program(catalogue, c.program, c.outputs, scope);
  };
  if (c.vmap.empty()) return program(inputs);
  MappedAxes axes;
  for (const Input& input : c.inputs) axes.push_back(c.mapped_axis(input.name));
  return vmap(program, inputs, axes);
}

Arrays declare_inputs(Graph& graph, const Case& c) {
  Arrays inputs;
  for (const Input& input : c.inputs) {
    inputs.push_back(graph.input(input.tensor.dtype, input.tensor.shape));
  }
  return inputs;
}

std::vector<Tensor> result_types(const Catalogue& catalogue, const Case& c) {
  Graph graph;  // Without planted faults: a case is malformed or not whatever the target.
  std::vector<Tensor> types;
  for (const Array result : trace_case(catalogue, c, declare_inputs(graph, c))) {
    types.push_back({result.dtype(), result.shape(), {}});
  }
  return types;
}

}  // namespace jacfuzz
