// A plain implementation that the user gives as the reference. Its answer in f64 is the truth, and
// runs with rounding noise on every op measure how far a sound kernel may be from that.
#pragma once

#include <optional>

#include "oracle/probe/subject.h"

namespace jacfuzz {

// Of one tensor among a function's flat inputs or outputs.
struct Part {
  std::string name;
  Shape shape;
  Range range;
};
std::vector<Part> input_parts(const Subject& subject);
std::vector<Part> output_parts(const Subject& subject);

class Expected {
 public:
  Expected(std::vector<double> truth, std::vector<Part> parts);

  const std::vector<double> truth;
  const std::vector<Part> parts;

  void add_draw(std::span<const double> noisy);
  // The error that each entry may have. Not finite where the reference tells nothing.
  std::vector<double> allowances(const Subject& subject, DType precision) const;

 private:
  int draws_ = 0;
  std::vector<double> squares_;
  std::vector<double> largest_;
};

// What the reference expects of a mode for one seed, and of the function's value.
class GivenReference {
 public:
  // `plain` is the subject on the reference's function, and `precision` the dtype to which the
  // kernel rounds.
  GivenReference(const Subject& plain, Mode mode, Matrix seed, DType precision);

  // If this is not usable, nothing else is.
  const Answer& answer() const { return answer_; }
  const Expected& value() const { return *value_; }
  const Expected& derivative() const { return *derivative_; }
  // Makes so many noisy runs in all.
  void draw(int count);
  // Whether the truth or an intermediate comes so near the end of the dtype that it may overflow.
  bool may_overflow() const;
  // Whether an entry of the truth stays within `slack` just beside the point, as it does not at a
  // kink.
  bool is_continuous(int entry, double slack) const;

 private:
  Answer ask(const Matrix& point, double unit, std::uint32_t seed) const;

  const Subject& plain_;
  DType precision_;
  Mode mode_;
  Matrix seed_;
  Answer answer_;
  std::unique_ptr<Expected> value_;
  std::unique_ptr<Expected> derivative_;
  int draws_ = 0;
  double peak_ = 0;
};

}  // namespace jacfuzz
