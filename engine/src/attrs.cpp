#include "jacfuzz/attrs.h"

#include <cmath>

namespace jacfuzz {
namespace {

// Far beyond any tensor, and small enough that sums of a few attributes fit an int.
constexpr double max_integer = 1 << 28;

[[noreturn]] void reject(std::string_view name, const char* problem) {
  throw BadInput("attribute \"" + std::string(name) + "\" " + problem);
}

int checked_integer(std::string_view name, double value) {
  if (value != std::trunc(value)) reject(name, "must be an integer");
  if (std::abs(value) > max_integer) reject(name, "is too large");
  return static_cast<int>(value);
}

std::optional<double> as_number(const Attr& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

template <class T>
T get(const Attr* value, std::string_view name, T fallback, const char* problem) {
  if (value == nullptr) return fallback;
  if (!std::holds_alternative<T>(*value)) reject(name, problem);
  return std::get<T>(*value);
}

}  // namespace

void Attrs::set(std::string_view name, Attr value) {
  for (Entry& entry : entries_) {
    if (entry.first != name) continue;
    entry.second = std::move(value);
    return;
  }
  entries_.emplace_back(name, std::move(value));
}

void Attrs::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Attr* Attrs::find(std::string_view name) const {
  for (const auto& [key, value] : entries_) {
    if (key == name) return std::holds_alternative<std::monostate>(value) ? nullptr : &value;
  }
  return nullptr;
}

int Attrs::integer(std::string_view name) const {
  const Attr* value = find(name);
  if (value == nullptr) reject(name, "is required");
  const std::optional<double> number = as_number(*value);
  if (!number) reject(name, "must be an integer");
  return checked_integer(name, *number);
}

int Attrs::integer(std::string_view name, int fallback) const {
  return has(name) ? integer(name) : fallback;
}

double Attrs::real(std::string_view name, double fallback) const {
  const Attr* value = find(name);
  if (value == nullptr) return fallback;
  if (const std::optional<double> number = as_number(*value)) return *number;
  const auto* text = std::get_if<std::string>(value);
  if (text != nullptr && *text == "inf") return HUGE_VAL;
  if (text != nullptr && *text == "-inf") return -HUGE_VAL;
  reject(name, "must be a number");
}

bool Attrs::flag(std::string_view name, bool fallback) const {
  return get(find(name), name, fallback, "must be true or false");
}

std::string Attrs::text(std::string_view name, std::string_view fallback) const {
  return get(find(name), name, std::string(fallback), "must be a string");
}

Integers Attrs::integers(std::string_view name) const {
  const Attr* value = find(name);
  if (value == nullptr) reject(name, "is required");
  if (const auto* list = std::get_if<Integers>(value)) return *list;
  if (!as_number(*value)) reject(name, "must be an integer or a list of integers");
  return {integer(name)};
}

Shape Attrs::shape(std::string_view name) const {
  Shape shape;
  for (const std::int64_t size : integers(name)) {
    if (size < 0) reject(name, "has a negative size");
    shape.push_back(checked_integer(name, static_cast<double>(size)));
  }
  return shape;
}

}  // namespace jacfuzz
