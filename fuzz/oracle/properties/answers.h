// Asks each mode for a block of the Jacobian. A mode has to answer, and to leave the value alone.
#pragma once

#include <array>
#include <optional>

#include "oracle/probe/claim.h"

namespace jacfuzz {

struct Answers {
  std::array<std::optional<Matrix>, 2> claims;  // By mode.
  std::vector<Judgement> exceptions;            // Each may yet be excused.
  Judgement failures;                           // All other reasons why a mode has no claim.

  std::optional<Matrix>& operator[](Mode mode) { return claims[static_cast<int>(mode)]; }
  bool any() const { return claims[0] || claims[1] || !exceptions.empty(); }
};

Answers ask_modes(const Subject& subject, const Block& block);

// A mode may refuse a point where no derivative exists, so this keeps only the exceptions that are
// raised beside it too.
void excuse_at_a_singular_point(const Subject& subject, std::vector<Judgement>& exceptions);

}  // namespace jacfuzz
