// A look along random tangents and cotangents, at a cost that is linear in the size. It can clear a
// mode, and never finds it wrong.
#pragma once

#include <array>

#include "oracle/measure/reference.h"

namespace jacfuzz {

struct Directional {
  enum class Result : std::uint8_t {
    passed,
    rough,  // Some slopes are no reference: they bend, are not finite or drown in noise.
    disputed,
  };
  Result result = Result::passed;
  std::vector<Range> inputs;  // That were moved.
  Suspicion suspicion;
  Modes passed;
  bool mostly_clear = true;  // Few slopes are rough.
  double steepest = 0;
  DType precision = DType::f64;    // Of the values that gave the slopes.
  std::array<Answer, 2> failures;  // By mode, where it is not offered or has died.
  std::optional<Mode> unsteady;    // It has given grossly different answers to one query.
};

// Moves all inputs, and then again those arguments whose share was too small to show an error.
Directional check_directions(const Reference& reference, int attempt, bool widens_rules = true);

// Narrows a check that has not passed down to a few entries, by halving.
Block localise(const Reference& reference, const Directional& failed, int attempt);

}  // namespace jacfuzz
