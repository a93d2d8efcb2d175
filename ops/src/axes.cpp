#include "axes.h"

#include <numeric>

namespace jacfuzz {
namespace {

constexpr int max_made_elements = 1 << 24;
constexpr std::int64_t max_length = 1 << 28;

}  // namespace

Integers all_axes(Array x) {
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

AxisSet axis_set(const Integers& axes, int rank) {
  AxisSet set;
  for (const std::int64_t given : axes) {
    const int axis = normalise_axis(given, rank);
    if (set[axis]) throw BadInput("axis " + std::to_string(axis) + " is named twice");
    set[axis] = true;
  }
  return set;
}

AxisSet listed_axes(const Attrs& attrs, int rank) {
  return attrs.has("axis") ? axis_set(attrs.integers("axis"), rank) : ~AxisSet();
}

Array with_axes_last(Array x, const Integers& axes) {
  const AxisSet last = axis_set(axes, x.rank());
  std::vector<int> order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!last[axis]) order.push_back(axis);
  }
  for (const std::int64_t axis : axes) order.push_back(normalise_axis(axis, x.rank()));
  return permuted(x, order);
}

int checked_length(std::int64_t length) {
  require(length >= 0, "a size or count is negative");
  require(length <= max_length, "a size or count is too large");
  return static_cast<int>(length);
}

Shape checked_size(const Shape& shape) {
  if (shape.size() > max_made_elements) {
    throw BadInput("a result of shape " + to_string(shape) + " has too many elements");
  }
  return shape;
}

void promote_all(Arrays& args) {
  DType dtype = args[0].dtype();
  for (const Array arg : args) dtype = promote(dtype, arg.dtype());
  for (Array& arg : args) arg = converted(arg, dtype);
}

void first_as_float(Arrays& args) {
  if (!is_float(args[0].dtype())) args[0] = converted(args[0], DType::f64);
}

Array in_result_dtype(const Call& call) {
  if (!call.attrs.has("dtype")) {
    return is_float(call[0].dtype()) ? call[0] : converted(call[0], DType::i64);
  }
  const std::optional<DType> dtype = parse_dtype(call.attrs.text("dtype", ""));
  if (!dtype) throw BadInput("attribute \"dtype\" must name a dtype, such as \"f32\"");
  return converted(call[0], *dtype);
}

Array widened(Array x) { return is_float(x.dtype()) ? converted(x, DType::extended) : x; }

Reduction::Reduction(Array x, const Attrs& attrs) : axes(listed_axes(attrs, x.rank())) {
  const bool keepdims = attrs.flag("keepdims", false);
  Shape kept;
  Shape reduced;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(axes[axis] ? 1 : x.shape()[axis]);
    if (axes[axis]) reduced.push_back(x.shape()[axis]);
    if (keepdims || !axes[axis]) shape.push_back(kept.back());
  }
  count = reduced.size();
  auto strides = strides_of(checked_size(kept));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes[axis]) strides[axis] = 0;
  }
  targets = strided_indices(x.graph(), x.shape(), strides);
}

Attrs reducing(const Integers& axes, bool keepdims) {
  return {{"axis", axes}, {"keepdims", keepdims}};
}

Array remapped(Array x, int axis, std::int64_t length, const std::function<int(int)>& source) {
  const Shape shape = x.shape().with(axis, checked_length(length));
  const std::span<int> indices = x.graph().allocate_indices(checked_size(shape).size());
  const Lines lines(x.shape(), axis);
  for (int j = 0; j < length && !indices.empty(); ++j) {
    const int from = source(j);
    for (std::ptrdiff_t o = 0; o < lines.outer; ++o) {
      const auto first = indices.begin() + (o * length + j) * lines.inner;
      std::iota(first, first + lines.inner,
                static_cast<int>((o * lines.length + from) * lines.inner));
    }
  }
  return rearrange(x, shape, indices);
}

Sample draw_with_axis(Draw& draw, int min_size) {
  const Shape shape = draw.shape(1, 4, min_size);
  return {{draw.reals(shape)}, along(draw.axis(shape.rank()))};
}

void draw_listed_axes(Draw& draw, Sample& sample) {
  const int rank = sample.args[0].shape.rank();
  if (rank > 0 && draw.chance(0.55)) {
    sample.attrs.set("axis", std::int64_t{draw.axis(rank)});
  } else if (rank > 0 && draw.chance(0.6)) {
    sample.attrs.set("axis", draw.axes(rank));
  }
}

Sample draw_reduction(Draw& draw, int min_size) {
  Sample sample{{draw.reals(draw.shape(0, 4, min_size))}};
  draw_listed_axes(draw, sample);
  if (draw.chance(0.4)) sample.attrs.set("keepdims", true);
  return sample;
}

Sample with_drawn_dtype(Draw& draw, Sample sample) {
  if (draw.chance(0.05)) sample.attrs.set("dtype", std::string(name(draw.pick(float_dtypes))));
  return sample;
}

}  // namespace jacfuzz
