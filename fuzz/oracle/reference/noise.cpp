#include "oracle/reference/noise.h"

#include "oracle/subject.h"

namespace jacfuzz::noise {

bool is_ordinary(const Subject& subject) {
  return is_ordinary(subject.smallest_input()) && is_ordinary(subject.largest_input());
}

bool strains_the_range(const Subject& subject, DType dtype) {
  const double benign = std::pow(limits(dtype).max, 0.25 / subject.order());
  return subject.largest_input() > benign || subject.smallest_input() < 1 / benign;
}

double of_large_terms(const Subject& subject, DType dtype, double terms) {
  if (subject.order() > 1) terms *= terms;
  const double reciprocal = std::pow(1 / subject.smallest_input(), subject.order());
  return roundings * epsilon(dtype) *
         std::max(terms, std::min(reciprocal, 1 / std::sqrt(epsilon(dtype))));
}

}  // namespace jacfuzz::noise
