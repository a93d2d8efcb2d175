// Reading and updating by index. Indices may repeat, and may count from the end.
#include <numeric>

#include "families.h"
#include "groups.h"

namespace jacfuzz {
namespace {

Operand draw_indices(Draw& draw, const Shape& shape, int length) {
  return draw.integers(shape, draw.chance(0.4) ? -length : 0, length - 1);
}

// The indices that `take` needs: a list, which is empty if the axis is.
Sample draw_slices(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  const int length = sample.args[0].shape[drawn_axis(sample)];
  sample.args.push_back(draw_indices(draw, {length == 0 ? 0 : draw.size()}, length));
  return sample;
}

// The indices that `take_along_axis` needs: the shape of x, but for the axis.
Sample draw_elements(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  const Shape shape = sample.args[0].shape;
  const int axis = drawn_axis(sample);
  const int count = shape[axis] == 0 ? 0 : draw.size();
  sample.args.push_back(draw_indices(draw, shape.with(axis, count), shape[axis]));
  return sample;
}

// The axes of `indices` take the place of `axis`. Without an axis, x is read flat.
const Op take_op{.name = "take",
                 .args = {"x", "indices"},
                 .attrs = {"axis"},
                 .draw =
                     [](Draw& draw) {
                       Sample sample = draw_slices(draw);
                       if (sample.args[0].shape.rank() == 1 && draw.chance(0.3)) sample.attrs = {};
                       return sample;
                     },
                 .value = [](const Call& call) -> Arrays {
                   const bool flat = !call.attrs.has("axis");
                   const Shape shape = flat ? Shape{call[0].size()} : call[0].shape();
                   const int axis = flat ? 0 : axis_of(call, 0);
                   return gather(call[0],
                                 slice_positions(call[1], shape, axis, Negative::from_end));
                 }};

Sample draw_take_along_axis(Draw& draw) {
  Sample sample = draw_elements(draw);
  Operand& indices = sample.args[1];
  const int other = draw.below(indices.shape.rank());
  if (draw.chance(0.2) && indices.shape[other] > 1) {
    indices.shape[other] = 1;
    indices.data.resize(indices.shape.size());
  }
  return sample;
}

// On the other axes, x and the indices broadcast.
const Op take_along_axis_op{
    .name = "take_along_axis",
    .args = {"x", "indices"},
    .attrs = {"axis"},
    .draw = draw_take_along_axis,
    .value = [](const Call& call) -> Arrays {
      require(call[1].rank() == call[0].rank(), "the indices must have the rank of x");
      const int axis = axis_of(call, -1);
      const Shape shape = broadcast_shapes(call[0].shape().with(axis, 1), call[1].shape());
      const Array indices = broadcast(call[1], checked_size(shape));
      return gather(call[0], element_positions(indices, call[0].shape(), axis));
    }};

Sample draw_scatter(Draw& draw) {
  Sample sample = draw_elements(draw);
  sample.args.push_back(draw.reals(sample.args[1].shape));
  return sample;
}

// Where each update goes. Indices of the rank of x name one element each, as in take_along_axis,
// and may cover only the start of the other axes. Indices of another rank name slices, as in take.
Array scatter_positions(const Call& call) {
  const Shape& x = call[0].shape();
  const int axis = axis_of(call, 0);
  if (call[1].rank() != x.rank()) return slice_positions(call[1], x, axis, Negative::from_end);
  const Shape shape = checked_size(broadcast_shapes(call[1].shape(), call[2].shape()));
  require(shape.rank() == x.rank(), "the updates have more axes than x");
  for (int other = 0; other < x.rank(); ++other) {
    require(other == axis || shape[other] <= x[other], "the updates reach beyond x");
  }
  return element_positions(broadcast(call[1], shape), x, axis);
}

// Combines each element of x with the updates that are sent to it.
template <Array (*Combine)(Array, const Groups&)>
Arrays scatter(const Call& call) {
  const Array positions = scatter_positions(call);
  const auto [all, groups] = with_one_more_each(broadcast(call[2], positions.shape()),
                                                {positions, call[0].shape()}, call[0]);
  return Combine(all, groups);
}

const Op scatter_add_op{.name = "scatter_add",
                        .args = {"x", "indices", "updates"},
                        .attrs = {"axis"},
                        .draw = draw_scatter,
                        .value = scatter<group_sum>};

// Ties, also with the element of x, share the derivative evenly.
const Op scatter_max_op{.name = "scatter_max",
                        .args = {"x", "indices", "updates"},
                        .attrs = {"axis"},
                        .draw = draw_scatter,
                        .value = scatter<group_max>};

// The indices that sort a line. Equal elements keep their order, and NaN counts as the largest.
template <class T>
void sorting_order(Line<T> out, Line<const T> x, bool descending) {
  std::vector<int> order(x.size);
  std::iota(order.begin(), order.end(), 0);
  const auto below = [&](int a, int b) {
    return x[a] < x[b] || (math::isnan(x[b]) && !math::isnan(x[a]));
  };
  std::ranges::sort(order, [&](int a, int b) {
    if (below(a, b)) return !descending;
    return below(b, a) ? descending : a < b;
  });
  for (int i = 0; i < x.size; ++i) out[i] = order[i];
}

const Op argsort_op{.name = "argsort",
                    .value = [](const Call& call) -> Arrays {
                      const int axis = axis_of(call, -1);
                      return compute_lines(
                          DType::i32, axis, call[0].shape()[axis], Kernel::Kind::plain,
                          [descending = call.attrs.flag("descending", false)](auto out, auto x) {
                            sorting_order(out, x, descending);
                          },
                          call[0]);
                    },
                    .jvp = no_derivative,
                    .vjp = no_derivative};

// Always stable. At a tie, each derivative follows its own element.
const Op sort_op{.name = "sort",
                 .args = {"x"},
                 .attrs = {"axis", "descending", "stable"},
                 .draw =
                     [](Draw& draw) {
                       Sample sample = draw_with_axis(draw);
                       if (draw.chance(0.4)) sample.attrs.set("descending", true);
                       return sample;
                     },
                 .value = [](const Call& call) -> Arrays {
                   call.attrs.flag("stable", true);  // Only its type is checked.
                   const int axis = axis_of(call, -1);
                   const Array order = argsort(call[0], axis, call.attrs.flag("descending", false));
                   return take_along_axis(call[0], order, axis);
                 }};

}  // namespace

Array take(Array x, Array indices, int axis) {
  return apply(take_op, {x, indices}, along(axis))[0];
}
Array take_along_axis(Array x, Array indices, int axis) {
  return apply(take_along_axis_op, {x, indices}, along(axis))[0];
}
Array argsort(Array x, int axis, bool descending) {
  return apply(argsort_op, x, {{"axis", std::int64_t{axis}}, {"descending", descending}})[0];
}

void add_indexing(Catalogue& catalogue) {
  catalogue.add("indexing",
                {&take_op, &take_along_axis_op, &scatter_add_op, &scatter_max_op, &sort_op});
}

}  // namespace jacfuzz
