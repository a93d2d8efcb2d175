#include "blame/wrong_inputs.h"

#include <algorithm>
#include <numeric>

#include "oracle/measure/choice.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr int seed_purpose = 80;
constexpr int tangents_for_each = 2;
constexpr std::size_t fewest_without_weights = 5;
constexpr std::size_t most_confirmed = 3;

struct WrongInput {
  std::string name;
  int position;
  double share;  // Of the error, in the gradient's own size.
};

// Along random tangents of one input, beyond what the reference and rounding leave open.
double share_of_error(const Reference& reference, Range input, const Matrix& cotangent,
                      std::span<const double> gradient, double floor, Random& random) {
  const Subject& subject = reference.subject();
  Matrix tangents = subject.random_seeds(Mode::forward, tangents_for_each, random);
  for (int k = 0; k < tangents.rows * tangents.cols; ++k) {
    if (!input.contains(k % tangents.cols)) tangents.data[k] = 0;
  }
  const std::vector<int> outputs = whole_block(subject).outputs;
  const std::optional<Estimates> slopes = reference.look_along(tangents, outputs);
  double error = 0;
  double size = 0;
  for (int row = 0; slopes && row < tangents.rows; ++row) {
    double expected = 0;
    double radius = floor;
    for (int k = 0; k < slopes->cols; ++k) {
      const Interval& slope = (*slopes)(row, k).slope;
      expected += cotangent.data[outputs[k]] * slope.value;
      radius = std::hypot(radius, cotangent.data[outputs[k]] * slope.radius);
    }
    const auto own = input.of(gradient);
    const double got =
        std::inner_product(own.begin(), own.end(), input.of(tangents.row(row)).begin(), 0.0);
    error = std::hypot(error, std::fmax(0, std::abs(got - expected) - radius));
    size = std::hypot(size, std::max(std::abs(got), std::abs(expected)));
  }
  return error > noise::resolution(reference.precision()) * size ? error / size : 0;
}

// The worst comes first. Of equally wrong ones, that is the last input, which is nearest the
// output.
std::vector<WrongInput> wrong_inputs(Target& target, const Case& c) {
  const std::unique_ptr<Function> function = target.bind(c);
  if (function->values().status != Status::ok) return {};
  const Subject subject(*function, c, &target);
  const std::unique_ptr<Reference> reference = suitable_reference(subject);
  Random random = subject.random(seed_purpose);
  const Matrix cotangent = subject.random_seeds(Mode::reverse, 1, random);
  Answer claim = subject.derivative(Mode::reverse, cotangent, {.wide = reference->wide()});
  const bool is_precise = usable(claim);
  if (!is_precise) claim = subject.derivative(Mode::reverse, cotangent);
  if (!usable(claim)) return {};
  // A gradient that cancels to zero keeps the rounding of the others.
  const double floor = noise::inherited(is_precise ? reference->precision() : subject.dtype()) *
                       largest_magnitude(claim.results.data);
  std::vector<WrongInput> wrong;
  try {
    const std::vector<Part> parts = subject.arguments();
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      const double share =
          share_of_error(*reference, part->range, cotangent, claim.results.data, floor, random);
      if (share > 0) wrong.push_back({part->name, part->range.first, share});
    }
  } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): those so far are ranked.
  }
  std::ranges::sort(wrong, std::greater(), [](const WrongInput& input) {
    return std::pair(std::round(8 * std::log2(input.share)), input.position);
  });
  return wrong;
}

std::string sentence(const WrongInput& worst, std::size_t wrong, std::size_t all) {
  const long percent = std::lround(100 * worst.share);
  const std::string size = percent > 0 ? "about " + std::to_string(percent) + "%" : "under 1%";
  const std::string of_all = " of the " + std::to_string(all);
  return wrong == 1
             ? "The gradient of " + worst.name + " is off by " + size +
                   " of its size, and is the only wrong one" + of_all
             : "The gradient of " + worst.name + " is off by " + size +
                   " of its size, the most of the " + std::to_string(wrong) + " that are wrong";
}

}  // namespace

std::string focus_on_the_worst_input(Target& target, Case& c, Judgement& judgement) {
  const bool has_weights = std::ranges::any_of(c.inputs, &Role::weight, &Input::role);
  if (c.wrt.size() < (has_weights ? 2 : fewest_without_weights) || !is_error(judgement) ||
      judgement.verdict != Verdict::wrong_gradient || !judgement.modes.reverse ||
      judgement.order > 1 || !c.vmap.empty() || !judgement.convention.empty() ||
      judgement.by_the_reference)
    return {};
  const std::vector<WrongInput> wrong = wrong_inputs(target, c);
  const Deadline unlimited(INFINITY);
  for (std::size_t k = 0; k < std::min(wrong.size(), most_confirmed); ++k) {
    Case alone = c;
    alone.wrt = {wrong[k].name};
    Judgement found = diagnose(target, alone, quickly());
    if (found.verdict != Verdict::wrong_gradient || !is_error(found)) continue;
    const std::size_t all = std::exchange(c, std::move(alone)).wrt.size();
    judgement = std::move(found);
    return sentence(wrong[k], wrong.size() - k, all);
  }
  return {};
}

}  // namespace jacfuzz
