// A plain implementation that the user gives as the reference. Its answer in f64 is the truth, and
// runs with rounding noise on every op measure how far a sound kernel may be from that.
#pragma once

#include "oracle/probe/subject.h"

namespace jacfuzz {

struct Expected {
  std::vector<double> truth;
  std::vector<Part> parts;
  // Of the deviations of the noisy runs.
  std::vector<double> squares = std::vector<double>(truth.size());
  std::vector<double> largest = squares;
  int draws = 0;

  void add_draw(std::span<const double> noisy);
  // The error that each entry may have. Not finite where the reference tells nothing.
  std::vector<double> allowances(const Subject& subject, DType precision) const;
};

// What the reference expects of a mode for one direction, and of the function's value.
class GivenReference {
 public:
  // `plain` is the subject on the reference's function, and `precision` the dtype to which the
  // kernel rounds.
  GivenReference(const Subject& plain, Mode mode, Matrix direction, DType precision);

  Answer answer;  // If this is not usable, nothing else is.
  Expected value;
  Expected derivative;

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
  Matrix direction_;
  int draws_ = 0;
  double peak_ = 0;
};

}  // namespace jacfuzz
