// What the public headers leave out of line, so that a user's file compiles quickly.
#include "jacfuzz/black_box.h"

#include <Eigen/Core>
#include <cmath>

#include "target/native/parameters.h"

namespace jacfuzz {

BlackBox::BlackBox() = default;
BlackBox::BlackBox(std::string function_name, Callable function)
    : name(std::move(function_name)), value(std::move(function)) {}
BlackBox::BlackBox(const BlackBox&) = default;
BlackBox::BlackBox(BlackBox&&) noexcept = default;
BlackBox& BlackBox::operator=(const BlackBox&) = default;
BlackBox& BlackBox::operator=(BlackBox&&) noexcept = default;
BlackBox::~BlackBox() = default;

void BlackBox::set_jacobian(Callable rule) {
  jacobian = [what = "the Jacobian of " + name, rule = std::move(rule)](
                 const Tensors& args, const std::vector<bool>& /*wanted*/) {
    check_arguments(rule, args, what);
    return Linearisation{rule.run(args)};
  };
}

void BlackBox::set_plus(int argument, Callable move, int tangent_size) {
  const std::string what = "the plus of argument " + std::to_string(argument) + " of " + name;
  if (argument < 0 || argument >= std::ssize(value.parameters) ||
      !is_float(value.parameters[argument].dtype))
    throw BadInput(what + ": there is no such float argument; they count from 0");
  if (move.parameters.size() != 2 || !is_float(move.parameters[1].dtype) ||
      move.parameters[1].sizes.size() > 1)
    throw BadInput(what + " must take the argument, and a number or a vector");
  std::vector<int>& sizes = move.parameters[1].sizes;
  if (!sizes.empty() && sizes[0] == ParameterType::any_size) sizes[0] = tangent_size;
  plus.resize(value.parameters.size());
  plus[argument] = std::move(move);
}

void BlackBox::set_minus(int result, Callable measure) {
  constexpr int most_results = 1000;
  if (result < 0 || result >= most_results || measure.parameters.size() != 2)
    throw BadInput("the minus of " + name +
                   " must be for one of its results, and take two of them");
  minus.resize(std::max<std::size_t>(minus.size(), result + 1));
  minus[result] = std::move(measure);
}

namespace detail {

double* add_tensor(Tensors& tensors, DType dtype, const Shape& shape) {
  return tensors.emplace_back(Tensor{dtype, shape, std::vector<double>(shape.size())}).data.data();
}

void append_argument(Tensors& args, Tensors items) {
  if (items.size() == 1) {
    args.push_back(std::move(items[0]));
    return;
  }
  Tensor& all = args.emplace_back(Tensor{items.empty() ? DType::f64 : items[0].dtype});
  for (const Tensor& item : items)
    all.data.insert(all.data.end(), item.data.begin(), item.data.end());
  all.shape = items.empty() ? Shape{0} : Shape{static_cast<int>(items.size())} + items[0].shape;
}

int fixed_size_of(const ParameterType& type) {
  int count = 1;
  for (const int size : type.sizes) {
    require(size > 0, "the items of a std::vector or std::array parameter need a fixed size");
    count *= size;
  }
  return count;
}

Tensor item_of(const Tensor& list, const ParameterType& type, std::size_t position) {
  Tensor item{list.dtype};
  for (const int size : type.sizes) item.shape.push_back(size);
  const auto first = list.data.begin() + static_cast<std::ptrdiff_t>(position) * item.shape.size();
  item.data.assign(first, first + item.shape.size());
  return item;
}

Tensor product(const Tensor& a, const Tensor& b) {
  using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Tensor c{DType::f64, {a.shape[0], b.shape[1]}};
  c.data.resize(c.shape.size());
  Rows::Map(c.data.data(), a.shape[0], b.shape[1]) =
      Rows::Map(a.data.data(), a.shape[0], a.shape[1])
          .lazyProduct(Rows::Map(b.data.data(), b.shape[0], b.shape[1]));
  return c;
}

Tensor full_of_nan(DType dtype, const Shape& shape) {
  return {dtype, shape, std::vector<double>(shape.size(), NAN)};
}

}  // namespace detail
}  // namespace jacfuzz
