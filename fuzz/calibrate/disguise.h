// The engine, disguised as a user's function: without MPFR, without its steps, and perhaps spoiled.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>

#include "oracle/decide/verdict.h"

namespace jacfuzz {

struct Disguise {
  enum class Access : std::uint8_t {
    open,                // It also runs in f64.
    refuses_f64,         // As a fused kernel does.
    beside_a_reference,  // The same, and the engine in f64 is given as its reference.
    inside,              // It takes and gives f64, and computes in the dtype.
    hidden,              // The same between two factors, so that no value lies on the dtype's grid.
  };
  std::string_view name;
  DType dtype;
  Access access;
};

// A mistake in the first derivative.
struct Spoiling {
  Modes modes;
  double factor = 1;
  int input = -1;  // If set, the factor spoils only the derivatives in this input.
  // If this is set too, the factor is not used, and `offset` is added to this one entry.
  int output = -1;
  double offset = 0;
  // The mistake holds only while that input lies in this interval.
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  // The rule is evaluated with that input clamped to the interval, and is otherwise right.
  bool clamps = false;
  bool low_precision_only = false;
};

class DisguisedEngine final : public Target {
 public:
  // `inner` is a case on the engine, with all its floats in the disguise's dtype. `unrounded` are
  // its inputs before that rounding. The engine and the case must outlive this.
  DisguisedEngine(Target& engine, const Disguise& disguise, const Case& inner,
                  const std::vector<Input>& unrounded);

  // The call that a user would have checked.
  Case outer;
  Spoiling spoiling;
  bool offers_forward = true;

  // What the disguise multiplies the engine's first derivative by.
  double slope_factor() const;

  TargetInfo info() const override { return {"disguised engine"}; }
  const std::vector<OpInfo>& ops() const override { return ops_; }
  std::unique_ptr<Function> bind(const Case& c) override;
  TargetTraits traits() const override { return {.costly_calls = true}; }
  Target* reference() override { return reference_.get(); }

 private:
  class Call;

  Target& engine_;
  Disguise disguise_;
  const Case& inner_;
  std::vector<OpInfo> ops_;
  Case widened_;
  std::unique_ptr<DisguisedEngine> reference_;
};

}  // namespace jacfuzz
