#include "target/native/input_code.h"

#include <cmath>
#include <span>

#include "case/case_json.h"
#include "report/summary.h"
#include "support/text.h"
#include "target/native/chart.h"

namespace jacfuzz {
namespace {

std::string scalar_type(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (is_integer(dtype)) return dtype == DType::i32 ? "int" : "std::int64_t";
  return dtype == DType::f64 ? "double" : "float";
}

// The end of a name such as Eigen::VectorXd.
std::string eigen_suffix(DType dtype) {
  const std::string scalar = scalar_type(dtype);
  return is_float(dtype) || dtype == DType::i32 ? scalar.substr(0, 1) : "<" + scalar + ">";
}

std::string literal(DType dtype, double x) {
  if (dtype == DType::boolean) return x != 0 ? "true" : "false";
  if (is_integer(dtype)) return std::to_string(static_cast<std::int64_t>(x));
  if (std::isnan(x)) return "NAN";
  if (std::isinf(x)) return x > 0 ? "INFINITY" : "-INFINITY";
  std::string text = number_text(x, dtype == DType::f64 ? 0 : 9);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return dtype == DType::f64 ? text : text + "F";
}

std::string list(DType dtype, std::span<const double> elements) {
  std::vector<std::string> literals;
  for (const double x : elements) literals.push_back(literal(dtype, x));
  return "{" + join(literals, ", ") + "}";
}

std::string type_name(const ParameterType& type) {
  const DType dtype = type.dtype;
  if (type.sizes.empty()) return scalar_type(dtype);
  const int rows = type.sizes[0];
  if (!type.item.empty()) {
    const std::string count = rows < 0 ? "" : ", " + std::to_string(rows / type.multiple);
    return type.spelling + "<" + type_name(type.item[0]) + count + ">";
  }
  if (type.spelling == "Eigen::Quaternion") return type.spelling + eigen_suffix(dtype);
  if (type.spelling == "Eigen::Isometry")
    return type.spelling + std::to_string(rows - 1) + eigen_suffix(dtype);
  const bool is_vector = type.sizes.size() == 1;
  if (rows == type.sizes.back() && (rows < 0 || (rows >= 2 && rows <= 4))) {
    return (is_vector ? "Eigen::Vector" : "Eigen::Matrix") +
           (rows < 0 ? "X" : std::to_string(rows)) + eigen_suffix(dtype);
  }
  const auto size = [](int n) { return n < 0 ? "Eigen::Dynamic" : std::to_string(n); };
  return "Eigen::Matrix<" + scalar_type(dtype) + ", " + size(rows) + ", " +
         size(is_vector ? 1 : type.sizes[1]) + ">";
}

// What follows the name of a type, or of a variable of that type.
std::string initialiser(const ParameterType& type, std::span<const double> data,
                        const Shape& shape) {
  const DType dtype = type.dtype;
  if (!type.item.empty()) {
    const ParameterType& item = type.item[0];
    if (item.sizes.empty()) return list(dtype, data);
    Shape of_an_item;
    for (const int size : item.sizes) of_an_item.push_back(size);
    std::vector<std::string> items;
    for (std::size_t first = 0; first < data.size(); first += type.multiple) {
      items.push_back(type_name(item) +
                      initialiser(item, data.subspan(first, type.multiple), of_an_item));
    }
    return "{" + join(items, ", ") + "}";
  }
  if (type.spelling == "Eigen::Quaternion")
    return "(Eigen::Vector4" + eigen_suffix(dtype) + list(dtype, data) + ")";
  if (type.sizes.size() == 1) {
    if (data.empty()) return "";
    return type.sizes[0] < 0 ? "{" + list(dtype, data) + "}" : list(dtype, data);
  }
  const std::size_t cols = shape[1];
  if (data.empty()) return "(" + std::to_string(shape[0]) + ", " + std::to_string(cols) + ")";
  std::vector<std::string> rows;
  for (std::size_t first = 0; first < data.size(); first += cols)
    rows.push_back(list(dtype, data.subspan(first, cols)));
  const std::string matrix = "{" + join(rows, ", ") + "}";
  return type.spelling == "Eigen::Isometry"
             ? "(Eigen::Matrix" + std::to_string(cols) + eigen_suffix(dtype) + matrix + ")"
             : matrix;
}

std::string declaration(const ParameterType& type, const std::string& name, const Tensor& tensor) {
  return type_name(type) + " " + name +
         (type.sizes.empty() ? " = " + literal(type.dtype, tensor.data[0])
                             : initialiser(type, tensor.data, tensor.shape));
}

}  // namespace

std::string input_code(const BlackBox& f, const Case& whole) {
  const Case c = without_tangents(whole);
  const std::vector<std::string>& args = c.program[0].args;
  if (std::ranges::any_of(c.inputs, follows_its_recipe))
    return "// The inputs are too long to print. Save the report, and:\njacfuzz::replay(f, "
           "report);\n";
  std::string code;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Tensor& tensor = c.find_input(args[i])->tensor;
    code += "const " + declaration(f.value.parameters[i], args[i], tensor) + ";\n";
  }
  std::vector<std::string> fixed;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (is_float(f.value.parameters[i].dtype) && std::ranges::count(c.wrt, args[i]) == 0)
      fixed.push_back(std::to_string(i));
  }
  const std::string options = fixed.empty() ? "" : "{.fixed = {" + join(fixed, ", ") + "}}, ";
  std::string function = "f";
  while (c.find_input(function) != nullptr) function += '_';
  const std::string comment = function == "f" ? "" : "  // " + function + " is your function.";
  return code + "jacfuzz::check(" + function + ", " + options + join(args, ", ") + ");" + comment +
         "\n";
}

}  // namespace jacfuzz
