#include "target/native/chart.h"

#include <Eigen/Core>
#include <algorithm>

#include "target/native/parameters.h"

namespace jacfuzz {
namespace {

const Callable* plus_of(const BlackBox& f, std::size_t argument) {
  return argument < f.plus.size() && f.plus[argument].run ? &f.plus[argument] : nullptr;
}

Tensor tangent_of(const Callable* plus, const Input& input) {
  Tensor tangent{input.tensor.dtype, input.tensor.shape};
  if (plus != nullptr) {
    const ParameterType& type = plus->parameters[1];
    tangent = {type.dtype, type.sizes.empty() ? Shape{} : Shape{std::max(type.sizes[0], 0)}};
    if (!type.sizes.empty() && type.sizes[0] == ParameterType::any_size)
      throw BadInput("the plus of " + input.name +
                     " takes a vector of any size; state the size in with_plus");
  }
  tangent.data.resize(tangent.shape.size());
  return tangent;
}

Tensor only_result(const Callable& callable, const Tensors& args, const std::string& what) {
  check_arguments(callable, args, what);
  Tensors results = callable.run(args);
  if (results.size() != 1 || !is_float(results[0].dtype))
    throw Misuse(what + " must give one float result");
  return std::move(results[0]);
}

}  // namespace

Case with_tangents(const BlackBox& f, Case c) {
  const std::vector<std::string> args = c.program[0].args;
  for (std::size_t k = 0; k < args.size(); ++k) {
    const Input& input = *c.find_input(args[k]);
    const auto varied = std::ranges::find(c.wrt, args[k]);
    if (varied == c.wrt.end() || (plus_of(f, k) == nullptr && !is_bounded(input.role.set)))
      continue;
    *varied = tangent_name(args[k]);
    c.inputs.push_back(
        {.name = *varied, .tensor = tangent_of(plus_of(f, k), input), .role = {.tangent = true}});
    c.program[0].args.push_back(*varied);
  }
  return c;
}

Case without_tangents(const Case& c) {
  Case plain = c;
  std::erase_if(plain.inputs, [](const Input& input) { return input.role.tangent; });
  for (const Input& input : plain.inputs)
    std::ranges::replace(plain.wrt, tangent_name(input.name), input.name);
  for (Step& step : plain.program)
    std::erase_if(step.args,
                  [&](const std::string& name) { return plain.find_input(name) == nullptr; });
  return plain;
}

Chart::Chart(const BlackBox& f, const Case& c) : f_(f) {
  require(c.program.size() == 1 && c.program[0].op == call_op && c.vmap.empty(),
          "the case is not one call of a user's function");
  const std::vector<std::string>& names = c.program[0].args;
  std::vector<const Input*> inputs;
  for (const std::string& name : names) {
    require(std::ranges::count(names, name) == 1 || std::ranges::count(c.wrt, name) == 0,
            "each input must be passed once");
    if (c.find_input(name)->role.tangent) continue;
    args_.push_back(inputs.emplace_back(c.find_input(name))->tensor);
  }
  check_arguments(f.value, args_, f.name);
  std::size_t differentiated = 0;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Input& input = *inputs[k];
    if (!is_float(input.tensor.dtype)) continue;
    const Callable* plus = plus_of(f, k);
    Variable variable{static_cast<int>(k), input.name, tangent_of(plus, input),
                      plus == nullptr && f.value.parameters[k].sizes.size() == 2};
    variable.moves = plus != nullptr || is_bounded(input.role.set);
    variable.set = plus == nullptr ? input.role.set : Set::any;
    int first = 0;
    for (const std::string& name : c.wrt) {
      const int size = c.find_input(name)->tensor.shape.size();
      if (name == (variable.moves ? tangent_name(input.name) : input.name) &&
          size == variable.size()) {
        variable.first = first;
        ++differentiated;
      }
      first += size;
    }
    variables_.push_back(std::move(variable));
  }
  require(differentiated == c.wrt.size(),
          "the case is about a function that moves otherwise, with another plus or none");
}

Tensors Chart::moved(Tensors args, std::span<const double> from, std::span<const double> to) const {
  for (const Variable& variable : variables_) {
    if (variable.first < 0) continue;
    Tensor& arg = args[variable.argument];
    const auto target = to.subspan(variable.first, variable.size());
    if (!variable.moves) {
      std::ranges::copy(target, arg.data.begin());
      round_to(arg.dtype, arg.data);
      continue;
    }
    Tensor step = variable.tangent;
    std::ranges::transform(target, from.subspan(variable.first), step.data.begin(), std::minus<>());
    if (std::ranges::count(step.data, 0.0) == std::ssize(step.data)) continue;
    if (const Callable* plus = plus_of(f_, variable.argument)) {
      round_to(step.dtype, step.data);
      arg = only_result(*plus, {std::move(arg), std::move(step)}, "the plus of " + variable.name);
    } else {
      std::ranges::transform(arg.data, step.data, arg.data.begin(), std::plus<>());
      move_into_its_set({.set = variable.set}, arg);
    }
  }
  check_arguments(f_.value, args, f_.name + ", after a plus,");
  return args;
}

void Chart::keep_along(const Variable& variable, const Tensors& args, std::span<double> tangent,
                       bool is_cotangent) {
  if (!is_bounded(variable.set) || tangent.empty()) return;
  const Tensor& arg = args[variable.argument];
  const int length = point_length({.set = variable.set}, arg.shape);
  const int rows = is_of_matrices(variable.set) ? arg.shape.back() : length;
  for (int first = 0; first < std::ssize(tangent); first += length) {
    const auto x = Eigen::MatrixXd::Map(&arg.data[first], rows, length / rows);
    auto t = Eigen::MatrixXd::Map(&tangent[first], rows, length / rows);
    if (variable.set == Set::unit) t -= x * x.cwiseProduct(t).sum();
    if (variable.set == Set::simplex && is_cotangent) t.array() -= x.cwiseProduct(t).sum();
    if (variable.set == Set::simplex && !is_cotangent) t -= x * t.sum();
    if (!is_of_matrices(variable.set)) continue;
    // Matrices come transposed, so a pose's constant row is its last column here.
    const int n = variable.set == Set::pose ? rows - 1 : rows;
    const Eigen::MatrixXd rotation = x.topLeftCorner(n, n);
    const Eigen::MatrixXd turn = t.topLeftCorner(n, n);
    t.topLeftCorner(n, n) =
        (turn - rotation.lazyProduct(turn.transpose()).eval().lazyProduct(rotation)) / 2;
    t.rightCols(rows - n).setZero();
  }
}

Tensors Chart::measured(Tensors results, const Tensors& at) const {
  if (f_.minus.size() > results.size())
    throw Misuse(f_.name + " has a minus for result " + std::to_string(f_.minus.size() - 1) +
                 ", which it lacks");
  for (std::size_t k = 0; k < std::min(f_.minus.size(), at.size()); ++k) {
    if (f_.minus[k].run)
      results[k] =
          only_result(f_.minus[k], {std::move(results[k]), at[k]}, "the minus of " + f_.name);
  }
  return results;
}

}  // namespace jacfuzz
