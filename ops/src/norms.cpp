// Norms of vectors and matrices, and the pseudo-inverse.
#include "axes.h"
#include "families.h"
#include "gram_function.h"
#include "matrices.h"
#include "mpfr_fallback.h"

namespace jacfuzz {
namespace {

// The largest magnitude along some axes, or 1 in place of 0 and infinity. A norm is homogeneous,
// so dividing by this and multiplying back is exact although the scale has no derivative.
const Op scale_op{.name = "norm_scale",
                  .value = [](const Call& call) -> Arrays {
                    const Integers axes = call.attrs.integers("axis");
                    const Array scale = call.attrs.flag("smallest", false)
                                            ? min(call[0], axes, true)
                                            : max(call[0], axes, true);
                    return where((scale > 0) & (scale < HUGE_VAL), scale, 1);
                  },
                  .jvp = no_derivative,
                  .vjp = no_derivative};

// A norm has a kink at 0. The derivative there is 0, so that no NaN reaches the other rows.
Array guarded_root(Array x) {
  const Array is_zero = equal(x, 0);
  return where(is_zero, 0, sqrt(where(is_zero, 1, x)));
}

// Where one power is nearly the whole sum, the curvature of the norm along it cancels.
Array sum_of_powers(Array powers, const Integers& axes) {
  const Array is_dominant = is_nearly_all(powers, sum(powers, axes, true));
  return sum(precise_where(is_dominant, powers), axes, true);
}

// These two keep the reduced axes.
Array power_norm(Array x, const Integers& axes, double p) {
  const Array magnitudes = abs(x);
  const Array scale = apply(scale_op, magnitudes, {{"axis", axes}, {"smallest", p < 0}})[0];
  Array ratios = magnitudes / scale;
  // Of a negative order, a single zero is a pole of the sum, which no derivative should meet.
  if (p < 0) ratios = where(equal(min(magnitudes, axes, true), 0), HUGE_VAL, ratios);
  const Array total = sum_of_powers(pow(ratios, literal(x, p)), axes);
  const Array is_zero = equal(total, 0);
  return where(is_zero, 0, scale * pow(where(is_zero, 1, total), 1 / literal(x, p)));
}

Array norm(Array x, const Integers& axes, double ord) {
  require(!std::isnan(ord), "ord must not be NaN");
  if (ord == 0) return sum(converted(logical_not(equal(x, 0)), x.dtype()), axes, true);
  const bool is_single = Reduction(x, reducing(axes, true)).count == 1;
  if (ord == 1 || is_single || (x.size() == 0 && ord > 0)) return sum(abs(x), axes, true);
  if (ord == 2) return guarded_root(sum_of_powers(square(x), axes));
  if (std::isinf(ord)) return ord > 0 ? max(abs(x), axes, true) : min(abs(x), axes, true);
  return power_norm(x, axes, ord);
}

// Drops the axes that a reduction kept, unless the call asks for them.
Array as_requested(const Call& call, Array kept, const Integers& axes) {
  return call.attrs.flag("keepdims", false) ? kept : sum(kept, axes);
}

Sample draw_vector_norm(Draw& draw) {
  const Shape shape = draw.shape(0, 4, 1);
  Sample sample{{draw.reals(shape)}};
  if (shape.rank() > 0 && draw.chance(0.6)) sample.attrs.set("axis", draw.axes(shape.rank()));
  if (draw.chance(0.3)) sample.attrs.set("keepdims", true);
  if (draw.chance(0.6)) {
    sample.attrs.set("ord", draw.pick<Attr>({0, 1, 2, 3, 4, 1.5, 0.5, -1, -2, std::string("inf"),
                                             std::string("-inf")}));
  }
  return sample;
}

const Op vector_norm_op{
    .name = "vector_norm",
    .args = {"x"},
    .attrs = {"axis", "keepdims", "ord"},
    .draw = draw_vector_norm,
    .extended = true,
    .value = [](const Call& call) -> Arrays {
      const Integers axes =
          call.attrs.has("axis") ? call.attrs.integers("axis") : all_axes(call[0]);
      return as_requested(call, norm(call[0], axes, call.attrs.real("ord", 2)), axes);
    }};

Array upright(Array x) { return row_count(x) < column_count(x) ? matrix_transpose(x) : x; }

Array spectral_sum(Array x, GramFunction function) {
  return per_matrix(sum(diagonal(watched(gram_function(watched(upright(x)), function))), {-1}));
}

// The only singular value of a row or a column is its length.
bool is_row_or_column(Array x) { return std::min(row_count(x), column_count(x)) == 1; }

bool is_named(const Attr* ord, const char* name) { return ord != nullptr && *ord == Attr(name); }

Array matrix_norm(Array x, const Attrs& attrs) {
  row_count(x);
  if (!attrs.has("ord") || is_named(attrs.find("ord"), "fro")) return norm(x, {-2, -1}, 2);
  if (is_named(attrs.find("ord"), "nuc")) {
    return is_row_or_column(x) ? norm(x, {-2, -1}, 2) : spectral_sum(x, GramFunction::root);
  }
  const double ord = attrs.real("ord", 0);
  if (std::abs(ord) == 2) {
    if (is_row_or_column(x)) return norm(x, {-2, -1}, 2);
    return guarded_root(spectral_sum(x, ord > 0 ? GramFunction::largest : GramFunction::smallest));
  }
  require(std::abs(ord) == 1 || std::isinf(ord),
          R"(ord must be "fro", "nuc", 1, -1, 2, -2, "inf" or "-inf")");
  const int summed = std::isinf(ord) ? -1 : -2;
  const Array sums = sum(abs(x), {summed}, true);
  if (ord > 0 && x.size() == 0) return sum(sums, {-2, -1}, true);
  return ord > 0 ? max(sums, {-2, -1}, true) : min(sums, {-2, -1}, true);
}

Sample draw_matrix_norm(Draw& draw) {
  Sample sample = draw_any_matrix(draw);
  if (draw.chance(0.3)) sample.attrs.set("keepdims", true);
  if (!sample.args[0].data.empty() && draw.chance(0.85)) {
    sample.attrs.set("ord", draw.pick<Attr>({1, -1, 2, -2, std::string("fro"), std::string("nuc"),
                                             std::string("inf"), std::string("-inf")}));
  }
  return sample;
}

const Op matrix_norm_op{.name = "matrix_norm",
                        .args = {"x"},
                        .attrs = {"keepdims", "ord"},
                        .draw = draw_matrix_norm,
                        .extended = true,
                        .value = [](const Call& call) -> Arrays {
                          return as_requested(call, matrix_norm(call[0], call.attrs), {-2, -1});
                        }};

// Singular values of at most rtol times the largest count as zero. By default rtol is the epsilon
// of x's dtype times its longer side, which is why this op extends x itself.
Arrays pinv_value(const Call& call) {
  const DType dtype = call[0].dtype();
  require(is_float(dtype), "the op needs a float argument");
  const Array x = watched(upright(converted(call[0], DType::extended)));
  const double rtol = call.attrs.real("rtol", row_count(x) * limits(dtype).epsilon);
  require(rtol >= 0, "rtol must not be negative");
  const Array rough = times_transposed(gram_function(x, GramFunction::inverse, rtol * rtol), x);
  // x^T x squares the condition number. A Newton step wins the digits back, in derivatives too.
  const Array inverse = watched(2 * rough - matmul(matmul(rough, x), rough));
  return converted(x.shape() == call[0].shape() ? inverse : matrix_transpose(inverse), dtype);
}

const Op pinv_op{.name = "pinv",
                 .args = {"x"},
                 .attrs = {"rtol"},
                 .draw =
                     [](Draw& draw) {
                       Sample sample = draw_any_matrix(draw);
                       if (draw.chance(0.3)) sample.attrs.set("rtol", draw.pick({1e-3, 0.1, 0.3}));
                       return sample;
                     },
                 .value = pinv_value};

}  // namespace

void add_norms(Catalogue& catalogue) {
  catalogue.add("linalg", {&vector_norm_op, &matrix_norm_op, &pinv_op});
}

}  // namespace jacfuzz
