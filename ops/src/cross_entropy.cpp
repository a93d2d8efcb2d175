// Cross entropy of logits, as in PyTorch. The classes are on axis 1, or on the only axis. The
// target holds class indices, or probabilities in the shape of the logits. The mean over indices
// divides by the weights of the targets that are not ignored.
#include "families.h"
#include "jacfuzz/array_ops.h"
#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"

namespace jacfuzz {
namespace {

constexpr int default_ignore_index = -100;

int class_axis(const Shape& logits) { return logits.rank() == 1 ? 0 : 1; }

// Of indices, in the shape of the logits with their classes last. An ignored index gives zeros.
const Op one_hot_op{
    .name = "one_hot",
    .value = [](const Call& call) -> Arrays {
      const int classes = call.attrs.integer("classes");
      const auto kernel = [classes, ignored = call.attrs.integer("ignore_index")]<class T>(
                              const Operands<T>& in, std::span<T> out) {
        std::ranges::fill(out, T(0));
        for (std::size_t i = 0; i < in[0].size(); ++i) {
          const auto index = static_cast<double>(in[0][i]);
          if (index == ignored) continue;
          if (!(index >= 0 && index < classes)) throw DomainError("a target is not a class");
          out[i * classes + static_cast<std::size_t>(index)] = 1;
        }
      };
      return compute(DType::extended, call[0].shape() + Shape{classes}, call.args, kernel);
    },
    .jvp = no_derivative,
    .vjp = no_derivative};

Sample draw_cross_entropy(Draw& draw) {
  const Shape shape = draw.shape(1, 4, 1);
  const int classes = shape[class_axis(shape)];
  const bool has_indices = draw.chance(0.7);
  Sample sample{{draw.reals(shape),
                 has_indices ? draw.integers(shape.without(class_axis(shape)), 0, classes - 1)
                             : draw.reals(shape, {0, 1})}};
  if (draw.chance(0.3)) sample.args.push_back(draw.reals({classes}, positive));
  if (draw.chance(0.6)) sample.attrs.set("reduction", draw.pick({"none", "none", "sum", "mean"}));
  if (draw.chance(0.25)) sample.attrs.set("label_smoothing", draw.pick({0.1, 0.5, 1.0}));
  if (has_indices && shape.size() > classes && draw.chance(0.2)) {
    sample.attrs.set("ignore_index", draw.below(classes));
  }
  return sample;
}

// The target as probabilities, with the classes last.
Array target_distribution(const Call& call) {
  const Shape& logits = call[0].shape();
  const int axis = class_axis(logits);
  if (is_float(call[1].dtype())) {
    require(call[1].shape() == logits, "a target of probabilities needs the shape of the logits");
    return moved_axis(call[1], axis, -1);
  }
  require(is_integer(call[1].dtype()) && call[1].shape() == logits.without(axis),
          "a target of indices needs integers, in the shape of the logits without the class axis");
  return apply(one_hot_op, call[1],
               {{"classes", logits[axis]},
                {"ignore_index", call.attrs.integer("ignore_index", default_ignore_index)}})[0];
}

// x where it is finite and otherwise 0, as a constant.
const Op finite_guess_op{
    .name = "finite_guess",
    .value = [](const Call& call) -> Arrays { return where(abs(call[0]) < HUGE_VAL, call[0], 0); },
    .jvp = no_derivative,
    .vjp = no_derivative};

// The mean over indices, from `losses` and `target` that have the classes last. It is the same for
// any guess. Measuring from a close one keeps the slope by a weight that outweighs all the others.
Array class_weighted_mean(Array losses, Array target, Array weight) {
  const Array class_losses = unbroadcast(losses, weight.shape());
  const Array counts = unbroadcast(target, weight.shape());
  const Array total_weight = sum(weight * counts, {0});
  const Array guess = apply(finite_guess_op, sum(weight * class_losses, {0}) / total_weight)[0];
  return guess + sum(weight * (class_losses - guess * counts), {0}) / total_weight;
}

Arrays cross_entropy_value(const Call& call) {
  require(call[0].rank() >= 1, "the logits need a class axis");
  const Array logits = moved_axis(call[0], class_axis(call[0].shape()), -1);
  const int classes = logits.shape().back();
  const bool has_weight = call.args.size() > 2;
  require(!has_weight || call[2].shape() == Shape{classes}, "weight needs one element per class");
  const double smoothing = call.attrs.real("label_smoothing", 0);
  require(smoothing >= 0 && smoothing <= 1, "label_smoothing must be between 0 and 1");

  const bool has_indices = !is_float(call[1].dtype());
  const Array target = target_distribution(call);
  Array shares = target;
  if (smoothing > 0) {
    const Array counted = has_indices ? sum(target, {-1}, true) : literal(target, 1);
    shares = target * (1 - smoothing) + counted * (smoothing / classes);
  }
  Array logs = log_softmax(converted(logits, DType::extended));
  // A logit of -inf rules its class out, which costs nothing unless that class is the target.
  if (has_indices) logs = where(shares > 0, logs, 0);

  const std::string reduction = call.attrs.text("reduction", "mean");
  if (reduction == "mean" && has_indices && has_weight) {
    return class_weighted_mean(-shares * logs, target, call[2]);
  }
  const Array losses = -sum((has_weight ? shares * call[2] : shares) * logs, {-1});
  if (reduction == "none") return losses;
  const Array total = sum(losses, all_axes(losses));
  if (reduction == "sum") return total;
  require(reduction == "mean", R"(reduction must be "none", "sum" or "mean")");
  return has_indices ? total / sum(target, all_axes(target)) : total / losses.size();
}

const Op cross_entropy_op{.name = "cross_entropy",
                          .args = {"logits", "target", "weight?"},
                          .attrs = {"reduction", "ignore_index", "label_smoothing"},
                          .draw = draw_cross_entropy,
                          .extended = true,
                          .value = cross_entropy_value};

}  // namespace

void add_cross_entropy(Catalogue& catalogue) { catalogue.add("nn", cross_entropy_op); }

}  // namespace jacfuzz
