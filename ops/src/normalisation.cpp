// Layer and batch normalisation, as in PyTorch: the variance is the biased one.
#include "families.h"
#include "jacfuzz/array_ops.h"
#include "jacfuzz/elementwise.h"
#include "mpfr_fallback.h"

namespace jacfuzz {
namespace {

double epsilon_of(const Call& call) { return call.attrs.real("eps", 1e-5); }

// Measuring from the first element loses no digits to a large common offset.
Array standardised(Array x, const Integers& axes, double epsilon) {
  if (x.size() == 0) return x;
  Shape firsts = x.shape();
  for (const std::int64_t axis : axes) firsts[static_cast<int>(axis)] = 1;
  const auto positions = strided_indices(x.graph(), firsts, strides_of(x.shape()));
  const Array shifted = x - rearrange(x, firsts, positions);
  const Array centred = shifted - mean(shifted, axes, true);
  const int count = x.size() / firsts.size();
  // Each of a pair has the variance as its square, and only epsilon gives the quotient a slope.
  if (count == 2 && epsilon > 0) return direction(centred, sqrt(literal(x, epsilon)));
  const Array y = centred / sqrt(mean(square(centred), axes, true) + epsilon);
  // A lone outlier saturates at sqrt(count - 1).
  return precise_where(is_nearly_all(square(y), literal(y, count - 1)), y);
}

// Applies the weight and the bias that the call has, which are arguments 1 and 2.
Array affine(const Call& call, Array x, const Shape& parameter_shape) {
  if (call.args.size() > 1) x = x * reshaped(call[1], parameter_shape);
  if (call.args.size() > 2) x = x + reshaped(call[2], parameter_shape);
  return x;
}

void require_parameters(const Call& call, const Shape& shape) {
  for (const Array parameter : call.args.slice(1, call.args.size())) {
    if (parameter.shape() == shape) continue;
    throw BadInput("a parameter has shape " + to_string(parameter.shape()) + " where " +
                   to_string(shape) + " is needed");
  }
}

void draw_parameters(Draw& draw, Sample& sample, const Shape& shape, int count) {
  for (int k = 0; k < count; ++k) sample.args.push_back(draw.reals(shape));
  if (draw.chance(0.4)) sample.attrs.set("eps", draw.pick({1e-8, 1e-3, 0.5}));
}

Sample draw_layer_norm(Draw& draw) {
  const Shape shape = draw.shape(1);
  const int count = draw.chance(0.7) ? 1 : draw.between(1, shape.rank());
  const Shape normalised = shape.slice(shape.rank() - count, shape.rank());
  Sample sample{{draw.reals(shape)}};
  draw_parameters(draw, sample, normalised, draw.below(3));
  if (count > 1 || draw.chance(0.3)) sample.attrs.set("normalized_shape", to_integers(normalised));
  return sample;
}

// Over the last axes: those of normalized_shape, or else of the weight, or else one.
Arrays layer_norm_value(const Call& call) {
  const Array x = call[0];
  require(x.rank() >= 1, "x needs an axis to normalise");
  Shape normalised = call.args.size() > 1 ? call[1].shape() : Shape{x.shape().back()};
  if (call.attrs.has("normalized_shape")) normalised = call.attrs.shape("normalized_shape");
  const int first = x.rank() - normalised.rank();
  if (first < 0 || first == x.rank() || !(x.shape().slice(first, x.rank()) == normalised)) {
    throw BadInput("shape " + to_string(x.shape()) + " does not end in the normalised shape " +
                   to_string(normalised));
  }
  require_parameters(call, normalised);
  Integers axes = all_axes(x);
  axes.erase(axes.begin(), axes.begin() + first);
  return affine(call, standardised(x, axes, epsilon_of(call)), normalised);
}

const Op layer_norm_op{.name = "layer_norm",
                       .args = {"x", "weight?", "bias?"},
                       .attrs = {"normalized_shape", "eps"},
                       .draw = draw_layer_norm,
                       .extended = true,
                       .value = layer_norm_value};

Sample draw_batch_norm(Draw& draw) {
  const Shape shape = draw.shape(2);
  const Shape channels{shape[1]};
  const bool has_statistics = draw.chance(0.45);
  Sample sample{{draw.reals(shape)}};
  draw_parameters(draw, sample, channels, has_statistics ? 3 : draw.below(3));
  if (has_statistics) sample.args.push_back(draw.reals(channels, positive));
  if (draw.chance(0.3)) sample.attrs.set("training", !has_statistics || draw.chance(0.5));
  return sample;
}

// Axis 1 is the channel. Training, the default without running statistics, uses those of the batch.
// Inference is differentiable in the running statistics too.
Arrays batch_norm_value(const Call& call) {
  const Array x = call[0];
  require(x.rank() >= 2, "x needs a batch axis and a channel axis");
  require(call.args.size() != 4, "running_mean needs running_var");
  Shape channels{x.shape()[1]};
  require_parameters(call, channels);
  while (channels.rank() < x.rank() - 1) channels.push_back(1);
  const bool has_statistics = call.args.size() == 5;
  if (call.attrs.flag("training", !has_statistics)) {
    Integers axes = all_axes(x);
    axes.erase(axes.begin() + 1);
    return affine(call, standardised(x, axes, epsilon_of(call)), channels);
  }
  require(has_statistics, "inference needs running_mean and running_var");
  const Array deviation = sqrt(reshaped(call[4], channels) + epsilon_of(call));
  return affine(call, (x - reshaped(call[3], channels)) / deviation, channels);
}

const Op batch_norm_op{.name = "batch_norm",
                       .args = {"x", "weight?", "bias?", "running_mean?", "running_var?"},
                       .attrs = {"training", "eps"},
                       .draw = draw_batch_norm,
                       .extended = true,
                       .value = batch_norm_value};

}  // namespace

void add_normalisation(Catalogue& catalogue) {
  catalogue.add("nn", {&layer_norm_op, &batch_norm_op});
}

}  // namespace jacfuzz
