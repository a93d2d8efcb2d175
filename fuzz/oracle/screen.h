// A quick look along one random tangent and cotangent, at a cost that is linear in the size.
#pragma once

#include "oracle/claim.h"
#include "oracle/oracle.h"

namespace jacfuzz {

struct Screening {
  enum class Result : std::uint8_t {
    passed,
    rough,  // The difference is no reference: it bends, is not finite or drowns in noise.
    disputed,
  };
  Result result = Result::passed;
  Suspicion suspicion;
  // Set if a mode died, or none is offered. Asking again would tell nothing more.
  std::optional<Judgement> final;
};

Screening screen(const Subject& subject, Range inputs, Range outputs, int attempt);

// Narrows a failed screening down to a few entries, by halving.
Block localise(const Subject& subject, const Screening& failed, int attempt);

// The slopes along a direction, by one central difference in f64 or in the case's own dtype. Empty
// if the target cannot.
struct Slope {
  double value;
  double noise;
  double gap;  // Between the two sides.
};
std::vector<Slope> slopes_along(const Subject& subject, std::span<const double> direction,
                                double step, bool wide = true);
double screening_step(const Subject& subject);

}  // namespace jacfuzz
