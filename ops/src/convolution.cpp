// Convolution and pooling in PyTorch's layout: x is [batch, channels, sliding axes...], with or
// without the batch axis, and a weight is [outputs, channels / groups, taps...].
#include "families.h"
#include "jacfuzz/array_ops.h"
#include "jacfuzz/elementwise.h"
#include "windows.h"

namespace jacfuzz {
namespace {

Shape ones(int rank) { return rank == 1 ? Shape{1} : Shape{1, 1}; }

// The axes before the channels.
Shape batch_of(Array x, int rank) {
  require(x.rank() == rank + 1 || x.rank() == rank + 2,
          "x needs an optional batch axis, a channel axis and the sliding axes");
  return x.shape().slice(0, x.rank() - rank - 1);
}

Shape draw_signal_shape(Draw& draw, int rank) {
  const bool follows_a_step = draw.preferred_shape.has_value();
  Shape shape = draw.shape(rank + 1, rank + 2, 1);
  if (follows_a_step) return shape;
  // Sliding needs room, so the longest axes go last.
  std::sort(&shape[0], &shape[0] + shape.rank());
  if (shape.size() <= 8) shape[shape.rank() - 1] += draw.between(0, 2);
  if (shape.rank() == rank + 2 && draw.chance(0.02)) shape[0] = 0;
  return shape;
}

void set_per_axis(Attrs& attrs, const char* name, const Integers& values) {
  attrs.set(name, values.front() == values.back() ? Attr(values.front()) : Attr(values));
}

// Sets the stride, the padding and perhaps the dilation, and returns taps that fit them.
Shape draw_slides(Draw& draw, const Shape& lengths, bool dilates, Attrs& attrs) {
  const bool pads = draw.chance(0.4);
  dilates = dilates && draw.chance(0.3);
  Shape taps;
  Integers strides;
  Integers paddings;
  Integers dilations;
  for (const int length : lengths) {
    const int dilation = dilates && length > 2 ? 2 : 1;
    const int most = std::min(3, (length - 1) / dilation + 1);
    const int padding = pads && (length > 1 || draw.chance(0.5)) ? 1 : 0;
    taps.push_back(draw.between(padding + 1, std::max(most, padding + 1)));
    strides.push_back(draw.pick({1, 1, 2, 2, 3}));
    paddings.push_back(padding);
    dilations.push_back(dilation);
  }
  if (draw.chance(0.6)) set_per_axis(attrs, "stride", strides);
  if (pads) set_per_axis(attrs, "padding", paddings);
  if (dilates) set_per_axis(attrs, "dilation", dilations);
  return taps;
}

Sample draw_convolution(Draw& draw, int rank) {
  const Shape shape = draw_signal_shape(draw, rank);
  Sample sample{{draw.reals(shape)}};
  const Shape lengths = shape.slice(shape.rank() - rank, shape.rank());
  const Shape taps = draw_slides(draw, lengths, true, sample.attrs);
  if (!sample.attrs.has("stride") && draw.chance(0.25)) sample.attrs.set("padding", "same");
  const int channels = shape[shape.rank() - rank - 1];
  const int groups = channels > 1 && draw.chance(0.5) ? (channels % 2 == 0 ? 2 : channels) : 1;
  if (groups > 1) sample.attrs.set("groups", groups);
  const int outputs = groups * draw.pick({1, 1, 2});
  sample.args.push_back(draw.reals(Shape{outputs, channels / groups} + taps));
  if (draw.chance(0.5)) sample.args.push_back(draw.reals({outputs}));
  return sample;
}

// For each group, its weights times a matrix with a column for each window.
Array convolve(const Call& call, int rank) {
  const Array x = call[0];
  const Shape batch = batch_of(x, rank);
  const Shape& weight = call[1].shape();
  require(weight.rank() == rank + 2, "weight needs an output, a channel and the sliding axes");
  const int groups = call.attrs.integer("groups", 1);
  require(groups > 0 && weight[0] % groups == 0, "groups must divide the number of outputs");
  require(std::int64_t{weight[1]} * groups == x.shape()[batch.rank()],
          "x must have groups times as many channels as weight");
  const Slides slides = read_slides(x, weight.slice(2, rank + 2), ones(rank), call.attrs);
  const Shape counts = window_counts(slides);
  const int terms = weight.slice(1, rank + 2).size();
  const Array columns =
      reshaped(moved_axis(windows(x, slides), -1, -2), batch + Shape{groups, terms, counts.size()});
  const Array products = matmul(reshaped(call[1], {groups, weight[0] / groups, terms}), columns);
  const Array y = reshaped(products, batch + Shape{weight[0]} + counts);
  if (call.args.size() == 2) return y;
  require(call[2].shape() == Shape{weight[0]}, "bias needs one element for each output");
  return y + reshaped(call[2], Shape{weight[0]} + ones(rank));
}

Op convolution(int rank) {
  return {.name = "conv" + std::to_string(rank) + "d",
          .args = {"x", "weight", "bias?"},
          .attrs = {"stride", "padding", "dilation", "groups"},
          .draw = [rank](Draw& draw) { return draw_convolution(draw, rank); },
          .value = [rank](const Call& call) -> Arrays { return convolve(call, rank); }};
}

Sample draw_pooling(Draw& draw, int rank, bool dilates) {
  const Shape shape = draw_signal_shape(draw, rank);
  Sample sample{{draw.reals(shape)}};
  const Shape lengths = shape.slice(shape.rank() - rank, shape.rank());
  const Shape taps = draw_slides(draw, lengths, dilates, sample.attrs);
  set_per_axis(sample.attrs, "kernel_size", to_integers(taps));
  if (draw.chance(0.3)) sample.attrs.set("ceil_mode", true);
  return sample;
}

// The stride is the kernel size unless given.
Slides pooling_slides(const Call& call, int rank) {
  batch_of(call[0], rank);
  require(is_float(call[0].dtype()), "the op needs a float argument");
  require(call.attrs.has("kernel_size"), R"(attribute "kernel_size" is required)");
  const Shape taps = per_axis(call.attrs, "kernel_size", ones(rank), 1);
  Slides slides = read_slides(call[0], taps, taps, call.attrs);
  for (const Slide& slide : slides) {
    require(slide.before <= slide.extent() / 2, "padding must be at most half the kernel size");
  }
  return slides;
}

// For each window and tap, 1 if it lies in x and otherwise 0.
Array coverage(Array x, const Slides& slides) {
  Shape lengths;
  for (const Slide& slide : slides) lengths.push_back(slide.length);
  return windows(full(x, lengths, 1), slides);
}

Array on_grid(Array pooled, const Slides& slides) {
  return reshaped(pooled, pooled.shape().without(pooled.rank() - 1) + window_counts(slides));
}

// Padding never wins, and ties share the derivative.
Op max_pooling(int rank) {
  return {.name = "max_pool" + std::to_string(rank) + "d",
          .args = {"x"},
          .attrs = {"kernel_size", "stride", "padding", "dilation", "ceil_mode"},
          .draw = [rank](Draw& draw) { return draw_pooling(draw, rank, true); },
          .value = [rank](const Call& call) -> Arrays {
            const Slides slides = pooling_slides(call, rank);
            Array taps = windows(call[0], slides);
            if (call.attrs.has("padding") || call.attrs.has("ceil_mode")) {
              taps = where(coverage(call[0], slides) > 0, taps, -HUGE_VAL);
            }
            return on_grid(max(taps, {-1}), slides);
          }};
}

// The padding counts unless count_include_pad is false. An overhang beyond it never does.
Array average_pool(const Call& call, int rank) {
  const Slides slides = pooling_slides(call, rank);
  Slides counted = slides;
  if (call.attrs.flag("count_include_pad", true)) {
    for (Slide& slide : counted) {
      // As many windows as before, on an axis that takes in its padding.
      const std::int64_t reach = slide.place(slide.count() - 1, slide.taps - 1) + slide.before + 1;
      const int length = slide.length + slide.before + slide.after;
      slide = {.length = length,
               .taps = slide.taps,
               .stride = slide.stride,
               .after = static_cast<int>(reach - length)};
    }
  }
  return on_grid(sum(windows(call[0], slides), {-1}) / sum(coverage(call[0], counted), {-1}),
                 slides);
}

Op average_pooling(int rank) {
  return {.name = "avg_pool" + std::to_string(rank) + "d",
          .args = {"x"},
          .attrs = {"kernel_size", "stride", "padding", "ceil_mode", "count_include_pad"},
          .draw =
              [rank](Draw& draw) {
                Sample sample = draw_pooling(draw, rank, false);
                if (draw.chance(0.3)) sample.attrs.set("count_include_pad", false);
                return sample;
              },
          .extended = true,
          .value = [rank](const Call& call) -> Arrays { return average_pool(call, rank); }};
}

const std::array window_ops{convolution(1), convolution(2),     max_pooling(1),
                            max_pooling(2), average_pooling(1), average_pooling(2)};

}  // namespace

void add_convolution(Catalogue& catalogue) {
  for (const Op& op : window_ops) catalogue.add("nn", op);
}

}  // namespace jacfuzz
