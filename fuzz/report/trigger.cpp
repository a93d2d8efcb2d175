#include "report/trigger.h"

#include <algorithm>

namespace jacfuzz {

Triggers::Triggers(std::initializer_list<Trigger> triggers) {
  for (const Trigger trigger : triggers) add(trigger);
}

Triggers Triggers::named(const std::vector<std::string>& names) {
  Triggers triggers;
  for (std::size_t k = 0; k < trigger_names.size(); ++k) {
    if (std::ranges::count(names, trigger_names[k]) > 0) triggers.add(static_cast<Trigger>(k));
  }
  return triggers;
}

std::vector<std::string> Triggers::names() const {
  std::vector<std::string> names;
  for (std::size_t k = 0; k < trigger_names.size(); ++k) {
    if (has(static_cast<Trigger>(k))) names.emplace_back(trigger_names[k]);
  }
  return names;
}

std::string Triggers::in_words() const {
  constexpr std::array<const char*, trigger_names.size()> words{
      "an element that is 0",
      "a singular matrix",
      "two elements of one magnitude",
      "a particular value",
      "values of about the signs and sizes shown",
      "very large or very small values",
      "a dtype below f64",
      "memory that is not contiguous",
      "an empty tensor",
      "an axis of 8 or more",
      "some of the shapes or options shown",
      "the compiler"};
  std::string text;
  for (std::size_t k = 0; k < words.size(); ++k) {
    if (has(static_cast<Trigger>(k))) text += (text.empty() ? "" : "; ") + std::string(words.at(k));
  }
  return text;
}

unsigned Triggers::kinds() const {
  using enum Trigger;
  const bool magnitude = has(range) || has(extreme);
  // A fault that needs both a range and a low precision is one overflow, and so one kind.
  const std::array kinds{has(zero) || has(singular),
                         has(tie),
                         has(exact),
                         magnitude,
                         has(low_precision) && !magnitude,
                         has(layout),
                         has(Trigger::empty) || has(large) || has(call),
                         has(compiled)};
  unsigned bits = 0;
  for (std::size_t k = 0; k < kinds.size(); ++k) bits |= kinds[k] ? 1U << k : 0;
  return bits;
}

}  // namespace jacfuzz
