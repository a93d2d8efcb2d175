// Reductions over `axis`: one axis, a list, or all of them if it is absent.
#include <limits>

#include "families.h"
#include "groups.h"
#include "jacfuzz/elementwise.h"
#include "mpfr_fallback.h"

namespace jacfuzz {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Sample draw_total(Draw& draw) { return with_drawn_dtype(draw, draw_reduction(draw)); }
Sample draw_nonempty(Draw& draw) { return draw_reduction(draw, 1); }

const Op sum_op{.name = "sum",
                .args = {"x"},
                .attrs = {"axis", "dtype", "keepdims"},
                .draw = draw_total,
                .value = [](const Call& call) -> Arrays {
                  const Reduction reduction(call);
                  return collect(in_result_dtype(call), reduction.shape, reduction.targets);
                }};

const Op prod_op{.name = "prod",
                 .args = {"x"},
                 .attrs = {"axis", "dtype", "keepdims"},
                 .draw = draw_total,
                 .value = [](const Call& call) -> Arrays {
                   return group_prod(in_result_dtype(call), groups_of(call[0], Reduction(call)));
                 }};

// The mean of nothing is NaN.
const Op mean_op{.name = "mean",
                 .args = {"x"},
                 .attrs = {"axis", "keepdims"},
                 .draw = [](Draw& draw) { return draw_reduction(draw); },
                 .prepare = first_as_float,
                 .value = [](const Call& call) -> Arrays {
                   const Reduction reduction(call);
                   if (reduction.count == 0) return full(call[0], reduction.shape, not_a_number);
                   return group_mean(call[0], groups_of(call[0], reduction));
                 }};

Groups nonempty_groups(const Call& call) {
  const Reduction reduction(call);
  require(reduction.count > 0, "an empty axis has no largest or smallest element");
  return groups_of(call[0], reduction);
}

const Op max_op =
    extreme_op({.name = "max", .args = {"x"}, .attrs = {"axis", "keepdims"}, .draw = draw_nonempty},
               Extreme::largest, nonempty_groups);

const Op min_op =
    extreme_op({.name = "min", .args = {"x"}, .attrs = {"axis", "keepdims"}, .draw = draw_nonempty},
               Extreme::smallest, nonempty_groups);

Sample draw_spread(Draw& draw) {
  Sample sample = draw_reduction(draw);
  if (draw.chance(0.4)) sample.attrs.set("correction", draw.pick({0.0, 0.5, 1.0, 1.0}));
  return sample;
}

// Each element less the first of its group. Equal elements become exact zeros, and the rounding
// of a large mean cannot swamp a small spread.
Array less_first(Array x, const AxisSet& axes) {
  auto strides = strides_of(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes[axis]) strides[axis] = 0;
  }
  return x - rearrange(x, x.shape(), strided_indices(x.graph(), x.shape(), strides));
}

Array total_of(Array x, const Reduction& reduction) {
  return collect(x, reduction.shape, reduction.targets);
}

// For each element, the total of its group.
Array total_beside(Array x, const Reduction& reduction) {
  return rearrange(total_of(x, reduction), x.shape(), reduction.targets);
}

Array deviations(Array x, const Reduction& reduction) {
  const Array shifted = less_first(x, reduction.axes);
  return shifted - total_beside(shifted, reduction) / reduction.count;
}

// The count less `correction`, or NaN unless that is positive.
double degrees_of_freedom(const Call& call, const Reduction& reduction) {
  const double freedom = reduction.count - call.attrs.real("correction", 0);
  return freedom > 0 ? freedom : not_a_number;
}

Arrays variance(const Call& call) {
  const Reduction reduction(call);
  return total_of(square(deviations(call[0], reduction)), reduction) /
         degrees_of_freedom(call, reduction);
}

Arrays standard_deviation(const Call& call) {
  const Reduction reduction(call);
  const double count = reduction.count;
  const Array centred = deviations(call[0], reduction);
  const Array freedom = literal(centred, degrees_of_freedom(call, reduction));
  // A pair's is linear on each side of the tie, where a root of squares leaves noise for curvature.
  if (count == 2) return total_of(abs(centred), reduction) / sqrt(2 * freedom);
  const Array squares = square(centred);
  // A lone outlier has (count - 1) / count of the squares, and almost no curvature.
  const Array has_outlier =
      is_nearly_all(squares * count, total_beside(squares, reduction) * (count - 1));
  const Array squared = total_of(precise_where(has_outlier, squares), reduction) / freedom;
  const Array is_flat = equal(squared, 0);
  return where(is_flat, 0, sqrt(where(is_flat, 1, squared)));
}

const Op var_op{.name = "var",
                .args = {"x"},
                .attrs = {"axis", "correction", "keepdims"},
                .draw = draw_spread,
                .extended = true,
                .prepare = first_as_float,
                .value = variance};

// Where all elements are equal the derivative is 0. That is a kink, unless there is only one.
const Op std_op{.name = "std",
                .args = {"x"},
                .attrs = {"axis", "correction", "keepdims"},
                .draw = draw_spread,
                .extended = true,
                .prepare = first_as_float,
                .value = standard_deviation};

}  // namespace

Array sum(Array x, const Integers& axes, bool keepdims) {
  return apply(sum_op, x, reducing(axes, keepdims))[0];
}
Array mean(Array x, const Integers& axes, bool keepdims) {
  return apply(mean_op, x, reducing(axes, keepdims))[0];
}
Array prod(Array x, const Integers& axes, bool keepdims) {
  return apply(prod_op, x, reducing(axes, keepdims))[0];
}
Array max(Array x, const Integers& axes, bool keepdims) {
  return apply(max_op, x, reducing(axes, keepdims))[0];
}
Array min(Array x, const Integers& axes, bool keepdims) {
  return apply(min_op, x, reducing(axes, keepdims))[0];
}

void add_reductions(Catalogue& catalogue) {
  catalogue.add("reductions", {&sum_op, &prod_op, &mean_op, &max_op, &min_op, &var_op, &std_op});
}

}  // namespace jacfuzz
