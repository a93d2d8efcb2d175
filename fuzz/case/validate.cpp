#include "case/validate.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "case/limits.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

[[noreturn]] void fail(const std::string& place, const std::string& cause) {
  throw BadInput(place + ": " + cause);
}

std::string item(const std::string& list, std::size_t index) {
  return list + "[" + std::to_string(index) + "]";
}

std::string over_limit(const char* what, int limit) {
  return std::string("more ") + what + " than the limit of " + std::to_string(limit);
}

// The names that a program can use.
class Scope {
 public:
  void define(const std::string& name, const std::string& place) {
    if (name.empty()) fail(place, "a name cannot be empty");
    if (!names_.insert(name).second)
      fail(place, "the name " + in_quotes(name) + " is defined twice");
  }

  void use(const std::vector<std::string>& names, const std::string& place) const {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names_.contains(names[i])) continue;
      fail(item(place, i), "the name " + in_quotes(names[i]) + " is undefined" +
                               did_you_mean(names[i], {names_.begin(), names_.end()}));
    }
  }

 private:
  std::set<std::string_view> names_;
};

// `prefix` is the place of the program's owner, such as "program[0].bodies[1].".
void check_program(const std::vector<Step>& program, const std::vector<std::string>& outputs,
                   Scope scope, const std::string& prefix, int depth, int& steps) {
  if (depth > max_body_depth) fail(prefix + "program", over_limit("nesting", max_body_depth));
  if (program.empty() && (depth == 0 || outputs.empty())) fail(prefix + "program", "has no steps");
  for (std::size_t i = 0; i < program.size(); ++i) {
    const Step& step = program[i];
    const std::string place = item(prefix + "program", i);
    if (++steps > max_case_steps) fail(place, over_limit("steps", max_case_steps));
    scope.use(step.args, place + ".args");
    for (std::size_t b = 0; b < step.bodies.size(); ++b) {
      const Body& body = step.bodies[b];
      const std::string inner = item(place + ".bodies", b) + ".";
      Scope params;
      for (const std::string& param : body.params) params.define(param, inner + "params");
      check_program(body.program, body.outputs, std::move(params), inner, depth + 1, steps);
    }
    if (step.out.empty()) fail(place + ".out", "names no result");
    for (const std::string& out : step.out) scope.define(out, place + ".out");
  }
  scope.use(outputs, prefix + "outputs");
}

void check_role(const Case& c, const Input& input, const std::string& place) {
  const Role role = input.role;
  if (role == Role{}) return;
  const Shape& shape = input.tensor.shape;
  const std::vector<std::string> ops = c.ops();
  const bool of_a_user = ops == std::vector{std::string(call_op)};
  const bool of_a_table = ops.size() == 1 && ops[0].find('.') != std::string::npos;
  if (!is_float(input.tensor.dtype) || !(of_a_user || (of_a_table && role.is_argument())))
    fail(place,
         "only a float input of a user's or a framework's function can be complex or in a set, and "
         "only one of a user's a weight");
  const int free_axes = shape.rank() - role.own_axes();
  if (!fits_its_shape(role, shape))
    fail(place + ".shape", "does not fit a complex input, or one in this set");
  if (role.complex && role.set != Set::any && role.set != Set::unit)
    fail(place + ".set", "a complex input can only be unit");
  if (const std::optional<int> axis = c.mapped_axis(input.name);
      axis && (*axis >= free_axes || role.set == Set::sparse))
    fail("vmap", in_quotes(input.name) + " cannot be mapped along that axis");
}

Scope check_inputs(const Case& c) {
  if (c.inputs.size() > max_case_inputs) fail("inputs", over_limit("inputs", max_case_inputs));
  Scope scope;
  std::size_t elements = 0;
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    const Tensor& tensor = c.inputs[i].tensor;
    const std::string place = item("inputs", i);
    scope.define(c.inputs[i].name, place + ".name");
    if (tensor.shape.rank() > max_case_rank) {
      fail(place + ".shape", over_limit("axes", max_case_rank));
    }
    if (const std::string cause = shape_problem(tensor.shape); !cause.empty()) {
      fail(place + ".shape", cause);
    }
    check_role(c, c.inputs[i], place);
    elements += tensor.data.size();
    if (elements > max_case_elements) fail(place, over_limit("elements", max_case_elements));
    const auto fits = [&](double x) {
      return is_float(tensor.dtype) ? std::isnan(x) || round_to(tensor.dtype, x) == x
                                    : holds_exactly(tensor.dtype, x);
    };
    if (!std::ranges::all_of(tensor.data, fits)) fail(place + ".data", "does not fit the dtype");
  }
  return scope;
}

const Tensor& named_input(const Case& c, const std::string& name, const std::string& place) {
  if (const Input* input = c.find_input(name)) return input->tensor;
  std::vector<std::string> names(c.inputs.size());
  std::ranges::transform(c.inputs, names.begin(), &Input::name);
  fail(place, unknown_name("input", name, names));
}

void check_wrt(const Case& c) {
  if (c.wrt.empty()) fail("wrt", "there is no float input to differentiate");
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < c.wrt.size(); ++i) {
    const std::string place = item("wrt", i);
    const DType dtype = named_input(c, c.wrt[i], place).dtype;
    if (!is_float(dtype)) {
      fail(place, in_quotes(c.wrt[i]) + " is " + std::string(name(dtype)) +
                      ", and only a float input has a derivative");
    }
    if (!seen.insert(c.wrt[i]).second) fail(place, in_quotes(c.wrt[i]) + " is listed twice");
  }
}

void check_vmap(const Case& c) {
  std::set<std::string_view> seen;
  int batch = -1;
  for (const auto& [input, axis] : c.vmap) {
    const Shape& shape = named_input(c, input, "vmap").shape;
    if (!seen.insert(input).second) fail("vmap", in_quotes(input) + " is listed twice");
    if (axis < 0 || axis >= shape.rank()) {
      fail("vmap", in_quotes(input) + " has the shape " + to_string(shape) + ", so no axis " +
                       std::to_string(axis));
    }
    if (batch >= 0 && shape[axis] != batch) {
      fail("vmap", "the mapped axis of " + in_quotes(input) + " has size " +
                       std::to_string(shape[axis]) + ", but that of " + in_quotes(c.vmap[0].first) +
                       " has " + std::to_string(batch));
    }
    batch = shape[axis];
  }
}

void check_call(const Step& step, const Op& op, const std::string& place) {
  for (const Attrs::Entry& attr : step.attrs) {
    if (std::ranges::find(op.attrs, attr.first) != op.attrs.end()) continue;
    fail(place + ".attrs", unknown_name(op.name + " attribute", attr.first, op.attrs) +
                               (op.attrs.empty() ? "; it has none" : ""));
  }
  const auto count = [&](std::string_view suffix) -> std::size_t {
    return std::ranges::count_if(op.args, [&](const auto& arg) { return arg.ends_with(suffix); });
  };
  const std::size_t given = step.args.size();
  if (given < op.args.size() - count("?") || (given > op.args.size() && count("...") == 0)) {
    fail(place + ".args", op.name + " takes (" + join(op.args, ", ") + "), but got " +
                              std::to_string(given) + (given == 1 ? " argument" : " arguments"));
  }
  if (step.bodies.size() != op.bodies.size()) {
    fail(place + ".bodies", op.name + " takes " + std::to_string(op.bodies.size()) +
                                " bodies, but got " + std::to_string(step.bodies.size()));
  }
}

bool check_calls(const std::vector<Step>& program, const Catalogue& catalogue,
                 const std::string& prefix) {
  bool all_known = true;
  for (std::size_t i = 0; i < program.size(); ++i) {
    const Step& step = program[i];
    const std::string place = item(prefix + "program", i);
    if (const Op* op = catalogue.find(step.op)) {
      check_call(step, *op, place);
    } else if (const Op* written = step.op.ends_with('_')
                                       ? catalogue.find(step.op.substr(0, step.op.size() - 1))
                                       : nullptr) {
      check_call(step, *written, place);  // In place, which only a framework offers.
      all_known = false;
    } else if (step.op == call_op || step.op.find('.') != std::string::npos) {
      all_known = false;
    } else {
      std::vector<std::string> names;
      for (const Catalogue::Entry& entry : catalogue.entries()) names.push_back(entry.op->name);
      fail(place + ".op", unknown_name("op", step.op, names));
    }
    for (std::size_t b = 0; b < step.bodies.size(); ++b) {
      all_known &= check_calls(step.bodies[b].program, catalogue, item(place + ".bodies", b) + ".");
    }
  }
  return all_known;
}

}  // namespace

void check_structure(const Case& c) {
  int steps = 0;
  check_program(c.program, c.outputs, check_inputs(c), "", 0, steps);
  check_wrt(c);
  check_vmap(c);
  if (c.order < 1 || c.order > max_order)
    fail("order", "must be 1 to " + std::to_string(max_order));
  for (const double part : {c.tolerance.relative, c.tolerance.absolute}) {
    if (!std::isfinite(part) || part < 0) fail("tolerance", "must be finite and not negative");
  }
}

bool check_ops(const Case& c, const Catalogue& catalogue) {
  return check_calls(c.program, catalogue, "");
}

bool holds_exactly(DType dtype, double x) { return round_to(dtype, x) == x; }

std::string element_kind(DType dtype) {
  if (dtype == DType::boolean) return "0, 1, true or false";
  if (is_float(dtype)) return R"(a number, "nan", "inf" or "-inf")";
  return dtype == DType::i64 ? "an exact integer from -2^53 to 2^53"
                             : "an exact integer that fits " + std::string(name(dtype));
}

std::string shape_problem(const Shape& shape) {
  // An empty tensor's other axes count, since reducing the empty one gives a tensor of their size.
  double elements = 1;
  for (const int size : shape) elements *= std::max(size, 1);
  if (elements <= max_case_elements) return {};
  return to_string(shape) + " has " + over_limit("elements", max_case_elements);
}

}  // namespace jacfuzz
