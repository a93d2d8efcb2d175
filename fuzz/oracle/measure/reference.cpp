#include "oracle/measure/reference.h"

#include "oracle/measure/rounding.h"

namespace jacfuzz {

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
  if (subject.is_low_precision()) {
    const Answer wide = subject.values_around(repeated(subject.point(), 1), true);
    if (!usable(wide) || values_differ(subject.value(), wide.results.data, subject.dtype(),
                                       subject.largest_input(), subject.tolerance()))
      return make_native_reference(subject);
  }
  return std::make_unique<Reference>(subject, DType::f64, true);
}

std::unique_ptr<Reference> make_native_reference(const Subject& subject) {
  return std::make_unique<Reference>(subject, subject.dtype(), false);
}

std::optional<Estimates> Reference::look_along(const Matrix& directions,
                                               std::span<const int> outputs,
                                               std::span<const double> terms) const {
  if (coarse()) return measure(directions, outputs, {terms});
  std::vector<double> steps;
  for (int row = 0; row < directions.rows; ++row) {
    double size = 0x1p-5;
    for (int j = 0; j < directions.cols; ++j)
      size = directions(row, j) != 0 ? std::max(size, std::abs(subject_.point()[j])) : size;
    steps.push_back(std::ldexp(0x1p-18, std::ilogb(size)));
  }
  return central_differences(subject_, directions, steps, outputs);
}

std::unique_ptr<Reference> Reference::allowing_for_rounding(bool far) const {
  if (subject_.exact() != nullptr || subject_.is_huge()) return nullptr;
  const DType found = rounding_inside(subject_, precision_, wide_, far);
  return found == precision_ ? nullptr : std::make_unique<Reference>(subject_, found, wide_);
}

std::unique_ptr<Reference> Reference::at(const Subject& other) const {
  return coarse() ? std::make_unique<Reference>(other, precision_, wide_) : make_reference(other);
}

}  // namespace jacfuzz
