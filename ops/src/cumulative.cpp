// Running sums and products, and differences.
#include "families.h"
#include "groups.h"
#include "jacfuzz/elementwise.h"

namespace jacfuzz {
namespace {

Array running_sum(Array x, int axis, bool backward);

const Op running_sum_op{
    .name = "running_sum",
    .value = [](const Call& call) -> Arrays {
      const int axis = axis_of(call, 0);
      const bool backward = call.attrs.flag("backward", false);
      const auto line = [backward]<class T>(Line<T> out, Line<const T> x) {
        T total = 0.0;
        for (int step = 0; step < x.size; ++step) {
          const int i = backward ? x.size - 1 - step : step;
          total += x[i];
          out[i] = total;
        }
      };
      return compute_lines(call[0].dtype(), axis, call[0].shape()[axis], Kernel::Kind::plain, line,
                           call[0]);
    },
    .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
      return running_sum(dx[0], axis_of(call, 0), call.attrs.flag("backward", false));
    },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
      return running_sum(dy[0], axis_of(call, 0), !call.attrs.flag("backward", false));
    }};

Array running_sum(Array x, int axis, bool backward) {
  return apply(running_sum_op, x, {{"axis", std::int64_t{axis}}, {"backward", backward}})[0];
}

Sample draw_cumulative(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  if (sample.args[0].shape.rank() == 1 && draw.chance(0.3)) sample.attrs = {};
  if (draw.chance(0.25)) sample.attrs.set("include_initial", true);
  return with_drawn_dtype(draw, std::move(sample));
}

// The operand in the result's dtype, led by `initial` if the call asks for that; and its axis.
std::pair<Array, int> cumulated(const Call& call, double initial) {
  require(call.attrs.has("axis") || call[0].rank() <= 1,
          "attribute \"axis\" is required above rank 1");
  Array x = in_result_dtype(call);
  if (x.rank() == 0) x = flattened(x);
  const int axis = normalise_axis(call.attrs.integer("axis", 0), x.rank());
  if (!call.attrs.flag("include_initial", false)) return {x, axis};
  return {concat({full(x, x.shape().with(axis, 1), initial), x}, axis), axis};
}

const Op cumulative_sum_op{.name = "cumulative_sum",
                           .args = {"x"},
                           .attrs = {"axis", "dtype", "include_initial"},
                           .draw = draw_cumulative,
                           .value = [](const Call& call) -> Arrays {
                             const auto [x, axis] = cumulated(call, 0);
                             return running_sum(x, axis, false);
                           }};

const Op cumulative_prod_op{.name = "cumulative_prod",
                            .args = {"x"},
                            .attrs = {"axis", "dtype", "include_initial"},
                            .draw = draw_cumulative,
                            .value = [](const Call& call) -> Arrays {
                              const auto [x, axis] = cumulated(call, 1);
                              const Array wide = widened(x);
                              const Groups lines = groups_of(x, Reduction(x, along(axis)));
                              return converted(products_before(wide, lines) * wide, x.dtype());
                            }};

Sample draw_diff(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  const Shape shape = sample.args[0].shape;
  const int axis = drawn_axis(sample);
  for (int edges = draw.pick({0, 0, 1, 2}); edges > 0; --edges) {
    sample.args.push_back(draw.reals(shape.with(axis, draw.between(0, 2))));
  }
  if (draw.chance(0.35)) sample.attrs.set("n", std::int64_t{draw.between(0, 3)});
  return sample;
}

// x between its edges, of which a scalar fills one slice.
Array with_edges(const Call& call, int axis) {
  Arrays parts = call.args;
  if (parts.size() == 1) return parts[0];
  for (Array& part : parts) {
    if (part.rank() == 0) part = broadcast(part, checked_size(call[0].shape().with(axis, 1)));
  }
  std::swap(parts[0], parts[1]);
  return concat(parts, axis);
}

const Op diff_op{.name = "diff",
                 .args = {"x", "prepend?", "append?"},
                 .attrs = {"axis", "n"},
                 .draw = draw_diff,
                 .value = [](const Call& call) -> Arrays {
                   const int axis = axis_of(call, -1);
                   const int n = call.attrs.integer("n", 1);
                   require(n >= 0, "attribute \"n\" is negative");
                   Array x = with_edges(call, axis);
                   const int length = x.shape()[axis];
                   if (n >= length || x.size() == 0) return slice(x, axis, n, length);
                   require(std::int64_t{n} * x.size() <= 1 << 23, "attribute \"n\" is too large");
                   for (int step = 0; step < n; ++step) {
                     x = slice(x, axis, 1, length) - slice(x, axis, 0, -1);
                   }
                   return x;
                 }};

}  // namespace

void add_cumulative(Catalogue& catalogue) {
  catalogue.add("cumulative", {&cumulative_sum_op, &cumulative_prod_op, &diff_op});
}

}  // namespace jacfuzz
