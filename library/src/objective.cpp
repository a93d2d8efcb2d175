#include "jacfuzz/objective.h"

#include <memory>

namespace jacfuzz {
namespace {

// From a dense or sparse matrix, its rows, or the numbers of its triangle row by row.
Tensor whole_hessian(Tensors given, int size, Triangle triangle) {
  Tensors joined;
  detail::append_argument(joined, std::move(given));
  const Tensor& part = joined[0];
  const auto is_given = [&](int i, int j) {
    return triangle == Triangle::both || (triangle == Triangle::lower ? j <= i : j >= i);
  };
  const bool is_sparse = part.dtype == DType::extended;
  const bool is_packed = triangle != Triangle::both && part.shape == Shape{size * (size + 1) / 2};
  if (is_sparse ? part.shape != Shape{size, size} : !is_packed && part.shape.size() != size * size)
    return part;  // It is reported as misshapen.

  Tensor whole{is_sparse ? DType::f64 : part.dtype, {size, size}};
  whole.data.resize(whole.shape.size());
  const auto put = [&](int i, int j, double value) {
    if (!is_given(i, j)) return;
    whole.data[i * size + j] = value;
    if (triangle != Triangle::both) whole.data[j * size + i] = value;
  };
  for (std::size_t k = 0; is_sparse && k < part.data.size(); k += 3)
    put(static_cast<int>(part.data[k]), static_cast<int>(part.data[k + 1]), part.data[k + 2]);
  for (int k = 0, next = 0; !is_sparse && k < size * size; ++k) {
    if (!is_packed || is_given(k / size, k % size)) put(k / size, k % size, part.data[next++]);
  }
  return whole;
}

}  // namespace

void Objective::set_objective(std::string function_name, Callable all) {
  name = std::move(function_name);
  all_ = std::move(all);
  value = {all_.parameters, [run = all_.run](const Tensors& x) { return Tensors{run(x)[0]}; }};
  jacobian = [run = all_.run](const Tensors& x, const std::vector<bool>& /*wanted*/) {
    return Linearisation{{run(x)[1]}};
  };
  jacobian_name = "gradient";
  fills_a_buffer = true;
}

void Objective::set_hessian(Callable rule, Triangle triangle, bool is_filled) {
  const auto run = all_.run;
  if (!rule.run) {
    rule = {all_.parameters, [run](const Tensors& x) { return Tensors{run(x)[2]}; }};
  }
  BlackBox f("the gradient of " + name,
             {all_.parameters, [run](const Tensors& x) { return Tensors{run(x)[1]}; }});
  f.set_jacobian({rule.parameters, [given = rule.run, triangle](const Tensors& x) {
                    return Tensors{whole_hessian(given(x), x[0].shape.size(), triangle)};
                  }});
  f.jacobian_name = "Hessian";
  f.fills_a_buffer = is_filled;
  gradient = std::make_shared<const BlackBox>(std::move(f));
}

}  // namespace jacfuzz
