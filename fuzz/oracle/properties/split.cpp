#include "oracle/properties/split.h"

#include "case/cut.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

// A loss is often in f32 inside, also in a model that is in f64.
constexpr double slight_share = 1e-5;
// A gradient that cancels to zero keeps the rounding of the others.
constexpr double share_of_the_largest = 1e-6;
// A gradient below this share of the largest need not be resolved through noise.
constexpr double faint_share = 0.02;
constexpr int fewest_draws = 3;
constexpr int most_draws = 8;

double root_mean_square(std::span<const double> x) {
  double squares = 0;
  for (const double each : x) squares += each * each;
  return std::sqrt(squares / std::max<double>(1, std::ssize(x)));
}

// The difference between the split and the whole gradient of one weight on one rank, over several
// draws of nearly equal weights. Rounding differs from draw to draw, and a fault stays.
class Difference {
 public:
  void add(std::span<const double> split, std::span<const double> whole) {
    sums_.resize(whole.size());
    ++draws_;
    // On a coarse grid, one difference of a last digit can come up again and again.
    for (const DType dtype : {DType::f16, DType::bf16}) {
      const auto fits = [&](double x) { return round_to(dtype, x) == x; };
      if (draws_ == 1 && (std::ranges::all_of(split, fits) || std::ranges::all_of(whole, fits)))
        least_noise_ = noise::epsilon(dtype) * root_mean_square(whole) / 2;
    }
    for (std::size_t k = 0; k < whole.size(); ++k) {
      sums_[k] += split[k] - whole[k];
      squares_ += std::pow(split[k] - whole[k], 2) / static_cast<double>(whole.size());
    }
  }

  double persistent() const { return root_mean_square(sums_) / draws_; }
  double noise() const {
    const double variance = std::max(0.0, squares_ / draws_ - std::pow(persistent(), 2));
    return std::max(draws_ > 1 ? std::sqrt(variance * draws_ / (draws_ - 1)) : 0, least_noise_);
  }

 private:
  std::vector<double> sums_;
  double squares_ = 0;
  double least_noise_ = 0;
  int draws_ = 0;
};

class SplitCheck {
 public:
  SplitCheck(Target& target, const Case& c) : target_(target), case_(c) {}

  Judgement run() {
    whole_ = gradients_of(target_, uncut(case_));
    if (whole_.values.status != Status::ok) {
      whole_.values.message = "the step fails on the whole batch: " + whole_.values.message;
      return failure_of(whole_.values);
    }
    for (const Tensor& gradient : whole_.values.tensors) {
      if (!all_finite(gradient.data))
        return out_of_domain("the gradient of the whole batch is not finite");
      sizes_.push_back(root_mean_square(gradient.data));
    }
    largest_ = largest_magnitude(sizes_);
    if (largest_ == 0)
      return inconclusive(
          "the step gives no gradient for the whole batch. It must not end by zeroing the "
          "gradients");
    split_ = gradients_of(target_, case_);
    if (split_.values.status != Status::ok) {
      Judgement failure = failure_of(split_.values);
      if (split_.values.status == Status::raised) failure.verdict = Verdict::exception;
      return failure;
    }
    differences_.resize(split_.ranks * sizes_.size());
    for (int k = 0; k < std::ssize(differences_); ++k) {
      if (!all_finite(split_.values.tensors[k].data)) return as_an_error(k);
    }
    return measure();
  }

 private:
  double size_of(int k) const { return sizes_[k % sizes_.size()]; }
  double allowance(int k) const {
    return (slight_share + case_.tolerance.relative) * size_of(k) +
           share_of_the_largest * largest_ + case_.tolerance.absolute;
  }

  // The weight whose difference is the largest for its own scale, among those that exceed `noises`
  // times their noise.
  std::optional<int> worst(double noises) const {
    std::optional<int> worst;
    double largest = 0;
    for (int k = 0; k < std::ssize(differences_); ++k) {
      const double error = differences_[k].persistent();
      const double share = error / (size_of(k) + faint_share * largest_);
      if (error <= allowance(k) + noises * differences_[k].noise() || share <= 1.001 * largest)
        continue;
      largest = share;
      worst = k;
    }
    return worst;
  }

  bool add(const Gradients& split, const Gradients& whole) {
    if (split.values.status != Status::ok || whole.values.status != Status::ok) return false;
    for (int k = 0; k < std::ssize(differences_); ++k) {
      const std::vector<double>& truth = whole.of(0, k % whole.weights());
      if (!all_finite(split.values.tensors[k].data) || !all_finite(truth)) return false;
      differences_[k].add(split.values.tensors[k].data, truth);
    }
    return true;
  }

  // Far enough for a policy in bf16 to round differently, and with other random numbers.
  Case nearby(Random& random) const {
    Case c = case_;
    std::vector<double> point = c.point();
    for (double& x : point) x *= 1 + noise::epsilon(DType::bf16) * random.uniform(-1.5, 1.5);
    c.set_point(point);
    c.probe_seed = static_cast<std::uint32_t>(random.bits());
    return c;
  }

  Judgement measure() {
    constexpr double far_beyond_noise = 20;
    add(split_, whole_);
    if (!worst(0)) return pass();
    Random random(case_.probe_seed);
    for (int draws = 2; draws <= most_draws; ++draws) {
      const Case other = nearby(random);
      if (!add(gradients_of(target_, other), gradients_of(target_, uncut(other))))
        return inconclusive("the step fails with weights that are nearly the same");
      if (draws < fewest_draws) continue;
      if (worst(draws < most_draws ? far_beyond_noise : noise::margin))
        return as_an_error(worst(noise::margin).value_or(0));
      if (!worst(noise::margin / 2)) break;
    }
    return pass();
  }

  Judgement pass() const {
    for (int k = 0; k < std::ssize(differences_); ++k) {
      if (size_of(k) > faint_share * largest_ &&
          noise::margin * differences_[k].noise() > noise::sharp * size_of(k))
        return inconclusive("rounding or random numbers move the gradient as far as a fault would");
    }
    return {.checked = {.passed = {.reverse = true}, .orders = 1, .has_slopes = true}};
  }

  // Names the worst entry of that tensor, on a rank that holds it.
  Judgement as_an_error(int tensor) const {
    const int weight = tensor % whole_.weights();
    const std::vector<double>& got = split_.values.tensors[tensor].data;
    Witness witness = largest_difference(Mode::reverse, whole_.of(0, weight), got);
    int length = 0;
    for (int k = 0; k < whole_.weights(); ++k) {
      if (k == weight) witness.output += length;
      length += static_cast<int>(whole_.of(0, k).size());
    }
    int rank = tensor / whole_.weights();
    if (split_.ranks > 1)
      rank = static_cast<int>(split_.values.tensors.back().data[rank * length + witness.output]);
    witness.output += rank * length;
    return {.verdict = all_finite(got) ? Verdict::wrong_gradient : Verdict::nonfinite_gradient,
            .witness = std::move(witness)};
  }

  Target& target_;
  const Case& case_;
  Gradients whole_;
  Gradients split_;
  std::vector<double> sizes_;  // Of each weight's gradient for the whole batch.
  double largest_ = 0;
  std::vector<Difference> differences_;
};

}  // namespace

Gradients gradients_of(Target& target, const Case& c) {
  return {target.bind(c)->values(), c.cut ? c.cut->ranks : 1};
}

Judgement judge_split(Target& target, const Case& c) {
  Judgement judgement = SplitCheck(target, c).run();
  if (is_error(judgement.verdict)) {
    judgement.modes.reverse = true;
    judgement.convention = split_convention;
    judgement.op = call_op;
    judgement.cut = in_words(c.cut.value_or(Cut{}));
  }
  return judgement;
}

}  // namespace jacfuzz
