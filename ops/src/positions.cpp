// Turns index tensors into row-major positions, and checks their range on the way.
#include "groups.h"

namespace jacfuzz {
namespace {

template <class T>
int checked_index(const T& given, int length, Negative negative) {
  const auto index = static_cast<double>(given);
  if (index >= length || index < (negative == Negative::from_end ? -length : 0)) {
    throw DomainError("index " + std::to_string(static_cast<std::int64_t>(index)) +
                      " is out of range for size " + std::to_string(length));
  }
  return static_cast<int>(index < 0 ? index + length : index);
}

template <class T>
void find_slices(std::span<const T> indices, const Lines& lines, Negative negative,
                 std::span<T> out) {
  const std::ptrdiff_t count = std::ssize(indices);
  for (std::ptrdiff_t j = 0; j < count; ++j) {
    const int index = checked_index(indices[j], lines.length, negative);
    for (std::ptrdiff_t o = 0; o < lines.outer && !out.empty(); ++o) {
      for (std::ptrdiff_t i = 0; i < lines.inner; ++i) {
        out[(o * count + j) * lines.inner + i] =
            static_cast<double>((o * lines.length + index) * lines.inner + i);
      }
    }
  }
}

Op slice_positions_op(Negative negative) {
  return {.name = "slice_positions",
          .value = [negative](const Call& call) -> Arrays {
            const Shape shape = call.attrs.shape("shape");
            const int axis = call.attrs.integer("axis");
            const Shape taken =
                shape.slice(0, axis) + call[0].shape() + shape.slice(axis + 1, shape.rank());
            return compute(DType::i32, checked_size(taken), call.args,
                           [lines = Lines(shape, axis), negative](const auto& in, auto out) {
                             find_slices(in[0], lines, negative, out);
                           });
          },
          .jvp = no_derivative,
          .vjp = no_derivative};
}
const Op wrapping_slices_op = slice_positions_op(Negative::from_end);
const Op strict_slices_op = slice_positions_op(Negative::refused);

const Op element_positions_op{
    .name = "element_positions",
    .value = [](const Call& call) -> Arrays {
      const Shape shape = call.attrs.shape("shape");
      const int axis = call.attrs.integer("axis");
      auto strides = strides_of(shape);
      const int stride = std::exchange(strides[axis], 0);
      for (int other = 0; other < shape.rank(); ++other) {
        if (shape[other] == 1) strides[other] = 0;
      }
      const std::span<const int> lines = strided_indices(call[0].graph(), call[0].shape(), strides);
      return compute(DType::i32, call[0].shape(), call.args,
                     [lines, stride, length = shape[axis]](const auto& in, auto out) {
                       for (std::size_t i = 0; i < out.size(); ++i) {
                         const int index = checked_index(in[0][i], length, Negative::from_end);
                         out[i] = lines[i] + index * stride;
                       }
                     });
    },
    .jvp = no_derivative,
    .vjp = no_derivative};

Array positions(const Op& op, Array indices, const Shape& shape, int axis) {
  require(is_integer(indices.dtype()), "indices and ids must be i32 or i64");
  Attrs attrs{{"shape", to_integers(checked_size(shape))}, {"axis", std::int64_t{axis}}};
  return apply(op, indices, std::move(attrs))[0];
}

}  // namespace

Array slice_positions(Array indices, const Shape& shape, int axis, Negative negative) {
  const Op& op = negative == Negative::from_end ? wrapping_slices_op : strict_slices_op;
  return positions(op, indices, shape, axis);
}

Array element_positions(Array indices, const Shape& shape, int axis) {
  return positions(element_positions_op, indices, shape, axis);
}

}  // namespace jacfuzz
