// Numbers, tensors and attributes as JSON.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "case/field.h"
#include "case/limits.h"
#include "case/validate.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

std::optional<double> as_number(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json.is_boolean()) return json.get<bool>() ? 1 : 0;
  if (!json.is_string()) return std::nullopt;
  auto word = json.get<std::string>();
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const double sign = word.starts_with('-') ? -1 : 1;
  if (word.starts_with('-') || word.starts_with('+')) word.erase(0, 1);
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word == "inf" || word == "infinity") return sign * std::numeric_limits<double>::infinity();
  return std::nullopt;
}

// As the dtype stores it; absent if it cannot.
std::optional<double> as_element(const Json& json, DType dtype) {
  const std::optional<double> x = as_number(json);
  if (!x) return std::nullopt;
  if (is_float(dtype)) return round_to(dtype, *x);
  // The conversion rounds 2^53 + 1 down to the largest exact integer.
  const bool rounded =
      std::abs(*x) == 0x1p53 && json.get<std::int64_t>() != static_cast<std::int64_t>(*x);
  if (rounded || !holds_exactly(dtype, *x)) return std::nullopt;
  return *x + 0.0;
}

void read_elements(const Field& list, Tensor& tensor) {
  for (std::size_t i = 0; i < list.json().size(); ++i) {
    const std::optional<double> x = as_element(list.json()[i], tensor.dtype);
    if (!x) list.at(i).expected(element_kind(tensor.dtype));
    tensor.data.push_back(*x);
  }
}

void read_nested(const Field& list, int axis, Tensor& tensor) {
  const int size = tensor.shape[axis];
  if (!list.json().is_array() || std::cmp_not_equal(list.json().size(), size)) {
    list.fail("the shape " + to_string(tensor.shape) + " needs a list of " + std::to_string(size) +
              " here");
  }
  if (axis + 1 == tensor.shape.rank()) {
    read_elements(list, tensor);
    return;
  }
  for (int i = 0; i < size; ++i) read_nested(list.at(i), axis + 1, tensor);
}

void read_data(const Field& data, Tensor& tensor) {
  const Json& json = data.json();
  if (json.is_array() && !json.empty() && json.front().is_array() && tensor.shape.rank() > 1) {
    read_nested(data, 0, tensor);
    return;
  }
  if (json.is_array()) {
    read_elements(data, tensor);
  } else if (const std::optional<double> x = as_element(json, tensor.dtype)) {
    tensor.data.push_back(*x);
  } else {
    data.expected(json.is_number() ? element_kind(tensor.dtype) : "a list of numbers");
  }
  if (std::cmp_not_equal(tensor.data.size(), tensor.shape.size())) {
    data.fail("has " + std::to_string(tensor.data.size()) + " elements, but the shape " +
              to_string(tensor.shape) + " needs " + std::to_string(tensor.shape.size()));
  }
}

Shape read_shape(const Field& field) {
  Shape shape;
  for (const Field& size : field.items(Shape::max_rank)) {
    if (size.json().is_number() && size.json().get<double>() > max_case_elements) {
      size.fail("more elements than the limit of " + std::to_string(max_case_elements));
    }
    shape.push_back(static_cast<int>(size.integer(0, max_case_elements)));
  }
  if (const std::string cause = shape_problem(shape); !cause.empty()) field.fail(cause);
  return shape;
}

DType read_dtype(const Field& field) {
  const std::optional<DType> dtype = parse_dtype(field.text());
  if (dtype && *dtype != DType::extended) return *dtype;
  field.fail(unknown_name("dtype", field.text(),
                          {"f16", "bf16", "f32", "f64", "i8", "u8", "i32", "i64", "bool"}));
}

void flatten(const Field& field, Integers& integers) {
  if (!field.json().is_array()) {
    integers.push_back(field.integer());
    return;
  }
  for (const Field& item : field.items(max_list_length)) flatten(item, integers);
}

Attr read_attr(const Field& field) {
  const Json& json = field.json();
  if (json.is_null()) return {};
  if (json.is_boolean()) return field.flag();
  if (json.is_number_integer()) return field.integer();
  if (const std::optional<double> x = as_number(json)) return *x;
  if (json.is_string()) return field.text();
  if (!json.is_array()) field.expected("a number, a string, a bool or a list of integers");
  Integers integers;
  flatten(field, integers);
  return integers;
}

}  // namespace

Json number_to_json(double x) {
  if (std::isfinite(x)) return x;
  return std::isnan(x) ? "nan" : x > 0 ? "inf" : "-inf";
}

double number_from_json(const Json& json, const std::string& place) {
  const std::optional<double> x = as_number(json);
  if (!x) Field(json, place).expected(element_kind(DType::f64));
  return *x;
}

Json tensor_to_json(const Tensor& tensor) {
  Json::array_t data;
  data.reserve(tensor.data.size());
  for (const double x : tensor.data) {
    if (tensor.dtype == DType::boolean) {
      data.emplace_back(x != 0);
    } else if (is_integer(tensor.dtype) && std::abs(x) < 0x1p63) {
      data.emplace_back(static_cast<std::int64_t>(x));
    } else {
      data.push_back(number_to_json(x));
    }
  }
  Json json = {{"dtype", name(tensor.dtype)}, {"shape", to_integers(tensor.shape)}};
  json["data"] = std::move(data);
  return json;
}

Tensor tensor_from_json(const Json& json, const std::string& place, bool with_data) {
  const Field field(json, place);
  Tensor tensor{.dtype = read_dtype(field.at("dtype")), .shape = read_shape(field.at("shape"))};
  if (with_data) read_data(field.at("data"), tensor);
  return tensor;
}

Json attrs_to_json(const Attrs& attrs) {
  const auto to_json = []<class T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return nullptr;
    } else if constexpr (std::is_same_v<T, double>) {
      return number_to_json(value);
    } else {
      return value;
    }
  };
  Json json = Json::object();
  for (const Attrs::Entry& entry : attrs) json[entry.first] = std::visit(to_json, entry.second);
  return json;
}

Attrs attrs_from_json(const Json& json, const std::string& place) {
  Attrs attrs;
  for (const auto& [name, value] : Field(json, place).members(max_list_length)) {
    attrs.set(name, read_attr(value));
  }
  return attrs;
}

}  // namespace jacfuzz
