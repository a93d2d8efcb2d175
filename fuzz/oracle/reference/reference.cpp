#include "oracle/reference/reference.h"

#include "oracle/combine.h"
#include "oracle/properties/value.h"
#include "oracle/reference/rounding.h"

namespace jacfuzz {
namespace {

// A function may refuse f64, or be another function there.
bool computes_the_same_in_f64(const Subject& subject) {
  if (!subject.narrow()) return true;
  const Answer wide = subject.values_around(repeated(subject.point(), 1), true);
  return usable(wide) && !values_differ(subject.value(), wide.results.data, subject.dtype(),
                                        subject.largest_input());
}

}  // namespace

Reference::Reference(const Subject& subject, DType precision, bool wide)
    : subject_(subject), precision_(precision), wide_(wide), range_(subject.range()) {
  if (precision == DType::f64 || precision == subject.dtype()) return;
  // Half precision that shows only in the values may be of either kind.
  const FloatLimits inside = limits(precision == DType::bf16 ? DType::f16 : precision);
  range_.min_normal = std::max(range_.min_normal, inside.min_normal);
  range_.max = std::min(range_.max, inside.max);
}

std::unique_ptr<Reference> make_reference(const Subject& subject) {
  if (subject.exact() != nullptr) return make_exact_reference(subject);
  if (computes_the_same_in_f64(subject)) return make_fine_reference(subject);
  return make_coarse_reference(subject, subject.dtype(), false);
}

std::unique_ptr<Reference> Reference::allowing_for_rounding(bool far) const {
  const DType found = rounding_inside(subject_, precision_, wide_, far);
  return found == precision_ ? nullptr : make_coarse_reference(subject_, found, wide_);
}

std::unique_ptr<Reference> Reference::at(const Subject& other) const {
  return coarse() ? make_coarse_reference(other, precision_, wide_) : make_reference(other);
}

double hidden_size(const Subject& subject, int output, const Terms& terms) {
  const double size = std::max(subject.largest_input(), std::abs(subject.value()[output]));
  return std::isfinite(terms.sum) ? std::max(size, terms.sum) : size;
}

}  // namespace jacfuzz
