#include "blame/wrong_inputs.h"

#include <algorithm>
#include <numeric>

#include "oracle/measure/choice.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

constexpr int direction_purpose = 80;
constexpr int tangents_for_each = 2;
constexpr std::size_t fewest_ranked = 5;
constexpr std::size_t most_searched = 3;

// The error of the gradient along some tangents.
struct Error {
  double excess = 0;  // Beyond what the reference and rounding leave open.
  double size = 0;
  double expected = 0;  // Along the last tangent.

  double share() const { return excess > 0 ? excess / size : 0; }
};

// The gradient for one random cotangent, beside its reference.
class Gradient {
 public:
  explicit Gradient(const Subject& subject)
      : subject_(subject),
        reference_(suitable_reference(subject)),
        random_(subject.random(direction_purpose)),
        outputs_(whole_block(subject).outputs),
        cotangent_(subject.random_directions(Mode::reverse, 1, random_)),
        precision_(reference_->precision()) {
    if (noise::epsilon(precision_) < noise::epsilon(subject.dtype()))
      claim_ = subject.derivative(Mode::reverse, cotangent_, {.wide = true});
    if (usable(claim_)) return;
    claim_ = subject.derivative(Mode::reverse, cotangent_);
    precision_ = noise::coarser(precision_, subject.dtype());
  }

  // Along random tangents of these inputs, or along the one input alone.
  Error error_in(Range inputs) {
    if (!usable(claim_)) return {};
    Matrix tangents = subject_.random_directions(
        Mode::forward, inputs.size() > 1 ? tangents_for_each : 1, random_);
    for (int k = 0; k < tangents.rows * tangents.cols; ++k) {
      if (inputs.size() == 1) tangents.data[k] = 1;
      if (!inputs.contains(k % tangents.cols)) tangents.data[k] = 0;
    }
    const std::optional<Estimates> slopes = reference_->look_along(tangents, outputs_);
    const auto own = inputs.of(claim_.results.data);
    Error error;
    for (int row = 0; slopes && row < tangents.rows; ++row) {
      // A gradient that cancels to zero keeps the rounding of the others.
      double radius = noise::inherited(precision_) * largest_magnitude(claim_.results.data);
      error.expected = 0;
      for (int k = 0; k < slopes->cols; ++k) {
        const Interval& slope = (*slopes)(row, k).slope;
        error.expected += cotangent_.data[outputs_[k]] * slope.value;
        radius = std::hypot(radius, cotangent_.data[outputs_[k]] * slope.radius);
      }
      const double got =
          std::inner_product(own.begin(), own.end(), inputs.of(tangents.row(row)).begin(), 0.0);
      error.excess =
          std::hypot(error.excess, std::fmax(0, std::abs(got - error.expected) - radius));
      error.size = std::hypot(error.size, std::max(std::abs(got), std::abs(error.expected)));
    }
    return error.excess > noise::resolution(precision_) * error.size ? error : Error{};
  }

  // The entry that bisection finds, with its share of error.
  std::pair<double, Witness> worst_entry(Range inputs) {
    while (inputs.size() > 1) {
      const Range first{inputs.first, inputs.first + inputs.size() / 2};
      const Range second{first.last, inputs.last};
      const double in_the_first = error_in(first).excess;
      inputs = in_the_first >= error_in(second).excess ? first : second;
    }
    const Error error = error_in(inputs);
    return {error.share(),
            {Mode::reverse,
             along_a_direction,
             {inputs.first},
             claim_.results.data[inputs.first],
             error.expected}};
  }

 private:
  const Subject& subject_;
  std::unique_ptr<Reference> reference_;
  Random random_;
  std::vector<int> outputs_;
  Matrix cotangent_;
  Answer claim_{.status = Status::unsupported};
  DType precision_;
};

struct WrongInput {
  Part part;
  double share;
};

std::string sentence(const WrongInput& worst, std::size_t wrong) {
  const long percent = std::lround(100 * worst.share);
  return "For its own scale, the gradient of " + worst.part.name + " is the most wrong, by " +
         (percent > 0 ? "about " + std::to_string(percent) : "under 1") + "%" +
         (wrong > 1 ? ", of " + std::to_string(wrong) + " that are wrong" : "");
}

}  // namespace

bool has_inputs_to_rank(const Case& c, const Judgement& judgement) {
  return c.wrt.size() >= fewest_ranked && is_error(judgement) &&
         judgement.verdict == Verdict::wrong_gradient && judgement.modes.reverse &&
         judgement.order == 1 && c.vmap.empty() && judgement.convention.empty() &&
         !judgement.by_the_reference && !judgement.intermittent;
}

void name_the_worst_input(Target& target, const Case& c, Judgement& judgement) {
  if (!has_inputs_to_rank(c, judgement)) return;
  try {
    const std::unique_ptr<Function> function = target.bind(c);
    if (function->values().status != Status::ok) return;
    const Subject subject(*function, c, &target);
    Gradient gradient(subject);
    std::vector<WrongInput> wrong;
    for (const Part& part : subject.arguments()) {
      if (const double share = gradient.error_in(part.range).share(); share > 0)
        wrong.push_back({part, share});
    }
    if (wrong.empty()) return;
    // Of equally wrong inputs, the last is nearest the output.
    std::ranges::sort(wrong, std::greater(), [](const WrongInput& input) {
      return std::pair(std::round(8 * std::log2(input.share)), input.part.range.first);
    });
    judgement.notes.insert(judgement.notes.begin(), sentence(wrong[0], wrong.size()));
    double clearest = 0;
    for (std::size_t k = 0; k < std::min(wrong.size(), most_searched) && clearest < noise::gross;
         ++k) {
      auto [share, witness] = gradient.worst_entry(wrong[k].part.range);
      if (share <= clearest) continue;
      clearest = share;
      judgement.witness = std::move(witness);
    }
  } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the finding stands as it is.
  }
}

}  // namespace jacfuzz
