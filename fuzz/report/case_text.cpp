#include "report/case_text.h"

#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "support/number.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

using Lines = std::vector<std::string>;

// With the fewest digits that round back to the same value of the dtype.
std::string element_text(DType dtype, double x) {
  if (dtype == DType::boolean) return x != 0 ? "true" : "false";
  if (is_integer(dtype)) return std::to_string(static_cast<std::int64_t>(x));
  for (int digits = 1; dtype != DType::f64 && digits < 10; ++digits) {
    const std::string text = number_text(x, digits);
    double shorter = 0;
    read_number(text, shorter);
    if (round_to(dtype, shorter) == x) return number_text(shorter);
  }
  return number_text(x);
}

std::string data_text(const Tensor& tensor, int max_elements) {
  const int size = static_cast<int>(tensor.data.size());
  if (size == 0) return "[]";
  std::string text;
  for (int i = 0; i < size; ++i) {
    // The number of axes on which this element starts a new list.
    std::size_t starts = 0;
    for (int axis = tensor.shape.rank() - 1, stride = 1; axis >= 0; --axis, ++starts) {
      stride *= tensor.shape[axis];
      if (i % stride != 0) break;
    }
    if (i > 0) text += std::string(starts, ']') + ", ";
    if (i == max_elements) return text + "... " + std::to_string(size - i) + " more]";
    text += std::string(starts, '[') + element_text(tensor.dtype, tensor.data[i]);
  }
  return text + std::string(tensor.shape.rank(), ']');
}

std::string layout_text(Layout layout) {
  return layout == Layout::transposed ? "transposed" : "strided";
}

std::string input_line(const Input& input, int max_elements) {
  const Tensor& tensor = input.tensor;
  std::string line = input.name + ": " + std::string(name(tensor.dtype)) + to_string(tensor.shape) +
                     " = " + data_text(tensor, max_elements);
  if (input.layout != Layout::contiguous) line += "  # " + layout_text(input.layout);
  if (input.role.complex) line += "  # real and imaginary parts";
  if (input.role.set != Set::any)
    line += "  # " + std::string(set_names[static_cast<int>(input.role.set)]);
  return line;
}

void add_steps(const std::vector<Step>& program, const std::string& indent, Lines& lines) {
  for (const Step& step : program) {
    std::vector<std::string> args = step.args;
    const Json attrs = attrs_to_json(step.attrs);
    for (const auto& attr : attrs.items()) {
      args.push_back(attr.key() + "=" +
                     attr.value().dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    lines.push_back(indent + join(step.out, ", ") + " = " + step.op + "(" + join(args, ", ") + ")");
    for (const Body& body : step.bodies) {
      lines.push_back(indent + "  body(" + join(body.params, ", ") + "):");
      add_steps(body.program, indent + "    ", lines);
      if (!body.outputs.empty()) lines.push_back(indent + "    return " + join(body.outputs, ", "));
    }
  }
}

std::string request_line(const Case& c) {
  std::string line =
      "differentiate " + join(c.result_names(), ", ") + " with respect to " + join(c.wrt, ", ");
  if (c.order > 1) line += "; to order " + std::to_string(c.order);
  for (const auto& [input, axis] : c.vmap) {
    line += "; vmap over axis " + std::to_string(axis) + " of " + input;
  }
  if (c.batched_directions) line += "; vmap over tangents and cotangents";
  if (c.compiled) line += "; compiled" + (c.compiler.empty() ? "" : " by " + c.compiler);
  if (c.direction_layout != Layout::contiguous) {
    line += "; " + layout_text(c.direction_layout) + " tangents and cotangents";
  }
  return line;
}

}  // namespace

Lines case_lines(const Case& c, int max_elements) {
  Lines lines;
  for (const Input& input : c.inputs) lines.push_back(input_line(input, max_elements));
  add_steps(c.program, "", lines);
  lines.push_back(request_line(c));
  for (std::string& line : lines) line = printable(line);
  return lines;
}

}  // namespace jacfuzz
