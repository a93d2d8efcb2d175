// A quick look along one random tangent and cotangent, at a cost that is linear in the size. It can
// acquit a mode, and never convicts.
#pragma once

#include "oracle/oracle.h"
#include "oracle/reference/reference.h"

namespace jacfuzz {

struct Screening {
  enum class Result : std::uint8_t {
    passed,
    rough,  // Some slopes are no reference: they bend, are not finite or drown in noise.
    disputed,
  };
  Result result = Result::passed;
  Range inputs{};  // That were screened.
  Suspicion suspicion;
  bool mostly_clear = false;  // Few slopes are rough.
  bool moved = false;         // Not all of them are zero.
  // What stands if the screening has passed; it names the modes that are not offered. It is `final`
  // if a mode died or none is offered, since asking again would tell nothing more.
  Judgement judgement;
  bool final = false;

  bool passed() const { return result == Result::passed; }
};

Screening screen(const Reference& reference, Range inputs, Range outputs, int attempt);
// Of the whole Jacobian.
Screening screen(const Reference& reference, int attempt);

// Narrows a failed screening down to a few entries, by halving.
Block localise(const Reference& reference, const Screening& failed, int attempt);

}  // namespace jacfuzz
