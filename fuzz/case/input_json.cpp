// An input's numbers are a list, or for a large one a recipe or base64.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "case/field.h"
#include "support/base64.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr int longest_list_beside_a_recipe = 64;
constexpr auto layout_names =
    std::to_array<std::string_view>({"contiguous", "transposed", "strided"});

int position_in(std::span<const std::string_view> names, const char* what, const Field& field) {
  const auto found = std::ranges::find(names, field.text());
  if (found == names.end())
    field.fail(unknown_name(what, field.text(), {names.begin(), names.end()}));
  return static_cast<int>(found - names.begin());
}

Recipe read_recipe(const Field& field) {
  field.allow_only({"kind", "seed", "offset", "scale", "rounded_to"});
  const auto number = [&](const char* name) {
    const double value = number_from_json(field.at(name).json(), field.at(name).place());
    if (!std::isfinite(value)) field.at(name).fail("is not finite");
    return value;
  };
  const std::optional<DType> dtype = parse_dtype(field.at("rounded_to").text());
  if (!dtype || *dtype == DType::extended) field.at("rounded_to").fail("is no dtype");
  return {static_cast<Recipe::Kind>(position_in(recipe_kinds, "kind", field.at("kind"))),
          static_cast<std::uint32_t>(field.at("seed").integer(0, UINT32_MAX)), number("offset"),
          number("scale"), *dtype};
}

}  // namespace

Json layout_to_json(Layout layout) { return layout_names[static_cast<int>(layout)]; }

Layout read_layout(const Field& field) {
  return static_cast<Layout>(position_in(layout_names, "layout", field));
}

bool follows_its_recipe(const Input& input) {
  const auto& [dtype, shape, data] = input.tensor;
  return input.recipe && std::ssize(data) > longest_list_beside_a_recipe &&
         data == make_data(*input.recipe, dtype, shape);
}

Json input_to_json(const Input& input) {
  const Tensor& tensor = input.tensor;
  const bool by_recipe = follows_its_recipe(input);
  const bool listed = !by_recipe && std::ssize(tensor.data) <= longest_listed_tensor;
  Json json = {{"name", input.name}};
  json.update(tensor_to_json(listed ? tensor : Tensor{tensor.dtype, tensor.shape}));
  if (!listed) json.erase("data");
  if (const std::optional<Recipe>& recipe = input.recipe; recipe && by_recipe) {
    json["recipe"] = {{"kind", recipe_kinds[static_cast<int>(recipe->kind)]},
                      {"seed", recipe->seed},
                      {"offset", recipe->offset},
                      {"scale", recipe->scale},
                      {"rounded_to", name(recipe->rounded_to)}};
  } else if (!listed) {
    json["base64"] = encode_numbers(tensor.data);
  }
  if (input.layout != Layout::contiguous) json["layout"] = layout_to_json(input.layout);
  if (input.role.complex) json["complex"] = true;
  if (input.role.set != Set::any) json["set"] = set_names[static_cast<int>(input.role.set)];
  if (input.role.weight) json["weight"] = true;
  if (input.role.tangent) json["tangent"] = true;
  return json;
}

Input read_input(const Field& field) {
  field.allow_only({"name", "dtype", "shape", "data", "recipe", "base64", "layout", "complex",
                    "set", "weight", "tangent", "note"});
  const std::optional<Field> recipe = field.find("recipe");
  const std::optional<Field> base64 = field.find("base64");
  if ((recipe && base64) || ((recipe || base64) && field.find("data")))
    field.fail("give only one of data, recipe and base64");
  Input input{field.at("name").text(),
              tensor_from_json(field.json(), field.place(), !recipe && !base64)};
  auto& [dtype, shape, data] = input.tensor;
  if (recipe) data = make_data(input.recipe.emplace(read_recipe(*recipe)), dtype, shape);
  if (base64) {
    data = decode_numbers(base64->text()).value_or(data);
    if (std::ssize(data) != shape.size())
      base64->fail("expected " + std::to_string(shape.size()) + " little-endian doubles");
    round_to(dtype, data);
  }
  if (const auto layout = field.find("layout")) input.layout = read_layout(*layout);
  if (const auto complex = field.find("complex")) input.role.complex = complex->flag();
  if (const auto set = field.find("set"))
    input.role.set = static_cast<Set>(position_in(set_names, "set", *set));
  if (const auto weight = field.find("weight")) input.role.weight = weight->flag();
  if (const auto tangent = field.find("tangent")) input.role.tangent = tangent->flag();
  return input;
}

}  // namespace jacfuzz
