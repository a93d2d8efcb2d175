// What a target needs to know of a finding, to write a program that shows it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace jacfuzz {

enum class Mode : std::uint8_t;

struct ScriptSubject {
  // An entry of the derivative, in flat positions. Its inputs are one for each order, innermost
  // first, and then those that move with the last.
  struct Entry {
    int output;
    std::vector<int> inputs;
    double got;
    double expected;  // NaN where any finite number would do.
    bool in_f64;
  };

  std::string comment;
  std::string verdict;
  std::string detail;
  std::string convention;
  bool by_vmap = false;
  // Each lists its modes outermost first, and the entry's comes first. None for the plain call.
  std::vector<std::vector<Mode>> nestings;
  std::optional<Entry> entry;
  double cotangent_factor = 1;  // By which the convention scales the cotangent.
};

}  // namespace jacfuzz
