// What the ops that work along axes share: reading axes, walking lines, and drawing both.
#pragma once

#include <bitset>

#include "jacfuzz/array_ops.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

using AxisSet = std::bitset<Shape::max_rank>;

// The normalised `axis` attribute, counted in the first argument.
inline int axis_of(const Call& call, int fallback) {
  return normalise_axis(call.attrs.integer("axis", fallback), call[0].rank());
}
inline Attrs along(int axis) { return {{"axis", std::int64_t{axis}}}; }
// Throws BadInput if an axis is out of range or named twice.
AxisSet axis_set(const Integers& axes, int rank);
// The axes that the `axis` attribute lists; all of them if it is absent.
AxisSet listed_axes(const Attrs& attrs, int rank);
// Moves the listed axes to the end, in the order of the list.
Array with_axes_last(Array x, const Integers& axes);
inline Array flattened(Array x) { return reshaped(x, {x.size()}); }

// Attributes can ask for any size. These throw BadInput before one too large is allocated.
int checked_length(std::int64_t length);
Shape checked_size(const Shape& shape);

// Gives the arguments one dtype.
void promote_all(Arrays& args);
// Makes an integer or bool first argument f64.
void first_as_float(Arrays& args);
// The first argument in the dtype that a sum or product has: the `dtype` attribute if there is
// one, and otherwise i64 for integers and bools.
Array in_result_dtype(const Call& call);
// Floats become extended, and integers stay.
Array widened(Array x);

// The first argument's way to the result of an op with `axis` and `keepdims`.
struct Reduction {
  explicit Reduction(const Call& call) : Reduction(call[0], call.attrs) {}
  Reduction(Array x, const Attrs& attrs);

  AxisSet axes;
  Shape shape;
  int count;                     // The elements that go into each result.
  std::span<const int> targets;  // For each element, the position of its result.
};
Attrs reducing(const Integers& axes, bool keepdims);

// A tensor as [outer, length, inner] around one axis.
struct Lines {
  Lines(const Shape& shape, int axis)
      : outer(shape.slice(0, axis).size()),
        length(shape[axis]),
        inner(shape.slice(axis + 1, shape.rank()).size()) {}
  std::ptrdiff_t outer;
  int length;
  std::ptrdiff_t inner;
};

// The elements of a tensor along one axis.
template <class T>
struct Line {
  T* first;
  int size;
  std::ptrdiff_t stride;

  T& operator[](int i) const { return first[i * stride]; }
};

// As `compute`, for `body(out, line, ...)` on each line of operands that have one shape. The
// result has that shape too, with `length` along the axis.
template <class Body, class... Others>
Array compute_lines(DType dtype, int axis, int length, Kernel::Kind kind, Body body, Array x,
                    Others... others) {
  const auto kernel = [body, length, lines = Lines(x.shape(), axis)]<class T>(const Operands<T>& in,
                                                                              std::span<T> out) {
    const auto walk = [&](const auto*... data) {
      for (std::ptrdiff_t o = 0; o < lines.outer; ++o) {
        for (std::ptrdiff_t i = 0; i < lines.inner; ++i) {
          const std::ptrdiff_t start = lines.length == 0 ? 0 : o * lines.length * lines.inner + i;
          body(Line<T>{out.data() + o * length * lines.inner + i, length, lines.inner},
               Line<const T>{data + start, lines.length, lines.inner}...);
        }
      }
    };
    if (out.empty()) return;
    [&]<int... K>(std::integer_sequence<int, K...>) {
      walk(in[K].data()...);
    }(std::make_integer_sequence<int, 1 + sizeof...(Others)>{});
  };
  return compute(dtype, x.shape().with(axis, length), {x, others...}, kernel, kind);
}

// Slice j of the result, along the axis, is slice `source(j)` of x.
Array remapped(Array x, int axis, std::int64_t length, const std::function<int(int)>& source);

// One operand with an `axis` attribute that is valid for it.
Sample draw_with_axis(Draw& draw, int min_size = 0);
inline int drawn_axis(const Sample& sample) {
  return normalise_axis(sample.attrs.integer("axis"), sample.args[0].shape.rank());
}
// One operand with `axis` and `keepdims`, each in all its spellings.
Sample draw_reduction(Draw& draw, int min_size = 0);
// Sets `axis` to one axis or a list, or leaves it out.
void draw_listed_axes(Draw& draw, Sample& sample);
// Now and then sets the `dtype` attribute.
Sample with_drawn_dtype(Draw& draw, Sample sample);

}  // namespace jacfuzz
