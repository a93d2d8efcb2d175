// The experiments that may explain a mismatch, the cheapest first.
#include <bit>

#include "oracle/measure/line.h"
#include "oracle/measure/rounding.h"
#include "oracle/measure/smoothness.h"

namespace jacfuzz {
namespace {

constexpr int perturbations = 2;

// The largest third difference, scaled to the noise of one number. It leaves little of a trend.
double roughness(std::span<const double> y) {
  double largest = 0;
  for (std::size_t k = 3; k < y.size(); ++k)
    largest = std::fmax(largest, std::abs(y[k] - 3 * y[k - 1] + 3 * y[k - 2] - y[k - 3]));
  return std::isfinite(largest) ? largest / 4 : 0;
}

class Experiments {
 public:
  Experiments(const Comparison& comparison, Entry entry)
      : comparison_(comparison),
        reference_(comparison.reference()),
        subject_(comparison.subject()),
        entry_(entry),
        estimate_(comparison.estimates()(entry.row, entry.col)),
        is_native_(comparison.fit(entry) != Fit::differs),
        right_in_f64_(!comparison.is_disputed(entry)),
        dtype_(is_native_ ? comparison.native_dtype() : comparison.precise_dtype(entry.mode)),
        partial_{entry.mode, comparison.block().inputs[entry.row],
                 comparison.block().outputs[entry.col],
                 !is_native_ && comparison.widened(entry.mode)},
        argument_(subject_.arguments()[comparison.argument(entry.row)].range),
        x_(subject_.point()[partial_.input]),
        m_{.truth = estimate_.slope,
           .claim = is_native_ ? comparison.native(entry) : comparison.precise(entry),
           .allowance = comparison.allowance(entry, dtype_),
           .scale = comparison.scale(entry),
           .largest_fitting = noise::largest_fitting(reference_.range())} {}

  Measured measure() && {
    using Step = void (Experiments::*)();
    using M = Experiments;
    std::vector<Step> steps{&M::kink,       &M::lost_term, &M::rule_noise,   &M::range,
                            &M::smoothness, &M::line,      &M::between_calls};
    m_.rule_is_exact = subject_.exact() != nullptr && right_in_f64_;
    if (!std::isfinite(m_.claim)) {
      steps = {&M::size_of_the_slope, &M::smoothness, &M::kink, &M::own_values, &M::between_calls};
    } else if (subject_.exact() != nullptr) {
      // The rules have run without rounding, so what that removes is their noise.
      m_.rule_noise = right_in_f64_ ? m_.error() : 0;
      steps = {&M::smoothness};
    } else if (right_in_f64_) {
      steps = {&M::kink,  &M::conditioning, &M::lost_term,  &M::rule_noise,
               &M::range, &M::own_values,   &M::smoothness, &M::between_calls};
    }
    for (const Step step : steps) {
      if (is_error(decide(m_).verdict)) (this->*step)();
    }
    const auto [verdict, excuse, reason] = decide(m_);
    const bool confirmed = m_.rule_is_exact || (right_in_f64_ && excuse == "rule_noise");
    if (verdict != Verdict::precision_loss || !m_.is_notable() || confirmed) return m_;
    // Not even a warning may rest on a coarse estimate alone, or on a kink.
    const bool doubtful = reference_.coarse() || among_whole_numbers();
    if (doubtful) line();
    if (!doubtful || m_.line != LineResult::refutes) smoothness();
    return m_;
  }

 private:
  Partial in_f64() const { return {partial_.mode, partial_.input, partial_.output, true}; }
  // All floats around the input are whole numbers, and hide what the function does between them.
  bool among_whole_numbers() const {
    return std::abs(x_) * noise::epsilon(subject_.input_dtype(partial_.input)) >= 0.5;
  }
  // The positions in an answer that belong to the entry's argument, or all outputs.
  Range related() const {
    return partial_.mode == Mode::reverse ? argument_ : Range{0, subject_.outputs()};
  }

  // This entry, with nothing assumed about terms that the value may hide.
  Estimate measured_by(const Reference& reference) const {
    return reference.measure(unit_vectors({{partial_.input}}, subject_.inputs()),
                             {{partial_.output}}, {})(0, 0);
  }

  // How far the slopes of the output, or of the input, differ among four points around this one.
  double spread_on_a_ring(double radius, bool wide = true) const {
    const Matrix points =
        subject_.ring(ahead_and_behind(subject_, partial_.input, {0, subject_.inputs()}), radius);
    const Matrix answers =
        answers_at(subject_, wide && reference_.wide() ? in_f64() : partial_, points);
    double spread = 0;
    for (int i = related().first; i < related().last; ++i) {
      const auto [low, high] =
          std::minmax({answers(0, i), answers(1, i), answers(2, i), answers(3, i)});
      if (std::isfinite(high - low)) spread = std::max(spread, high - low);
    }
    return spread;
  }

  // Looks for a kink that the rounding of the values hides, by comparing the slopes around the
  // point. In low precision the nearest slopes must agree. In f64 it is a kink if their spread does
  // not shrink with the distance.
  void kink() {
    if (reference_.coarse() && std::isfinite(m_.claim)) {
      m_.kink = 1.5 * spread_on_a_ring(3 * noise::epsilon(reference_.precision()));
    } else if (!reference_.coarse() && !std::isfinite(m_.claim) && subject_.exact() == nullptr) {
      const double inner = spread_on_a_ring(0x1p-38);
      if (inner > 1e3 * DBL_EPSILON * m_.scale &&
          std::abs(spread_on_a_ring(0x1p-26) - inner) < inner / 16)
        m_.kink = INFINITY;
    }
  }

  void conditioning() { m_.conditioning = spread_on_a_ring(4 * noise::epsilon(dtype_)); }

  // A formula such as 1 - tanh^2 loses a slope that is tiny beside those which it has near 1. It
  // can lose no more than there is, and no more than would round away from a value of that size.
  void lost_term() {
    const double cap = 1.1 * std::max(std::abs(m_.claim), std::abs(m_.truth.value));
    Matrix points = repeated(subject_.point(), 5);
    points(0, partial_.input) = x_ < 0 ? -0.7 : 0.7;
    for (double& x : points.row(1)) x = moderate(x);
    for (double& x : points.row(2)) x = 0.3 * moderate(x);
    for (double& x : points.row(3)) x = 0.003 * moderate(x);
    // The slopes of a weight grow with the layer's input, until that saturates the layer.
    for (int j = argument_.first; j < argument_.last; ++j) points(4, j) /= subject_.largest_input();
    const Matrix answers = answers_at(subject_, partial_, points);
    // Near zero a function may be far steeper than the terms of its formula are large.
    const std::array most{DBL_MAX, DBL_MAX, DBL_MAX, 1.0, subject_.largest_input()};
    double usual = 0;
    for (int k = 0; k < answers.rows; ++k)
      usual =
          std::max(usual, std::min(largest_magnitude(related().of(answers.row(k))), most.at(k)));
    // Terms can exceed those slopes by the size of another input, as the values in attention do.
    // Only f64 has the digits to spare for that.
    if (dtype_ == DType::f64) usual *= std::min(subject_.largest_input(), noise::largest_ordinary);
    m_.lost_term = std::min(cap, 4 * noise::epsilon(dtype_) * usual / std::max(std::abs(x_), 1.0));
  }

  // Measures the rule's noise on a row of points beside this one, with directions that round
  // differently. Equal magnitudes move together and zeros stay, so a fault that needs a tie or a
  // zero does not look like noise.
  double noise_at(double spacing, const Partial& partial) const {
    const std::uint64_t stream = subject_.random(perturbations).bits();
    Matrix points = repeated(subject_.point(), 9);
    for (int j = 0; j < points.cols; ++j) {
      Random random(stream + std::bit_cast<std::uint64_t>(std::abs(points(0, j))));
      const double pace = random.sign() * random.uniform(0.5, 1);
      for (int k = 0; k < points.rows; ++k) points(k, j) *= 1 + (k + 1) * spacing * pace;
    }
    return noise::margin * roughness(entries_at(subject_, partial, points, true));
  }

  // Terms that cancel in a lower derivative show in how it rounds as its direction is scaled.
  double terms_below() const {
    const double value = subject_.value()[partial_.output];
    double terms = std::abs(value);
    for (const double factor : {1.013, 1.37, 1.71}) {
      const Subject other = subject_.with_direction_times(factor);
      if (other.status() != Status::ok || partial_.wide) break;
      const double change = std::abs(other.value()[partial_.output] / factor - value);
      const double cancelled = change / noise::epsilon(dtype_) - std::abs(value);
      if (std::isfinite(change)) terms = std::max(terms, noise::margin * cancelled);
    }
    return terms;
  }

  // Rounding gives other numbers at another scale. A rule that takes a wrong branch, depending on
  // the last digit of something, gives the same gross error there.
  bool recurs_at_other_scales() const {
    if (dtype_ != DType::f64 || m_.claim == 0 ||
        m_.error() < noise::gross * std::max(m_.scale, 1.0))
      return false;
    Matrix points = repeated(subject_.point(), 8);
    for (int k = 0; k < points.rows; ++k) {
      for (double& x : points.row(k)) x *= 2.13 + 0.71 * k;
    }
    return subject_.is_ordinary() &&
           std::ranges::any_of(entries_at(subject_, partial_, points), [&](double claim) {
             return std::abs(claim / m_.claim - 1) < noise::of_reordering;
           });
  }

  void rule_noise() {
    if (recurs_at_other_scales()) return;
    const auto add = [&](double noise) { m_.rule_noise = std::max(m_.rule_noise, noise); };
    const auto in_reach = [&](double most) {
      return m_.rule_noise < m_.error() && m_.error() <= most;
    };
    // A kernel for f64 may be good to single precision only.
    if (dtype_ == DType::f64)
      add(noise::single_precision * (m_.truth.admits(0) ? std::max(m_.scale, 1.0) : m_.scale));
    // The terms of a higher derivative are products of those of the rule below it.
    if (subject_.order() > 1)
      add(noise::inherited(dtype_) + noise::epsilon(dtype_) * std::pow(terms_below(), 2));
    if (in_reach(INFINITY)) add(noise_at(std::max(2 * noise::epsilon(dtype_), 0x1p-44), partial_));
    // A backward pass may round to a less precise dtype where the forward pass does not.
    for (const DType inside : {DType::f32, DType::bf16}) {
      if (noise::epsilon(inside) > noise::epsilon(dtype_) &&
          in_reach(2 * comparison_.rounding(entry_, inside)))
        add(noise_at(noise::epsilon(inside), partial_));
    }
    if (m_.truth.admits(0) && in_reach(noise::epsilon(DType::bf16)) && rounds_to_half(subject_))
      add(noise::epsilon(DType::bf16));
    if (!right_in_f64_ || !in_reach(INFINITY)) return;
    // A small block of a large Jacobian hides the steep entries whose rounding this one inherits.
    if (!comparison_.block().whole) {
      const Matrix gradient =
          answers_at(subject_, {Mode::reverse, partial_.input, partial_.output, true},
                     repeated(subject_.point(), 1));
      add(noise::inherited(dtype_) * largest_magnitude(argument_.of(gradient.row(0))));
    }
    // A large term can absorb every change in low precision, so that the claim seems steady. Its
    // noise still shows in f64.
    if (!reference_.coarse())
      add(noise_at(0x1p-26, in_f64()) / DBL_EPSILON * noise::epsilon(dtype_) / 2);
    // The gradient of a weight may round in the layer's input alone, which can be a constant.
    const Matrix point = repeated(subject_.point(), 1);
    for (const int ulps : {1, -2, 3, -5}) {
      const std::optional<Subject> other = subject_.with_constants(
          [&](double x) { return x * (1 + ulps * noise::epsilon(dtype_)); });
      if (!other || !in_reach(INFINITY)) return;
      const double error =
          entries_at(*other, partial_, point)[0] - entries_at(*other, in_f64(), point)[0];
      if (std::isfinite(error)) add(2 * std::abs(m_.truth.value + error - m_.claim));
    }
  }

  // A power of a large input can multiply what has underflowed, and that of a small one can
  // underflow itself. An overflow that the target has seen in the rule alone can lose any term.
  void range() {
    const FloatLimits type = dtype_ == DType::f64 ? limits(dtype_) : reference_.range();
    const bool has_subnormals = type.max <= limits(DType::f16).max;
    const double least = type.min_normal * (has_subnormals ? type.epsilon : 1);
    const double power = subject_.order() + 1;
    // Beyond the ordinary values, the inverse cube in the rule of a normalisation underflows too.
    const double of_large = power + (noise::is_ordinary(subject_.largest_input()) ? 0 : 1);
    m_.range =
        std::exp2(std::log2(least) + of_large * std::log2(subject_.largest_input())) +
        std::exp2(std::log2(least) - power * std::log2(subject_.smallest_input())) * m_.scale;
    if (m_.range >= m_.error() || !subject_.overflows_in(partial_)) return;
    // A rule may overflow harmlessly, as when it fills a mask. So the overflow counts only if f64
    // or inputs near 1 avoid it.
    const std::optional<Subject> moderate =
        right_in_f64_ ? std::nullopt : subject_.with_inputs_near_one();
    if (right_in_f64_ || (moderate && !moderate->overflows_in(partial_))) m_.range = m_.error();
  }

  void line() {
    m_.line = test_along_the_line(reference_, {partial_, estimate_, m_.claim, m_.allowance});
  }

  // A slope that no step resolves may be too large for the dtype. With exact rules, a higher
  // derivative that is right without rounding has overflowed on its way through the ops of a rule.
  void size_of_the_slope() {
    if (reference_.coarse())
      m_.truth.radius = std::max(m_.truth.radius, measured_by(reference_).slope.radius);
    // An input that rounds to zero inside hides what the function does at its own scale.
    if (x_ != 0 && round_to(reference_.precision(), x_) == 0) m_.truth.radius = INFINITY;
    if (m_.rule_is_exact && subject_.order() > 1) m_.range = INFINITY;
    if (!among_whole_numbers()) return;
    Matrix point = repeated(subject_.point(), 2);
    point(1, partial_.input) = std::copysign(2.5, x_);
    const Answer between = subject_.values_around(point, false);
    if (usable(between) && std::isnan(between.results(1, partial_.output)) && m_.truth.admits(0))
      m_.smoothness = Smoothness::edge;
  }

  // The function in its own dtype has to show the same slope, as far as it shows any.
  void own_values() {
    if (!right_in_f64_ || subject_.exact() != nullptr) return;
    const std::unique_ptr<Reference> native = make_native_reference(subject_);
    const Estimate own = measured_by(*native);
    if (own.kind == Smoothness::edge || (std::isfinite(m_.claim) && own.kind == Smoothness::jump)) {
      m_.smoothness = own.kind;
    } else if (std::isfinite(m_.claim)) {
      const Answer wide = subject_.values_at(repeated(subject_.point(), 1), true);
      const Range output{partial_.output, partial_.output + 1};
      m_.same_function =
          (!own.smooth() ||
           own.slope.distance(m_.truth.value) <= own.slope.radius + m_.error() / 2) &&
          usable(wide) &&
          !values_differ(output.of(subject_.value()), output.of(wide.results.data), dtype_,
                         std::max(std::abs(x_), 1.0) * m_.scale, subject_.tolerance());
      if (!own.smooth()) m_.kink = spread_on_a_ring(4 * noise::epsilon(dtype_), false);
      // An error that cannot move the value by more than its rounding is a loss of precision.
      const bool as_in_f64 =
          own.smooth() && own.slope.distance(m_.truth.value) + own.slope.radius < m_.error() / 16;
      const LineQuestion question{
          partial_, {m_.truth, own.step}, m_.claim, m_.allowance, as_in_f64};
      if (test_along_the_line(*native, question) != LineResult::refutes)
        m_.conditioning = m_.error();
    }
  }

  void smoothness() { measure_smoothness(comparison_, entry_, m_); }

  void between_calls() {
    m_.between_calls = noise::margin * subject_.spread_between_calls() /
                       std::max(estimate_.step, 0.1 * std::max(std::abs(x_), 1.0));
  }

  const Comparison& comparison_;
  const Reference& reference_;
  const Subject& subject_;
  Entry entry_;
  Estimate estimate_;
  bool is_native_;  // The claim in question is the one in the case's own dtypes.
  bool right_in_f64_;
  DType dtype_;  // The precision of that claim.
  Partial partial_;
  Range argument_;
  double x_;
  Measured m_;
};

}  // namespace

Measured measure_mismatch(const Comparison& comparison, Entry entry) {
  return Experiments(comparison, entry).measure();
}

}  // namespace jacfuzz
