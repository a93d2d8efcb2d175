// The named, constant options of an op.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "jacfuzz/tensor.h"

namespace jacfuzz {

using Integers = std::vector<std::int64_t>;
// std::monostate is JSON's null, which every getter treats as absent.
using Attr = std::variant<std::monostate, bool, std::int64_t, double, std::string, Integers>;

inline Integers to_integers(const Shape& shape) { return {shape.begin(), shape.end()}; }

// Getters throw BadInput, naming the attribute, if it has the wrong type or is required and absent.
class Attrs {
 public:
  using Entry = std::pair<std::string, Attr>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries) : entries_(entries) {}

  void set(std::string_view name, Attr value);
  void erase(std::string_view name);
  // Null if absent.
  const Attr* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  int integer(std::string_view name) const;
  int integer(std::string_view name, int fallback) const;
  double real(std::string_view name, double fallback) const;
  bool flag(std::string_view name, bool fallback) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  // A single integer counts as a list of one.
  Integers integers(std::string_view name) const;
  Shape shape(std::string_view name) const;

  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attrs&) const = default;

 private:
  std::vector<Entry> entries_;
};

}  // namespace jacfuzz
