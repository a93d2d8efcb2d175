// What a finding needs in order to show.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jacfuzz {

enum class Trigger : std::uint8_t {
  zero,
  singular,
  tie,
  exact,
  range,
  extreme,
  low_precision,
  layout,
  empty,
  large,
  call,
  compiled
};

inline constexpr auto trigger_names =
    std::to_array<std::string_view>({"zero", "singular", "tie", "exact", "range", "extreme",
                                     "narrow", "layout", "empty", "large", "call", "compiled"});

// Empty if any input will do.
class Triggers {
 public:
  Triggers() = default;
  Triggers(std::initializer_list<Trigger> triggers);
  // Passes over names that a later release may have added.
  static Triggers named(const std::vector<std::string>& names);

  void add(Trigger trigger) { bits_ |= bit(trigger); }
  bool has(Trigger trigger) const { return (bits_ & bit(trigger)) != 0; }
  bool empty() const { return bits_ == 0; }
  std::vector<std::string> names() const;

  std::string in_words() const;
  // A bit for each kind of trigger. One fault can show through any trigger of a kind, as an
  // overflow does through `range` in f32 and `extreme` in f64. Fingerprints store these.
  unsigned kinds() const;

 private:
  static unsigned bit(Trigger trigger) { return 1U << static_cast<unsigned>(trigger); }

  unsigned bits_ = 0;
};

}  // namespace jacfuzz
