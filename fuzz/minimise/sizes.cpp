#include "minimise/sizes.h"

#include <algorithm>
#include <numeric>

#include "blame/diagnose.h"
#include "case/axes.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

class SizeMinimiser {
 public:
  SizeMinimiser(Target& target, const Generator& generator, Finding& best,
                const MinimiseOptions& options)
      : target_(target), generator_(generator), best_(best), options_(options) {}

  // A fault may spare the multiples of a tile, so the first edge is sought from below.
  void shrink(std::size_t size) {
    int sound = 0;
    for (int length = 1; length < length_of(size) && !holds_at(size, length);
         length = std::max(length + 1, 2 * length - 1))
      sound = length;
    if (sound + 1 >= length_of(size) || !holds_at(size, length_of(size) - 1)) return;
    for (int faulty = length_of(size); faulty - sound > 1;) {
      const int middle = std::midpoint(sound, faulty);
      (holds_at(size, middle) ? faulty : sound) = middle;
    }
  }

  // If the fault needs one of the values and not the size, that value is now the last.
  void try_the_end_alone(std::size_t size) {
    for (int length = 1; length <= longest_small_size && length_of(size) > longest_small_size;
         length *= 2)
      holds(cropped(generator_, best_.c, size, length, true));
  }

 private:
  int length_of(std::size_t size) const { return generator_.sizes_of(best_.c).at(size); }

  bool holds_at(std::size_t size, int length) {
    std::optional<Case> c = generator_.resized(best_.c, size, length);
    return c && generator_.sizes_of(*c).at(size) < length_of(size) && holds(std::move(c));
  }

  bool holds(std::optional<Case> c) {
    if (options_.stop && options_.stop()) throw OutOfTime();
    if (!c) return false;
    Judgement judgement = diagnose(target_, *c, options_for(best_.judgement, options_.thorough));
    if (!is_the_same_finding(judgement, best_.judgement)) return false;
    best_ = {*std::move(c), std::move(judgement)};
    return true;
  }

  Target& target_;
  const Generator& generator_;
  Finding& best_;
  const MinimiseOptions& options_;
};

}  // namespace

std::optional<Case> cropped(const Generator& generator, const Case& c, std::size_t size, int length,
                            bool from_the_end) {
  std::optional<Case> shorter = generator.resized(c, size, length);
  if (!shorter || generator.sizes_of(*shorter).at(size) >= generator.sizes_of(c).at(size))
    return std::nullopt;
  for (Input& input : shorter->inputs) {
    Tensor tensor = c.find_input(input.name)->tensor;
    const Shape& shape = input.tensor.shape;
    for (int axis = 0; axis < shape.rank() && tensor.shape.rank() == shape.rank(); ++axis) {
      std::vector<int> kept(std::min(shape[axis], tensor.shape[axis]));
      std::iota(kept.begin(), kept.end(),
                from_the_end ? tensor.shape[axis] - static_cast<int>(kept.size()) : 0);
      tensor = items_along(tensor, axis, kept);
    }
    // Indices, say, may not fit the shorter axis, and are then left as they were drawn.
    std::swap(tensor, input.tensor);
    if (!generator.admits(*shorter)) input.tensor = std::move(tensor);
  }
  return shorter;
}

std::optional<Case> small_crop(const Generator& generator, const Case& c) {
  std::optional<Case> crop;
  const std::size_t sizes = generator.sizes_of(c).size();
  for (std::size_t size = 0; size < sizes; ++size) {
    if (auto next = cropped(generator, crop ? *crop : c, size, longest_small_size, false))
      crop = std::move(next);
  }
  return crop;
}

Finding minimise_sizes(Target& target, const Generator& generator, Finding finding,
                       const MinimiseOptions& options) {
  const std::vector<int> lengths = generator.sizes_of(finding.c);
  if (lengths.empty() || std::ranges::max(lengths) <= longest_small_size) return finding;
  std::vector<std::size_t> sizes(lengths.size());
  std::iota(sizes.begin(), sizes.end(), 0);
  std::ranges::sort(sizes, {}, [&](std::size_t size) { return std::pair(-lengths[size], size); });
  try {
    SizeMinimiser minimiser(target, generator, finding, options);
    for (const std::size_t size : sizes) minimiser.shrink(size);
    // With the other sizes at their least, the edge may lie lower.
    if (sizes.size() > 1) minimiser.shrink(sizes[0]);
    for (const std::size_t size : sizes) minimiser.try_the_end_alone(size);
  } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the smallest case so far stands.
  }
  return finding;
}

}  // namespace jacfuzz
