#include "case/field.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "case/limits.h"
#include "jacfuzz/tensor.h"
#include "support/text.h"

namespace jacfuzz {

void Field::fail(const std::string& cause) const {
  throw BadInput(place_.empty() ? cause : place_ + ": " + cause);
}

void Field::expected(const std::string& what) const {
  const std::string got = json_->is_array()    ? "a list"
                          : json_->is_object() ? "an object"
                          : json_->is_string() ? in_quotes(text())
                                               : json_->dump();
  fail("expected " + what + ", got " + got);
}

void Field::allow_only(const std::vector<std::string>& names) const {
  if (!json_->is_object()) expected("an object");
  for (auto item = json_->begin(); item != json_->end(); ++item) {
    if (std::ranges::find(names, item.key()) == names.end()) {
      fail(unknown_name("field", item.key(), names));
    }
  }
}

Field Field::member(const std::string& name, const Json& value) const {
  const std::string quoted = in_quotes(name);
  return {value, (place_.empty() ? "" : place_ + ".") + quoted.substr(1, quoted.size() - 2)};
}

std::optional<Field> Field::find(const std::string& name) const {
  if (!json_->is_object()) expected("an object");
  const auto found = json_->find(name);
  if (found == json_->end() || found->is_null()) return std::nullopt;
  return member(name, *found);
}

Field Field::at(const std::string& name) const {
  std::optional<Field> found = find(name);
  if (!found) fail("the field " + in_quotes(name) + " is missing");
  return *std::move(found);
}

Field Field::at(std::size_t index) const {
  return {json_->at(index), place_ + "[" + std::to_string(index) + "]"};
}

std::vector<std::pair<std::string, Field>> Field::members(int limit) const {
  if (!json_->is_object()) expected("an object");
  if (std::cmp_greater(json_->size(), limit)) {
    fail("more members than the limit of " + std::to_string(limit));
  }
  std::vector<std::pair<std::string, Field>> members;
  for (auto item = json_->begin(); item != json_->end(); ++item) {
    members.emplace_back(item.key(), member(item.key(), *item));
  }
  return members;
}

std::vector<Field> Field::items(int limit) const {
  if (!json_->is_array()) expected("a list");
  if (std::cmp_greater(json_->size(), limit)) {
    fail(std::to_string(json_->size()) + " entries are over the limit of " + std::to_string(limit));
  }
  std::vector<Field> items;
  items.reserve(json_->size());
  for (std::size_t i = 0; i < json_->size(); ++i) items.push_back(at(i));
  return items;
}

bool Field::flag() const {
  if (!json_->is_boolean()) expected("true or false");
  return json_->get<bool>();
}

const std::string& Field::text() const {
  if (!json_->is_string()) expected("a string");
  return json_->get_ref<const std::string&>();
}

std::int64_t Field::integer(std::int64_t low, std::int64_t high) const {
  bool exact = json_->is_number();
  if (json_->is_number_unsigned()) {
    exact = json_->get<std::uint64_t>() <= INT64_MAX;
  } else if (json_->is_number_float()) {
    const auto x = json_->get<double>();
    exact = x == std::trunc(x) && std::abs(x) <= 0x1p53;
  }
  const std::int64_t value = exact ? json_->get<std::int64_t>() : 0;
  if (exact && value >= low && value <= high) return value;
  if (low == INT64_MIN) expected("an integer");
  expected("an integer from " + std::to_string(low) + " to " + std::to_string(high));
}

std::vector<std::string> Field::names() const {
  if (json_->is_string()) return {text()};
  if (!json_->is_array()) expected("a list of names");
  std::vector<std::string> names;
  for (const Field& item : items(max_list_length)) names.push_back(item.text());
  return names;
}

}  // namespace jacfuzz
