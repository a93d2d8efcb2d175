// Says what the derivative is and how sure that is, untouched by any derivative rule.
#pragma once

#include <memory>
#include <optional>

#include "oracle/probe/claim.h"

namespace jacfuzz {

struct Estimate {
  Interval slope;
  double step = 0;  // The longest step that was used.
  Smoothness kind = Smoothness::smooth;

  bool smooth() const { return kind == Smoothness::smooth; }
};

// A row for each direction, and a column for each of the outputs asked for.
using Estimates = Grid<Estimate>;

// What a measurement is for.
struct Need {
  // For each output asked for, the size of the terms that it is summed from. May be empty.
  std::span<const double> terms;
  double smallest_slope = 1;  // Slopes down to this size have to be resolved.
  bool twice = false;         // To be confirmed on a far smaller step, if there is room.
};

// Finite differences of a black box. The subject must outlive it.
class Reference {
 public:
  Reference(const Subject& subject, DType precision, bool wide);
  virtual ~Reference() = default;

  const Subject& subject() const { return subject_; }
  // The dtype whose rounding the function's values show.
  DType precision() const { return precision_; }
  bool coarse() const { return precision_ != DType::f64; }
  // Whether they are computed with every float dtype as f64.
  bool wide() const { return wide_; }
  // What every dtype that the function may compute in can hold.
  const FloatLimits& range() const { return range_; }

  // The cheapest estimates that this precision allows. Empty if the function cannot be evaluated
  // beside the point.
  std::optional<Estimates> look_along(const Matrix& directions, std::span<const int> outputs,
                                      std::span<const double> terms = {}) const;
  // The most accurate estimates, whatever they cost.
  virtual Estimates measure(const Matrix& directions, std::span<const int> outputs,
                            const Need& need) const;
  // How to ask for the modes' rules without rounding, at least as finely as `need`.
  virtual std::optional<Query> exact_rules(const Need& /*need*/) const { return {}; }
  // Whether a slope that a difference of doubles shows as zero may be one that `measure` resolves.
  virtual bool resolves_saturation() const { return false; }

  // A reference that suits the function better, if it turns out to round inside.
  std::unique_ptr<Reference> allowing_for_rounding(bool far = false) const;
  // One like this for the same function at another point.
  std::unique_ptr<Reference> at(const Subject& other) const;

 protected:
  const Subject& subject_;

 private:
  DType precision_;
  bool wide_;
  FloatLimits range_;
};

// One central difference in f64, with a step for each direction. A `kink` is only a suspicion,
// since a steep bend looks the same. Empty if the function cannot be evaluated beside the point.
std::optional<Estimates> central_differences(const Subject& subject, const Matrix& directions,
                                             std::span<const double> steps,
                                             std::span<const int> outputs);

// MPFR if the target has it. Otherwise the function in f64, if it has the same values there.
std::unique_ptr<Reference> make_reference(const Subject& subject);
// The function in its own dtypes.
std::unique_ptr<Reference> make_native_reference(const Subject& subject);
std::unique_ptr<Reference> make_exact_reference(const Subject& subject);

}  // namespace jacfuzz
