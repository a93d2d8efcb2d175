#include "blame/parts.h"

#include <algorithm>
#include <map>

#include "case/edit.h"

namespace jacfuzz {
namespace {

// What a program has computed under a name.
struct Known {
  Input input;
  std::optional<int> mapped_axis;
  bool varies;  // It depends on an input that is differentiated.
};

// The case without its inputs and its program.
Case settings_of(const Case& c) {
  return {.order = c.order,
          .batched_directions = c.batched_directions,
          .compiled = c.compiled,
          .compiler = c.compiler,
          .probe_seed = c.probe_seed,
          .direction_layout = c.direction_layout,
          .tolerance = c.tolerance};
}

Case alone(const Case& c, Step step, const std::map<std::string, Known>& known) {
  Case part = settings_of(c);
  for (std::string& arg : step.args) {
    const Known& source = known.at(arg);
    while (part.find_input(arg) != nullptr || std::ranges::count(step.out, arg) > 0) arg += '_';
    part.inputs.push_back({arg, source.input.tensor, source.input.layout, {}, source.input.role});
    if (source.varies) part.wrt.push_back(arg);
    if (source.mapped_axis) part.vmap.emplace_back(arg, *source.mapped_axis);
  }
  part.program.push_back(std::move(step));
  return part;
}

}  // namespace

std::vector<Case> steps_of(Target& target, const Case& c) {
  std::map<std::string, Known> known;
  for (const Input& input : c.inputs) {
    known[input.name] = {input, c.mapped_axis(input.name),
                         std::ranges::count(c.wrt, input.name) > 0};
  }
  std::vector<Case> parts;
  for (const std::size_t position : live_steps(c)) {
    const Step* step = &c.program[position];
    parts.push_back(alone(c, *step, known));
    const Case& part = parts.back();
    Values values{Status::raised};
    try {
      values = target.bind(part)->values();
    } catch (const BadInput&) {
      break;  // A batching rule that throws is found when the part is judged.
    }
    if (values.status != Status::ok || values.tensors.size() != step->out.size()) break;
    for (std::size_t k = 0; k < step->out.size(); ++k) {
      const bool varies = !part.wrt.empty() && is_float(values.tensors[k].dtype);
      known[step->out[k]] = {{step->out[k], std::move(values.tensors[k])},
                             part.vmap.empty() ? std::nullopt : std::optional(0),
                             varies};
    }
  }
  return parts;
}

std::vector<Case> bodies_of(const Case& c) {
  const Step& step = c.program[0];
  std::vector<Case> parts;
  for (const Body& body : step.bodies) {
    if (body.params.size() > step.args.size() || body.program.empty()) continue;
    Case& part = parts.emplace_back(settings_of(c));
    part.program = body.program;
    part.outputs = body.outputs;
    // The operands come last, after any condition.
    auto arg = step.args.end() - std::ssize(body.params);
    for (const std::string& param : body.params) {
      part.inputs.push_back({param, c.find_input(*arg)->tensor});
      if (std::ranges::count(c.wrt, *arg) > 0) part.wrt.push_back(param);
      if (const auto axis = c.mapped_axis(*arg)) part.vmap.emplace_back(param, *axis);
      ++arg;
    }
  }
  return parts;
}

}  // namespace jacfuzz
