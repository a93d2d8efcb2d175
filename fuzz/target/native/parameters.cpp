#include "target/native/parameters.h"

#include <algorithm>

#include "report/terminal.h"

namespace jacfuzz {
namespace {

constexpr int any_size = ParameterType::any_size;

// Such as "a vector of 3 f64".
std::string describe(const ParameterType& type) {
  const std::string dtype(name(type.dtype));
  const auto size = [&](int axis) {
    return type.sizes[axis] == any_size ? "any" : std::to_string(type.sizes[axis]);
  };
  if (type.sizes.empty()) return "a number (" + dtype + ")";
  if (type.sizes.size() == 2) return "a matrix of " + size(0) + " x " + size(1) + " " + dtype;
  return "a vector of " + (type.sizes[0] == any_size ? "" : size(0) + " ") +
         (type.other_size > 0 ? "or " + std::to_string(type.other_size) + " " : "") +
         (type.sizes[0] == any_size && type.multiple > 1
              ? "items of " + std::to_string(type.multiple) + " "
              : "") +
         dtype;
}

// `shape` has any_size for a size that varies, which no fixed size can hold.
template <class Sizes>
bool holds(const ParameterType& type, const Sizes& shape) {
  const auto same = [](int held, std::int64_t size) { return held == any_size || held == size; };
  if (type.sizes.size() == 2) return std::ranges::equal(type.sizes, shape, same);
  std::int64_t count = 1;
  for (const int size : shape) {
    count = size == any_size || count == any_size ? any_size
                                                  : std::min<std::int64_t>(count * size, INT32_MAX);
  }
  if (type.other_size > 0 && count == type.other_size) return true;
  return same(type.sizes.empty() ? 1 : type.sizes[0], count) &&
         (count == any_size || count % type.multiple == 0);
}

Signature::Kind kind_of(DType dtype) {
  if (is_float(dtype)) return Signature::Kind::real;
  return is_integer(dtype) ? Signature::Kind::integer : Signature::Kind::boolean;
}

std::string takes(const std::string& what, const Callable& callable) {
  return what + " takes " + counted(std::ssize(callable.parameters), "argument");
}

}  // namespace

void check_rules(const BlackBox& f) {
  const auto refuse = [&](const char* problem) { throw BadInput(f.name + " " + problem); };
  require(!f.name.empty(), "the function needs a name");
  if (!f.value.run) refuse("has no value");
  if (!std::ranges::any_of(f.value.parameters, is_float, &ParameterType::dtype)) {
    refuse("has no float parameter to differentiate");
  }
  if (!f.jvp.run && !f.vjp.run && !f.jacobian) refuse("has no jvp, vjp or Jacobian to check");
  if (f.jvp.run && f.vjp.run && f.jacobian) {
    refuse("has a jvp, a vjp and a Jacobian, but one check takes at most two of them");
  }
}

void check_arguments(const Callable& callable, const Tensors& args, const std::string& what) {
  if (args.size() != callable.parameters.size()) {
    throw Misuse(takes(what, callable) + ", but is given " + std::to_string(args.size()));
  }
  for (std::size_t i = 0; i < args.size(); ++i) {
    const ParameterType& type = callable.parameters[i];
    if (kind_of(type.dtype) == kind_of(args[i].dtype) && holds(type, args[i].shape)) continue;
    throw Misuse("parameter " + std::to_string(i + 1) + " of " + what + " is " + describe(type) +
                 ", but is given " + std::string(name(args[i].dtype)) + to_string(args[i].shape));
  }
}

Signature fit_signature(const BlackBox& f, Signature signature) {
  if (signature.parameters.size() != f.value.parameters.size()) {
    throw BadInput(takes(f.name, f.value) + ", but the signature has " +
                   std::to_string(signature.parameters.size()));
  }
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    Signature::Parameter& stated = signature.parameters[i];
    const ParameterType& type = f.value.parameters[i];
    require(!stated.role.complex && stated.role.set != Set::sparse,
            "complex and sparse arguments need a Python function");
    if (type.spelling == "Eigen::Isometry") stated.role.set = Set::pose;
    std::vector<int> shape;
    shape.reserve(stated.shape.size());
    for (const Signature::Axes& axes : stated.shape) {
      require(axes.group < 0,
              "a C++ function takes a fixed number of axes, so a group such as *s cannot fit");
      const bool constant = axes.length.products.empty() && !axes.broadcasts;
      shape.push_back(constant ? static_cast<int>(axes.length.offset) : any_size);
    }
    if (stated.kind != kind_of(type.dtype) || stated.dtype.value_or(type.dtype) != type.dtype ||
        !holds(type, shape)) {
      throw BadInput("the signature's " + stated.name + " does not fit parameter " +
                     std::to_string(i + 1) + " of " + f.name + ", which is " + describe(type));
    }
    stated.dtype = type.dtype;
  }
  return signature;
}

}  // namespace jacfuzz
