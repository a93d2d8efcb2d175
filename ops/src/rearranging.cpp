// Ops that select, reorder or repeat the slices along axes.
#include <numeric>

#include "axes.h"
#include "families.h"

namespace jacfuzz {
namespace {

int wrapped(std::int64_t index, int length) {
  return static_cast<int>((index % length + length) % length);
}

const Op flip_op{.name = "flip",
                 .args = {"x"},
                 .attrs = {"axis"},
                 .draw =
                     [](Draw& draw) {
                       Sample sample{{draw.reals(draw.shape())}};
                       draw_listed_axes(draw, sample);
                       return sample;
                     },
                 .value = [](const Call& call) -> Arrays {
                   const Array x = call[0];
                   const AxisSet axes = listed_axes(call.attrs, x.rank());
                   auto strides = strides_of(x.shape());
                   int offset = 0;
                   for (int axis = 0; axis < x.rank(); ++axis) {
                     if (!axes[axis]) continue;
                     offset += (x.shape()[axis] - 1) * strides[axis];
                     strides[axis] = -strides[axis];
                   }
                   return rearrange(x, x.shape(),
                                    strided_indices(x.graph(), x.shape(), strides, offset));
                 }};

Sample draw_roll(Draw& draw) {
  Sample sample{{draw.reals(draw.shape())}};
  draw_listed_axes(draw, sample);
  Integers shifts(sample.attrs.has("axis") ? sample.attrs.integers("axis").size() : 1);
  for (std::int64_t& shift : shifts) shift = draw.between(-4, 4);
  sample.attrs.set("shift", shifts.size() == 1 ? Attr(shifts[0]) : Attr(shifts));
  return sample;
}

// Without `axis`, the elements roll in row-major order. One shift may serve several axes.
Arrays roll_value(const Call& call) {
  const bool flat = !call.attrs.has("axis");
  const Integers axes = flat ? Integers{0} : call.attrs.integers("axis");
  const Integers shifts = call.attrs.integers("shift");
  require(shifts.size() == 1 || shifts.size() == axes.size(), "each axis needs one shift");
  Array x = flat ? flattened(call[0]) : call[0];
  std::array<std::int64_t, Shape::max_rank> totals{};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = normalise_axis(axes[i], x.rank());
    totals[axis] += wrapped(shifts[i % shifts.size()], std::max(x.shape()[axis], 1));
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (totals[axis] == 0) continue;
    const int length = x.shape()[axis];
    x = remapped(x, axis, length, [&](int i) { return wrapped(i - totals[axis], length); });
  }
  return reshaped(x, call[0].shape());
}

const Op roll_op{.name = "roll",
                 .args = {"x"},
                 .attrs = {"shift", "axis"},
                 .draw = draw_roll,
                 .value = roll_value};

std::int64_t draw_count(Draw& draw) { return draw.chance(0.05) ? 0 : draw.pick({1, 1, 2, 2, 3}); }

Sample draw_repeat(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  int length = sample.args[0].shape[drawn_axis(sample)];
  if (draw.chance(0.25)) {
    sample.attrs = {};
    length = sample.args[0].shape.size();
  }
  Integers counts(length > 0 && length <= 8 && draw.chance(0.4) ? length : 1);
  for (std::int64_t& count : counts) count = draw_count(draw);
  sample.attrs.set("repeats", counts.size() == 1 ? Attr(counts[0]) : Attr(counts));
  return sample;
}

// `repeats` fixes the result's shape, so it is an attribute: one count, or one for each slice.
// Without `axis`, x is read flat.
Arrays repeat_value(const Call& call) {
  const bool flat = !call.attrs.has("axis");
  const Array x = flat ? flattened(call[0]) : call[0];
  const int axis = flat ? 0 : axis_of(call, 0);
  Integers counts = call.attrs.integers("repeats");
  for (const std::int64_t count : counts) checked_length(count);
  if (counts.size() == 1) {
    return remapped(x, axis, counts[0] * x.shape()[axis],
                    [&](int i) { return static_cast<int>(i / counts[0]); });
  }
  require(std::ssize(counts) == x.shape()[axis], "there must be one count, or one for each slice");
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return remapped(x, axis, counts.empty() ? 0 : counts.back(), [&](int i) {
    return static_cast<int>(std::ranges::upper_bound(counts, i) - counts.begin());
  });
}

const Op repeat_op{.name = "repeat",
                   .args = {"x"},
                   .attrs = {"repeats", "axis"},
                   .draw = draw_repeat,
                   .value = repeat_value};

Sample draw_tile(Draw& draw) {
  const Shape shape = draw.shape();
  Integers counts(draw.between(1, std::min(shape.rank() + 1, 4)));
  std::int64_t size = shape.size();
  for (std::int64_t& count : counts) {
    count = size <= 12 ? draw_count(draw) : 1;
    size *= count;
  }
  return {{draw.reals(shape)}, {{"repetitions", counts}}};
}

// The shorter of the shape and `repetitions` is led by ones.
Arrays tile_value(const Call& call) {
  const Shape counts = call.attrs.shape("repetitions");
  Shape shape = call[0].shape();
  while (shape.rank() < counts.rank()) shape = shape.inserted(0, 1);
  Array x = reshaped(call[0], shape);
  for (int k = 0; k < counts.rank(); ++k) {
    if (counts[k] == 1) continue;
    const int axis = shape.rank() - counts.rank() + k;
    const int length = shape[axis];
    x = remapped(x, axis, std::int64_t{length} * counts[k], [length](int i) { return i % length; });
  }
  return x;
}

const Op tile_op{.name = "tile",
                 .args = {"x"},
                 .attrs = {"repetitions"},
                 .draw = draw_tile,
                 .value = tile_value};

Sample draw_slice(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  const int length = sample.args[0].shape[drawn_axis(sample)];
  const int step = draw.pick({1, 1, 1, 2, 3, -1, -2});
  const int low = draw.below(length);
  const int high = draw.between(low, length);
  const auto bound = [&](const char* name, int index) {
    if (index < 0 || draw.chance(0.25)) return;
    sample.attrs.set(name,
                     std::int64_t{index < length && draw.chance(0.3) ? index - length : index});
  };
  bound("start", step > 0 ? low : high);
  bound("stop", step > 0 ? high + 1 : low - 1);
  if (step != 1) sample.attrs.set("step", std::int64_t{step});
  return sample;
}

// Python's x[start:stop:step] along `axis`.
Arrays slice_value(const Call& call) {
  const int axis = axis_of(call, 0);
  const int length = call[0].shape()[axis];
  const int step = call.attrs.integer("step", 1);
  require(step != 0, "attribute \"step\" must not be 0");
  const int low = step > 0 ? 0 : -1;
  const int high = low + length;
  const auto bound = [&](const char* name, int fallback) {
    if (!call.attrs.has(name)) return fallback;
    const int index = call.attrs.integer(name);
    return std::clamp(index < 0 ? index + length : index, low, high);
  };
  const int start = bound("start", step > 0 ? low : high);
  const int stop = bound("stop", step > 0 ? high : low);
  const int distance = step > 0 ? stop - start : start - stop;
  const int count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  return remapped(call[0], axis, count, [start, step](int i) { return start + i * step; });
}

const Op slice_op{.name = "slice",
                  .args = {"x"},
                  .attrs = {"axis", "start", "stop", "step"},
                  .draw = draw_slice,
                  .value = slice_value};

Sample draw_pad(Draw& draw) {
  const std::string mode = draw.pick({"constant", "constant", "edge", "reflect"});
  const Shape shape = draw.shape(1, 3, mode == "constant" ? 0 : 1);
  Integers widths;
  for (int side = 0; side < 2 * shape.rank(); ++side) {
    widths.push_back(draw.chance(1.0 / (shape.rank() + 0.3)) ? draw.pick({1, 1, 2, 3}) : 0);
  }
  Sample sample{{draw.reals(shape)}, {{"pad_width", widths}}};
  if (mode != "constant") {
    sample.attrs.set("mode", mode);
  } else if (draw.chance(0.4)) {
    sample.attrs.set("constant_values", draw.pick({1.0, -2.5}));
  }
  return sample;
}

// The mirror image does not repeat the edge, and goes back and forth as far as it must.
int reflected(int index, int length) {
  if (length == 1) return 0;
  const int phase = wrapped(index, 2 * (length - 1));
  return phase < length ? phase : 2 * (length - 1) - phase;
}

// `pad_width` is {before, after} for each axis in turn, or one pair or number for all of them.
Arrays pad_value(const Call& call) {
  const std::string mode = call.attrs.text("mode", "constant");
  require(mode == "constant" || mode == "edge" || mode == "reflect",
          R"(attribute "mode" must be "constant", "edge" or "reflect")");
  const double fill = call.attrs.real("constant_values", 0);
  const Integers widths = call.attrs.integers("pad_width");
  const auto given = static_cast<int>(widths.size());
  Array x = call[0];
  require(given == 1 || given == 2 || given == 2 * x.rank(),
          "attribute \"pad_width\" needs a width before and after each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int before = checked_length(widths[2 * axis % given]);
    const int after = checked_length(widths[(2 * axis + 1) % given]);
    const int length = x.shape()[axis];
    if (before + after == 0) continue;
    if (mode == "constant") {
      const auto border = [&](int width) { return full(x, x.shape().with(axis, width), fill); };
      x = concat({border(before), x, border(after)}, axis);
      continue;
    }
    require(length > 0, "an empty axis can only be padded with a constant");
    x = remapped(x, axis, std::int64_t{before} + length + after, [&, edge = mode == "edge"](int i) {
      return edge ? std::clamp(i - before, 0, length - 1) : reflected(i - before, length);
    });
  }
  return x;
}

const Op pad_op{.name = "pad",
                .args = {"x"},
                .attrs = {"pad_width", "mode", "constant_values"},
                .draw = draw_pad,
                .value = pad_value};

}  // namespace

Array flip(Array x, int axis) { return apply(flip_op, x, along(axis))[0]; }

Array slice(Array x, int axis, int start, int stop, int step) {
  return apply(slice_op, x,
               {{"axis", std::int64_t{axis}},
                {"start", std::int64_t{start}},
                {"stop", std::int64_t{stop}},
                {"step", std::int64_t{step}}})[0];
}

Array pad(Array x, const Integers& pad_width, double value) {
  return apply(pad_op, x, {{"pad_width", pad_width}, {"constant_values", value}})[0];
}

void add_rearranging(Catalogue& catalogue) {
  catalogue.add("manipulation", {&flip_op, &roll_op, &repeat_op, &tile_op, &slice_op, &pad_op});
}

}  // namespace jacfuzz
