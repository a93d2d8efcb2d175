#include "oracle/measure/given.h"

namespace jacfuzz {
namespace {

constexpr int noise_purpose = 60;

// What one op of a kernel may be off by. In f32 that is far above one rounding, since kernels use
// fast approximations and long sums, and one for f64 may compute in f32.
constexpr double kernel_unit(DType dtype) {
  if (noise::is_half(dtype)) return dtype == DType::bf16 ? 0x1p-8 : 0x1p-11;
  return dtype == DType::f32 ? 0x1p-16 : 0x1p-20;
}
// The reference is perturbed by this many times the rounding, so that nearly tied values change
// order. Its deviations are then scaled back.
constexpr double kernel_noise_boost = 4;
// An entry may be off by so many times the spread that this gives, and by `least_kernel_error`.
constexpr double kernel_spreads = 10;
constexpr double least_kernel_error = 1e-30;

// A kernel for f64 may compute in f32.
FloatLimits range_of(const Subject& subject) {
  return subject.is_low_precision() ? subject.range() : limits(DType::f32);
}

double finite_mean(std::span<const double> values) {
  double sum = 0;
  for (const double x : values) sum += std::isfinite(x) ? x : 0;
  return sum / static_cast<double>(values.size());
}

}  // namespace

void Expected::add_draw(std::span<const double> noisy) {
  if (noisy.size() != truth.size()) return;
  ++draws;
  for (std::size_t k = 0; k < truth.size(); ++k) {
    const double deviation = std::abs(noisy[k] - truth[k]);
    squares[k] += deviation * deviation;
    largest[k] = std::max(largest[k], deviation);
  }
}

// A kernel may cancel terms that the reference never forms, so an entry is granted the noise of its
// row and of its tensor too.
std::vector<double> Expected::allowances(const Subject& subject, DType precision) const {
  const FloatLimits type = range_of(subject);
  const Tolerance& stated = subject.tolerance();
  const double floor = type.min_normal * type.epsilon + least_kernel_error;
  std::vector<double> allowed(truth.size(), NAN);
  for (const Part& part : parts) {
    const double of_tensor =
        finite_mean(std::span(squares).subspan(part.range.first, part.range.size()));
    const int length = part.shape.rank() > 0 ? part.shape.back() : 1;
    for (int first = part.range.first; first < part.range.last; first += length) {
      const double pooled =
          std::max(of_tensor, finite_mean(std::span(squares).subspan(first, length)));
      for (int k = first; k < first + length; ++k) {
        const double size = std::abs(truth[k]);
        const double spread = std::sqrt(std::max(squares[k], pooled) / draws) / kernel_noise_boost;
        allowed[k] = std::max(kernel_spreads * (spread + kernel_unit(precision) * size + floor),
                              2 * largest[k]) +
                     stated.absolute + stated.relative * size;
      }
    }
  }
  return allowed;
}

GivenReference::GivenReference(const Subject& plain, Mode mode, Matrix direction, DType precision)
    : plain_(plain), precision_(precision), mode_(mode), direction_(std::move(direction)) {
  answer = ask(repeated(plain.point(), 1), 0, 0);
  peak_ = std::max(largest_magnitude(answer.results.data), largest_magnitude(answer.primal));
  answer.primal.resize(plain.outputs(), NAN);
  value = {std::move(answer.primal), plain.output_parts()};
  derivative = {std::move(answer.results.data), plain.answer_parts(mode)};
}

Answer GivenReference::ask(const Matrix& point, double unit, std::uint32_t seed) const {
  const FloatLimits range = range_of(plain_);
  const Noise noise{unit, unit > 0 ? range.min_normal : 0, range.min_normal * range.epsilon, seed};
  return plain_.derivative_at(point, mode_, direction_, {.noise = &noise});
}

void GivenReference::draw(int count) {
  const Matrix point = repeated(plain_.point(), 1);
  for (; draws_ < count; ++draws_) {
    const Answer noisy =
        ask(point, kernel_noise_boost * kernel_unit(precision_),
            static_cast<std::uint32_t>(plain_.random(noise_purpose).bits() + draws_));
    if (!usable(noisy)) continue;
    value.add_draw(noisy.primal);
    derivative.add_draw(noisy.results.data);
    peak_ = std::max(peak_, noisy.peak);
  }
}

bool GivenReference::may_overflow() const { return peak_ > range_of(plain_).max / 4; }

bool GivenReference::is_continuous(int entry, double slack) const {
  const Matrix points = plain_.ring(plain_.proportional_directions(2, noise_purpose), 0x1p-36);
  for (int side = 0; side < points.rows; ++side) {
    const Answer beside = ask(Matrix::of_row(points.row(side)), 0, 0);
    if (!usable(beside) || !(std::abs(beside.results(0, entry) - derivative.truth[entry]) <= slack))
      return false;
  }
  return true;
}

}  // namespace jacfuzz
