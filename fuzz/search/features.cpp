#include "search/features.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "jacfuzz/random.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

enum class Trait : std::uint8_t {
  verdict,
  dtype,
  order,
  transform,
  attribute,
  rank,
  length,
  constant,
  shared,
  mapped,
  zero,
  tie,
  huge,
  tiny,
  saturating,
  negative,
  gap,
  uniform,
  whole,
  meeting,
};

bool has_tie(std::span<const double> data) {
  const auto sample = data.first(std::min<std::size_t>(data.size(), 16));
  for (std::size_t k = 1; k < sample.size(); ++k) {
    if (std::ranges::count(sample.first(k), sample[k]) > 0) return true;
  }
  return false;
}

// Whether two operands tie at some position.
bool meet(const Tensor& a, const Tensor& b) {
  if (!is_float(a.dtype) || !is_float(b.dtype) || a.data.empty() || b.data.empty()) return false;
  for (std::size_t k = 0; k < std::max(a.data.size(), b.data.size()); ++k) {
    if (a.data[k % a.data.size()] == b.data[k % b.data.size()]) return true;
  }
  return false;
}

std::uint64_t attribute_class(const Attr& attr) {
  if (const auto* flag = std::get_if<bool>(&attr)) return *flag ? 1 : 0;
  if (const auto* integer = std::get_if<std::int64_t>(&attr))
    return std::clamp<std::int64_t>(*integer, -1, 2) + 3;
  if (const auto* text = std::get_if<std::string>(&attr)) return stable_hash(*text);
  if (const auto* list = std::get_if<Integers>(&attr))
    return 8 + std::min<std::size_t>(list->size(), 2);
  return 12;
}

class Marker {
 public:
  Marker(const Case& c, const Step& step, std::vector<int>& marked)
      : case_(c), step_(step), op_(stable_hash(step.op)), marked_(marked) {}

  void mark(Trait trait, std::uint64_t detail = 0) const {
    marked_.push_back(
        Random(op_ + 1021 * detail + static_cast<std::uint64_t>(trait)).below(feature_count));
  }

  void mark_step() const {
    mark(Trait::order, case_.order);
    mark(Trait::transform, (case_.vmap.empty() ? 0 : 1) + (case_.batched_directions ? 2 : 0) +
                               (case_.compiled ? 4 : 0));
    for (const auto& [name, value] : step_.attrs)
      mark(Trait::attribute, stable_hash(name) + attribute_class(value));
    const Input* previous = nullptr;
    for (std::size_t k = 0; k < step_.args.size(); ++k) {
      const Input* input = case_.find_input(step_.args[k]);
      if (input == nullptr) continue;
      mark_argument(*input, std::min<std::size_t>(k, 3));
      if (previous != nullptr && meet(previous->tensor, input->tensor))
        mark(Trait::meeting, case_.order > 1 ? 1 : 0);
      previous = input;
    }
  }

 private:
  void mark_argument(const Input& input, std::size_t position) const {
    const Tensor& tensor = input.tensor;
    mark(Trait::dtype, static_cast<int>(tensor.dtype));
    mark(Trait::rank, 16 * position + tensor.shape.rank());
    for (const int size : tensor.shape)
      mark(Trait::length, size <= 1 ? size : 2 + std::bit_width((size - 1U) / 8));
    if (std::ranges::count(step_.args, input.name) > 1) mark(Trait::shared);
    if (const auto axis = case_.mapped_axis(input.name))
      mark(Trait::mapped, 2 * position + std::min(*axis, 1));
    if (tensor.data.empty()) return;

    // A higher order meets the same values in other rules.
    const std::uint64_t where = 2 * position + (case_.order > 1 ? 1 : 0);
    const auto [low, high] = std::ranges::minmax(tensor.data);
    if (low == high && tensor.data.size() > 1) mark(Trait::uniform, where);
    if (tensor.dtype == DType::boolean) return;
    if (has_tie(tensor.data)) mark(Trait::tie, where);
    if (is_integer(tensor.dtype)) {
      if (low < 0) mark(Trait::negative, where);
      if (high - low >= static_cast<double>(tensor.data.size()) || low > 0) mark(Trait::gap, where);
      return;
    }
    if (std::ranges::count(case_.wrt, input.name) == 0) mark(Trait::constant, position);
    if (std::ranges::count(tensor.data, 0) > 0) mark(Trait::zero, where);
    const double largest = std::max(-low, high);
    // Small whole numbers cancel exactly, as in a singular matrix.
    const auto is_whole = [](double x) { return x == static_cast<int>(x); };
    if (largest < 16 && std::ranges::all_of(tensor.data, is_whole)) mark(Trait::whole, where);
    const double edge = std::sqrt(limits(tensor.dtype).max);
    if (largest > edge) mark(Trait::huge, position);
    if (largest > 0 && largest < 1 / edge) mark(Trait::tiny, position);
    if (largest > 15 && largest < 1e4)
      mark(Trait::saturating, 4 * position + (high > 15 ? 1 : 0) + (largest > 700 ? 2 : 0));
  }

  const Case& case_;
  const Step& step_;
  std::uint64_t op_;
  std::vector<int>& marked_;
};

}  // namespace

std::vector<int> traits_of(const Case& c, const Step& step) {
  std::vector<int> traits;
  traits.reserve(32);
  Marker(c, step, traits).mark_step();
  return traits;
}

void mark_features(const Case& c, const Judgement& judgement,
                   std::span<std::uint8_t, feature_count> counters) {
  // A trait counts as reached only where it was really checked.
  const bool checked = judgement.verdict == Verdict::ok || is_finding(judgement.verdict);
  std::vector<int> marked;
  for (std::size_t k = 0; checked && k < c.program.size(); ++k)
    Marker(c, c.program[k], marked).mark_step();
  if (c.program.size() == 1)
    Marker(c, c.program[0], marked).mark(Trait::verdict, static_cast<int>(judgement.verdict));
  for (const int feature : marked) counters[feature] = 1;
}

}  // namespace jacfuzz
