// A JSON value that knows its place in the document, so that every error can name it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "case/json_text.h"

namespace jacfuzz {

// Each getter throws BadInput if the value is of another kind.
class Field {
 public:
  Field(const Json& json, std::string place) : json_(&json), place_(std::move(place)) {}

  const Json& json() const { return *json_; }
  const std::string& place() const { return place_; }
  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void expected(const std::string& what) const;

  // Throws if the object has any other member.
  void allow_only(const std::vector<std::string>& names) const;
  // A null member counts as absent.
  std::optional<Field> find(const std::string& name) const;
  Field at(const std::string& name) const;
  Field at(std::size_t index) const;
  std::vector<std::pair<std::string, Field>> members(int limit) const;
  std::vector<Field> items(int limit) const;

  bool flag() const;
  const std::string& text() const;
  // Also takes a whole number written as 2.0.
  std::int64_t integer(std::int64_t low = INT64_MIN, std::int64_t high = INT64_MAX) const;
  // A single name counts as a list of one.
  std::vector<std::string> names() const;

 private:
  Field member(const std::string& name, const Json& value) const;

  const Json* json_;
  std::string place_;
};

}  // namespace jacfuzz
