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
  std::vector<Range> inputs;  // The inputs that the tangent moves.
  Suspicion suspicion;
  Modes passed;
  bool mostly_clear = true;  // Few slopes are rough.
  double steepest = 0;
  DType precision = DType::f64;    // That of the values which gave the slopes.
  std::array<Answer, 2> failures;  // For each mode that is not offered, or has crashed.
  std::optional<Mode> unsteady;    // A mode that gave very different answers to one query.
};

// Moves all inputs, and then again those arguments whose share was too small to show an error.
Directional check_directions(const Reference& reference, int attempt, bool widens_rules = true);

// Narrows a check that has not passed down to a few entries, by halving.
Block localise(const Reference& reference, const Directional& failed, int attempt);

}  // namespace jacfuzz
