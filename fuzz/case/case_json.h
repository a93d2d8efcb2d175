// Cases, tensors and numbers as JSON. Readers throw BadInput, starting with the field's place.
#pragma once

#include <string>

#include "case/case.h"
#include "case/json_text.h"

namespace jacfuzz {

class Field;

inline constexpr int case_format = 1;

// Throws if the object's `format` is one that this release cannot read.
void check_format(const Field& root);

// A number, or "nan", "inf" or "-inf".
Json number_to_json(double x);
// Also takes true and false.
double number_from_json(const Json& json, const std::string& place = "number");

// {"dtype", "shape", "data"}
Json tensor_to_json(const Tensor& tensor);
// Rounds the data to a float dtype. Other fields of the object are ignored.
Tensor tensor_from_json(const Json& json, const std::string& place = "tensor",
                        bool with_data = true);

// Files list no more numbers than this for a tensor.
inline constexpr int longest_listed_tensor = 20'000;

Json layout_to_json(Layout layout);
Layout read_layout(const Field& field);
Json input_to_json(const Input& input);
Input read_input(const Field& field);
// Whether the input is long enough to be stored as its recipe, and still equals it.
bool follows_its_recipe(const Input& input);

Json attrs_to_json(const Attrs& attrs);
Attrs attrs_from_json(const Json& json, const std::string& place = "attrs");

// Leaves out what has its default value, except `wrt`.
Json case_to_json(const Case& c);
// Checks all that needs no catalogue; check_ops in case/validate.h does the rest. `place` is where
// the case stands in its file, such as "case", and is empty at the top.
Case case_from_json(const Json& json, const std::string& place = "");

}  // namespace jacfuzz
