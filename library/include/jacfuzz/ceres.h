// Checks the Jacobians of a ceres::CostFunction. Whoever includes this links Ceres.
#pragma once

#include <ceres/cost_function.h>

#include <limits>
#include <memory>

#include "jacfuzz/jacfuzz.h"

namespace jacfuzz {
namespace detail {

inline Tensor unwritten(const Shape& shape) {
  return {DType::f64, shape,
          std::vector<double>(shape.size(), std::numeric_limits<double>::quiet_NaN())};
}

// `wanted` is null for the residuals alone. What Evaluate leaves unwritten stays NaN.
inline Linearisation evaluate_cost(const ceres::CostFunction& cost, const Tensors& blocks,
                                   const std::vector<bool>* wanted) {
  Linearisation out{{}, {unwritten({cost.num_residuals()})}};
  out.jacobians.reserve(blocks.size());
  std::vector<const double*> parameters;
  std::vector<double*> jacobians;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    parameters.push_back(blocks[i].data.data());
    if (wanted == nullptr) continue;
    out.jacobians.push_back(unwritten({cost.num_residuals(), blocks[i].shape.size()}));
    jacobians.push_back((*wanted)[i] ? out.jacobians.back().data.data() : nullptr);
  }
  if (!cost.Evaluate(parameters.data(), out.results[0].data.data(),
                     wanted == nullptr ? nullptr : jacobians.data())) {
    throw DomainError("Evaluate returned false");
  }
  return out;
}

}  // namespace detail

// Its arguments are the parameter blocks, and its result is the residuals.
inline BlackBox cost_function(std::string name, std::shared_ptr<const ceres::CostFunction> cost) {
  require(cost != nullptr, "the cost function is null");
  BlackBox f;
  f.name = std::move(name);
  for (const int size : cost->parameter_block_sizes()) {
    f.value.parameters.push_back({DType::f64, {size}});
  }
  f.value.run = [cost](const Tensors& blocks) {
    return detail::evaluate_cost(*cost, blocks, nullptr).results;
  };
  f.jacobian = [cost = std::move(cost)](const Tensors& blocks, const std::vector<bool>& wanted) {
    return detail::evaluate_cost(*cost, blocks, &wanted);
  };
  f.selective = true;
  return f;
}

// `cost` must outlive the result.
inline BlackBox cost_function(std::string name, const ceres::CostFunction& cost) {
  return cost_function(std::move(name), {&cost, [](const ceres::CostFunction* /*borrowed*/) {}});
}
BlackBox cost_function(std::string name, const ceres::CostFunction&& cost) = delete;

}  // namespace jacfuzz
