// Says what the derivative is and how sure that is, untouched by any derivative rule.
#pragma once

#include <cmath>
#include <memory>
#include <optional>

#include "oracle/claim.h"

namespace jacfuzz {

struct Reading {
  double value = NAN;
  double bound = INFINITY;  // Of its error.
  double step = 0;          // The longest that it rests on.

  double distance(double claim) const { return std::abs(claim - value); }
  bool admits(double claim) const { return distance(claim) <= bound; }
};

struct Estimate {
  enum class Kind : std::uint8_t {
    smooth,
    kink,     // The two sides have different slopes.
    jump,     // Or an infinite slope.
    outside,  // The function is not finite beside the point.
  };

  Reading best;
  Reading cautious;  // Allowing for large hidden intermediates.
  Reading rival;     // A gentler slope that the function has at another scale, if any.
  // Structure hides below a coarse grid of floats, so only what a small step shows can convict.
  double small_step_bound = 0;
  double gap = 0;  // Between the two sides of a central difference.
  Kind kind = Kind::smooth;
  bool vague = false;      // The slopes never settled.
  bool all_noise = false;  // The finest steps move the value about as far as any do.
  bool jagged = false;     // The values leave the line by far more than their rounding.
  bool final = false;      // `measure` would tell no more.

  bool smooth() const { return kind == Kind::smooth; }
};

// What one step shows of an output. A large function has very many.
struct Slope {
  Reading best;
  double gap = 0;
  bool vague = false;
};

// A row for each direction, and a column for each of the outputs asked for.
using Estimates = Grid<Estimate>;

// What is known of the terms that make up an output.
struct Terms {
  double sum = 0;  // Of |slope * input| over the inputs.
  double steepest = 0;
};

// What a measurement is for.
struct Need {
  std::span<const Terms> terms;    // For each output asked for; may be empty.
  double smallest_slope = 1;       // That has to be resolved.
  double longest_step = INFINITY;  // In multiples of the direction.
  bool twice = false;              // To be confirmed on a far smaller step, if there is room.
};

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

  // The slopes of all outputs along one direction, as cheaply as can be. Later attempts take other
  // steps. Those that are not clear are `vague`. Empty if no attempt is left.
  virtual std::vector<Slope> glance(std::span<const double> direction, Range outputs,
                                    int attempt) const;
  // A cheap estimate of each entry. What it takes for a kink is a suspicion, unless that is
  // `final`. Empty if the function cannot be evaluated beside the point.
  virtual std::optional<Estimates> first_look(const Block& block, const Need& need) const;
  // Another that is still far cheaper than `measure`, if there is one.
  virtual std::optional<Estimates> second_look(const Block& /*block*/) const { return {}; }
  // The best that can be had.
  virtual Estimates measure(const Matrix& directions, std::span<const int> outputs,
                            const Need& need) const = 0;

  // How to ask for the modes' rules without rounding, at least as finely as `need`. With that a
  // mismatch is proof, and needs no defence against rounding.
  virtual std::optional<Arithmetic> exact_rules(const Need& /*need*/) const { return {}; }
  // Whether a slope that `first_look` shows as zero may be one that `measure` can resolve.
  virtual bool resolves_saturation() const { return false; }
  // A reference that suits the function better, if it turns out to round inside. That is looked for
  // near the point, or also `far` from it.
  virtual std::unique_ptr<Reference> allowing_for_rounding(bool far) const;
  // One like this for the same function at another point.
  std::unique_ptr<Reference> at(const Subject& other) const;

 protected:
  const Subject& subject_;

 private:
  DType precision_;
  bool wide_;
  FloatLimits range_;
};

// MPFR if the target has it, or else differences of the most precise values that it can give. The
// subject must outlive the reference.
std::unique_ptr<Reference> make_reference(const Subject& subject);

std::unique_ptr<Reference> make_exact_reference(const Subject& subject);
std::unique_ptr<Reference> make_fine_reference(const Subject& subject);
std::unique_ptr<Reference> make_coarse_reference(const Subject& subject, DType precision,
                                                 bool wide);

// The size of the intermediates that an output may hide.
double hidden_size(const Subject& subject, int output, const Terms& terms);

}  // namespace jacfuzz
