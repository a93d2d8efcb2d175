#include <algorithm>

#include "oracle/measure/rounding.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

constexpr int conventions_purpose = 70;
constexpr int most_written = 6;

// Another way to call a derivative.
struct Way {
  std::string_view name;
  std::string words;  // Complete "The gradient is wrong ...".
  Convention convention;
  double factor = 1;                // On the direction.
  std::optional<Matrix> direction;  // In place of the random one.
};

// Each argument is moved a quarter of the way to its largest element. That keeps its range, its
// order and its zeros. The weights stay, as they do between two calls of a module, and so does a
// point that would leave its set.
Matrix other_point(const Subject& subject) {
  Matrix point(1, subject.inputs());
  std::ranges::copy(subject.point(), point.data.begin());
  for (const Part& part : subject.arguments()) {
    const Input* input = subject.source().find_input(part.name);
    if (input == nullptr || input->role.weight || is_bounded(input->role.set)) continue;
    const double largest = std::ranges::max(part.range.of(subject.point()));
    for (int k = part.range.first; k < part.range.last; ++k) {
      double& x = point.data[k];
      if (x != 0 && std::isfinite(largest - x)) x += (largest - x) / 4;
    }
  }
  return point;
}

class Conventions {
 public:
  Conventions(const Subject& subject, Mode mode) : subject_(subject), mode_(mode) {
    Random random = subject.random(conventions_purpose);
    direction_ = subject.random_directions(mode, 1, random);
    plain_ = ask({}, direction_);
    other_point_ = other_point(subject);
    terms_ = largest_magnitude(plain_.results.data);
  }

  std::optional<Judgement> first_broken(const TargetTraits& traits) const {
    if (!usable(plain_) || !all_finite(plain_.results.data)) return std::nullopt;
    for (const Way& way : traits.rules.empty() ? ways(traits.layouts) : ways_of_an_optimiser()) {
      const Matrix& direction = way.direction ? *way.direction : direction_;
      Answer plain = way.direction ? ask({}, direction) : plain_;
      if (way.factor == 0) plain.results = times(plain.results, 0);
      const Answer other = ask(way, direction);
      std::optional<Judgement> found = compare(way, direction, plain, other);
      if (!other.misuse.empty()) {
        found = against(subject_, mode_, Verdict::wrong_gradient, other.misuse);
        found->convention = "overwrites";
      } else if (found && !other.overwritten.empty()) {
        found->notes.push_back("The first pass overwrites " + other.overwritten[0]);
      } else if (!other.overwritten.empty()) {
        found = against(subject_, mode_, Verdict::wrong_gradient,
                        "the backward pass overwrites " + other.overwritten[0] +
                            ", which other parts of a graph may still need");
        found->convention = "overwrites";
      }
      // A scaled cotangent may leave the range of a rule that rounds to f16 inside. If the gradient
      // is zero, that rounding cannot be ruled out.
      const bool scaled = way.factor != 0 && way.factor != 1 && has_a_wide_range();
      if (found && !(scaled && (terms_ == 0 || rounds_to_half(subject_)))) return found;
    }
    return std::nullopt;
  }

 private:
  bool has_a_wide_range() const { return subject_.range().max > limits(DType::f16).max; }

  std::vector<Way> ways(bool has_memory) const {
    const bool reverse = mode_ == Mode::reverse;
    const std::vector<Part> parts = subject_.answer_parts(reverse ? Mode::forward : Mode::reverse);
    const bool has_axes = std::ranges::any_of(parts, [](const Part& part) {
      return std::ranges::count_if(part.shape, [](int size) { return size > 1; }) > 1;
    });
    std::vector<Way> all;
    if (has_memory && reverse)
      all.push_back({"second_pass", "in a second backward pass over one graph", {.twice = true}});
    if (subject_.is_huge()) return all;
    if (has_memory && has_axes)
      all.push_back({"transposed", "that is transposed in memory", {Layout::transposed}});
    if (has_memory) all.push_back({"strided", "that is not contiguous", {Layout::strided}});
    if (!reverse) return all;
    if (has_memory) {
      all.push_back({"stride_zero",
                     "of stride 0, as sum() gives",
                     {.broadcast = true},
                     1,
                     Matrix(1, direction_.cols, 1)});
    }
    for (std::size_t k = 0; has_memory && parts.size() > 1 && k < parts.size() && k < 4; ++k) {
      Matrix direction(1, direction_.cols);
      std::ranges::copy(parts[k].range.of(direction_.data), &direction(0, parts[k].range.first));
      all.push_back({"unused_result",
                     "where a result is not used",
                     {.drops_zero_cotangents = true},
                     1,
                     direction});
    }
    add_sequences(all, has_memory);
    // Powers of two change no rounding, until something leaves the range.
    all.push_back({"zero_cotangent", "of zeros", {}, 0});
    all.push_back({"tiny_cotangent", "that is tiny", {}, has_a_wide_range() ? 0x1p-30 : 0x1p-5});
    all.push_back({"large_cotangent", "that is large", {}, has_a_wide_range() ? 0x1p20 : 0x1p5});
    return all;
  }

  std::vector<Way> ways_of_an_optimiser() const {
    return {{"two_calls",
             "if the function was last called at another point",
             {.sequence = Sequence::before_another, .other_point = &other_point_}}};
  }

  void add_sequences(std::vector<Way>& all, bool has_memory) const {
    for (const Sequence order : {Sequence::before_another, Sequence::after_another}) {
      all.push_back({"two_calls",
                     "if two forward passes run before their backward passes",
                     {.sequence = order, .other_point = &other_point_}});
    }
    if (!has_memory) return;
    all.push_back(
        {"two_steps", "if two steps accumulate into .grad", {.sequence = Sequence::two_steps}});
    const std::vector<Input>& inputs = subject_.source().inputs;
    for (int k = 0, written = 0; k < std::ssize(inputs) && written < most_written; ++k) {
      if (!is_float(inputs[k].tensor.dtype) || inputs[k].role != Role{}) continue;
      ++written;
      all.push_back(
          {"written_input",
           "if " + inputs[k].name + " is written to after the forward pass, and nothing is raised",
           {.sequence = Sequence::written_input, .written = k}});
    }
  }

  Answer ask(const Way& way, const Matrix& direction) const {
    Answer answer =
        subject_.derivative(mode_, times(direction, way.factor), {.convention = &way.convention});
    if (way.factor != 0) answer.results = times(std::move(answer.results), 1 / way.factor);
    return answer;
  }

  // How far the plain answer moves when the direction is rounded otherwise, or by chance.
  double noise_of(const Matrix& direction, const Answer& plain, Range range) const {
    double largest = 0;
    for (const double factor : {1.0, 1.0, 1.19, 1.37, 1.71}) {
      const Answer again = ask({.factor = factor}, direction);
      if (!usable(again) || !all_finite(again.results.data)) return INFINITY;
      for (int k = range.first; k < range.last; ++k)
        largest = std::max(largest, std::abs(again.results.data[k] - plain.results.data[k]));
    }
    return largest;
  }

  std::optional<Judgement> compare(const Way& way, const Matrix& direction, const Answer& plain,
                                   const Answer& other) const {
    if (!usable(plain) || !all_finite(plain.results.data) || other.status == Status::unsupported)
      return std::nullopt;
    const bool about_the_direction = !way.convention.twice &&
                                     !way.convention.drops_zero_cotangents &&
                                     way.convention.sequence == Sequence::alone;
    const std::string when =
        (about_the_direction ? (mode_ == Mode::reverse ? "for a cotangent " : "for a tangent ")
                             : "") +
        way.words;
    Judgement judgement = usable(other) ? against(subject_, mode_, Verdict::wrong_gradient,
                                                  "the derivative is wrong " + when)
                                        : failure_of(subject_, mode_, other);
    judgement.convention = way.name;
    judgement.cotangent_factor = way.factor;
    if (!usable(other)) {
      judgement.detail = "it fails " + when + ": " + judgement.detail;
      return judgement;
    }

    // A large cotangent may overflow a low precision, and a function in f64 may use f32 inside.
    const DType dtype = subject_.dtype();
    const bool may_overflow =
        dtype != DType::f64 || way.factor * largest_magnitude(plain.results.data) >
                                   noise::largest_fitting(limits(DType::f32));
    if (way.factor > 1 && may_overflow && !all_finite(other.results.data)) return std::nullopt;
    const double factor = way.factor > 0 ? way.factor : 1;
    const Tolerance& stated = subject_.tolerance();
    const double relative =
        std::max(noise::between_rules, noise::resolution(dtype)) + stated.relative;
    // These hold for the numbers as the mode gave them, before they were scaled back.
    const double underflow =
        subject_.range().min_normal * (1 + noise::epsilon(dtype) / subject_.smallest_input());
    const double absolute = (underflow + stated.absolute) / std::min(factor, 1.0) +
                            noise::epsilon(dtype) * std::max(terms_, 1.0) + noise::cancelled;
    for (const Part& part : subject_.answer_parts(mode_)) {
      const auto error_at = [&](int k) {
        const double got = other.results.data[k];
        return std::isfinite(got) ? std::abs(got - plain.results.data[k]) : INFINITY;
      };
      int worst = part.range.first;
      for (int k = worst; k < part.range.last; ++k)
        worst = error_at(k) > error_at(worst) ? k : worst;
      const double size = std::max(largest_magnitude(part.range.of(plain_.results.data)),
                                   largest_magnitude(part.range.of(plain.results.data)));
      if (error_at(worst) <= relative * size + absolute) continue;
      if (gross_difference(subject_, mode_, other, ask(way, direction)) ||
          (way.factor != 0 && gross_difference(subject_, mode_, plain, ask({}, direction))))
        return judge_intermittent(subject_, mode_);
      const double rounding = noise_of(direction, way.factor == 0 ? plain_ : plain, part.range);
      if (!(error_at(worst) > noise::margin * noise::margin * rounding) || subject_.is_random())
        continue;
      judgement.witness = witness_along_a_direction(
          mode_, worst, factor * other.results.data[worst], factor * plain.results.data[worst]);
      return judgement;
    }
    return std::nullopt;
  }

  const Subject& subject_;
  Mode mode_;
  Matrix direction_;
  Matrix other_point_;
  Answer plain_;
  double terms_ = 0;
};

std::optional<Judgement> first_broken(const Subject& subject, const TargetTraits& traits) {
  if (!all_finite(subject.value())) return std::nullopt;
  std::optional<Judgement> found = Conventions(subject, Mode::reverse).first_broken(traits);
  if (found || !traits.layouts || subject.is_huge()) return found;
  return Conventions(subject, Mode::forward).first_broken(traits);
}

// The first entry that is NaN only if fresh memory is.
std::optional<int> poisoned_entry(std::span<const double> poisoned, std::span<const double> plain) {
  for (std::size_t k = 0; k < std::min(poisoned.size(), plain.size()); ++k) {
    if (std::isnan(poisoned[k]) && !std::isnan(plain[k])) return static_cast<int>(k);
  }
  return std::nullopt;
}

}  // namespace

Judgement judge_uninitialised_memory(const Subject& subject) {
  if (subject.inputs() == 0 || subject.outputs() == 0 || !subject.is_finite())
    return nothing_checked();
  Random random = subject.random(conventions_purpose);
  const Matrix direction = subject.random_directions(Mode::reverse, 1, random);
  const auto ask = [&](Fill fill) {
    const Convention convention{.fill = fill};
    return subject.derivative(Mode::reverse, direction, {.convention = &convention});
  };
  const Answer poisoned = ask(Fill::nan);
  if (!usable(poisoned) || (all_finite(poisoned.results.data) && all_finite(poisoned.primal)))
    return nothing_checked();
  // Memory that was just freed may still hold the NaNs.
  const Answer clean = ask(Fill::zero);
  if (!usable(clean)) return nothing_checked();
  Judgement judgement{.verdict = Verdict::wrong_value,
                      .detail = "a result holds uninitialised memory"};
  if (!poisoned_entry(poisoned.primal, clean.primal)) {
    const std::optional<int> entry = poisoned_entry(poisoned.results.data, clean.results.data);
    if (!entry) return nothing_checked();
    judgement = against(subject, Mode::reverse, Verdict::wrong_gradient,
                        "the gradient holds uninitialised memory, here filled with NaN");
    judgement.witness = witness_along_a_direction(Mode::reverse, *entry, NAN, NAN);
  }
  judgement.convention = "uninitialised";
  return judgement;
}

Judgement judge_conventions(const Subject& subject, const TargetTraits& traits) {
  if (subject.inputs() == 0 || subject.outputs() == 0 || !subject.is_ordinary())
    return nothing_checked();
  const std::optional<Judgement> found = first_broken(subject, traits);
  if (!found || !is_finding(found->verdict)) return nothing_checked();
  if (found->intermittent || found->convention == "overwrites" || is_fatal(found->verdict))
    return *found;
  // At a kink, another code path may make another choice.
  const std::optional<Subject> neighbour = subject.neighbour(conventions_purpose);
  return neighbour && !first_broken(*neighbour, traits) ? nothing_checked() : *found;
}

}  // namespace jacfuzz
