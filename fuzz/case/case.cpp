#include "case/case.h"

#include <algorithm>

namespace jacfuzz {
namespace {

void add_ops(const std::vector<Step>& program, std::vector<std::string>& ops) {
  for (const Step& step : program) {
    if (std::ranges::find(ops, step.op) == ops.end()) ops.push_back(step.op);
    for (const Body& body : step.bodies) add_ops(body.program, ops);
  }
}

}  // namespace

const Input* Case::find_input(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &Input::name);
  return found == inputs.end() ? nullptr : &*found;
}

Input* Case::find_input(std::string_view name) {
  const auto found = std::ranges::find(inputs, name, &Input::name);
  return found == inputs.end() ? nullptr : &*found;
}

bool Case::is_differentiated(const Input& input) const {
  return std::ranges::count(wrt, input.name) + std::ranges::count(wrt, tangent_name(input.name)) >
         0;
}

std::optional<int> Case::mapped_axis(std::string_view name) const {
  for (const auto& [input, axis] : vmap) {
    if (input == name) return axis;
  }
  return std::nullopt;
}

std::vector<double> Case::point() const {
  std::vector<double> point;
  for (const std::string& name : wrt) {
    const std::vector<double>& data = find_input(name)->tensor.data;
    point.insert(point.end(), data.begin(), data.end());
  }
  return point;
}

std::size_t Case::point_size() const {
  std::size_t size = 0;
  for (const std::string& name : wrt) size += find_input(name)->tensor.data.size();
  return size;
}

void Case::set_point(std::span<const double> point) {
  auto next = point.begin();
  for (const std::string& name : wrt) {
    Tensor& tensor = find_input(name)->tensor;
    for (double& element : tensor.data) element = round_to(tensor.dtype, *next++);
  }
}

std::vector<std::string> Case::ops() const {
  std::vector<std::string> ops;
  add_ops(program, ops);
  return ops;
}

}  // namespace jacfuzz
