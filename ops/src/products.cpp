// Products of matrices, vectors and tensors.
#include "axes.h"
#include "families.h"
#include "jacfuzz/elementwise.h"

namespace jacfuzz {
namespace {

Shape batch_of(const Shape& shape) { return shape.slice(0, shape.rank() - 2); }

// Afterwards an operand has the whole batch, or none.
void prepare_matmul(Arrays& args) {
  promote_all(args);
  if (args[0].rank() <= 2 || args[1].rank() <= 2) return;
  const Shape batch = broadcast_shapes(batch_of(args[0].shape()), batch_of(args[1].shape()));
  for (Array& x : args) {
    x = broadcast(x, checked_size(batch + x.shape().slice(x.rank() - 2, x.rank())));
  }
}

// The kernel for [rows, depth] times [depth, columns], over a batch.
struct MatrixProduct {
  std::ptrdiff_t rows;
  std::ptrdiff_t depth;
  std::ptrdiff_t columns;
  bool left_batched;
  bool right_batched;

  template <class T>
  void operator()(const Operands<T>& in, std::span<T> out) const {
    const T* a = in[0].data();
    const T* b = in[1].data();
    for (T* y = out.data(); y != out.data() + out.size();) {
      for (std::ptrdiff_t i = 0; i < rows; ++i) {
        for (std::ptrdiff_t j = 0; j < columns; ++j) {
          T total = 0.0;
          for (std::ptrdiff_t k = 0; k < depth; ++k) total += a[i * depth + k] * b[k * columns + j];
          *y++ = std::move(total);
        }
      }
      if (left_batched) a += rows * depth;
      if (right_batched) b += depth * columns;
    }
  }
};

Arrays matmul_value(const Call& call) {
  const Shape& a = call[0].shape();
  const Shape& b = call[1].shape();
  if (a.rank() == 0 || b.rank() == 0 || a.back() != b[std::max(b.rank() - 2, 0)]) {
    throw BadInput("shapes " + to_string(a) + " and " + to_string(b) + " cannot be multiplied");
  }
  const MatrixProduct product{a.rank() > 1 ? a[a.rank() - 2] : 1, a.back(),
                              b.rank() > 1 ? b.back() : 1, a.rank() > 2, b.rank() > 2};
  Shape shape = batch_of(a.rank() > 2 ? a : b);
  if (a.rank() > 1) shape.push_back(a[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.back());
  return compute(call[0].dtype(), checked_size(shape), call.args, product);
}

Arrays matmul_vjp(const Call& call, const Arrays& cotangents) {
  Array a = call[0];
  Array b = call[1];
  Array dy = cotangents[0];
  if (b.rank() == 1) {
    b = reshaped(b, {b.size(), 1});
    dy = reshaped(dy, dy.shape() + Shape{1});
  }
  if (a.rank() == 1) {
    a = reshaped(a, {1, a.size()});
    dy = reshaped(dy, dy.shape().inserted(dy.rank() - 1, 1));
  }
  const auto share = [&](int k, Array matrix, Array product) {
    return reshaped(unbroadcast(product, matrix.shape()), call[k].shape());
  };
  return {call.wants(0) ? share(0, a, matmul(dy, matrix_transpose(b))) : Array(),
          call.wants(1) ? share(1, b, matmul(matrix_transpose(a), dy)) : Array()};
}

Sample draw_matmul(Draw& draw) {
  const Shape a = draw.shape(1);
  Shape b{a.back()};
  if (draw.chance(0.8)) {
    Shape batch = draw.broadcastable(batch_of(a));
    if (batch.rank() == 0 && a.size() <= 6 && draw.chance(0.15)) {
      batch = a.rank() > 2 ? batch_of(a).inserted(0, 2) : Shape{2};
    }
    b = batch + Shape{a.back(), draw.size()};
  }
  return {{draw.reals(a), draw.reals(b)}};
}

// Leading axes broadcast. A vector is a row on the left and a column on the right.
const Op matmul_op{.name = "matmul",
                   .args = {"x1", "x2"},
                   .draw = draw_matmul,
                   .prepare = prepare_matmul,
                   .value = matmul_value,
                   .jvp = [](const Call& call, const Arrays& d) -> Arrays {
                     return accumulate(d[0] ? matmul(d[0], call[1]) : Array(),
                                       d[1] ? matmul(call[0], d[1]) : Array());
                   },
                   .vjp = matmul_vjp};

// The axes of each operand that are summed over, in pairs.
std::pair<Integers, Integers> contracted_axes(const Call& call) {
  const Attr* given = call.attrs.find("axes");
  if (const Integers* list = given != nullptr ? std::get_if<Integers>(given) : nullptr) {
    require(list->size() % 2 == 0, "attribute \"axes\" must list as many axes for x2 as for x1");
    const auto middle = list->begin() + std::ssize(*list) / 2;
    return {{list->begin(), middle}, {middle, list->end()}};
  }
  const int count = call.attrs.integer("axes", 2);
  require(count >= 0 && count <= std::min(call[0].rank(), call[1].rank()),
          "attribute \"axes\" must lie between 0 and the rank of each operand");
  std::pair<Integers, Integers> axes;
  for (int i = 0; i < count; ++i) {
    axes.first.push_back(i - count);
    axes.second.push_back(i);
  }
  return axes;
}

Sample draw_tensordot(Draw& draw) {
  const Shape a = draw.shape(0, 3);
  const Shape rest = draw.chance(0.7) ? Shape{draw.size()} : Shape{};
  if (a.rank() == 0 || draw.chance(0.5)) {
    const int count = draw.between(0, a.rank());
    return {{draw.reals(a), draw.reals(a.slice(a.rank() - count, a.rank()) + rest)},
            {{"axes", std::int64_t{count}}}};
  }
  const Integers own = draw.axes(a.rank());
  Integers axes = own;
  Shape b = rest;
  for (const std::int64_t axis : own) {
    axes.push_back(b.rank());
    b.push_back(a[normalise_axis(axis, a.rank())]);
  }
  return {{draw.reals(a), draw.reals(b)}, {{"axes", axes}}};
}

// `axes` is a count, or a flat list: the axes of x1, then as many of x2.
const Op tensordot_op{
    .name = "tensordot",
    .args = {"x1", "x2"},
    .attrs = {"axes"},
    .draw = draw_tensordot,
    .value = [](const Call& call) -> Arrays {
      const auto [a_axes, b_axes] = contracted_axes(call);
      const Array a = with_axes_last(call[0], a_axes);
      const Array b = with_axes_last(call[1], b_axes);
      const auto count = static_cast<int>(a_axes.size());
      const Shape summed = a.shape().slice(a.rank() - count, a.rank());
      require(summed == b.shape().slice(b.rank() - count, b.rank()),
              "the axes that are summed over differ in size");
      const Shape rows = a.shape().slice(0, a.rank() - count);
      const Shape columns = b.shape().slice(0, b.rank() - count);
      const Array right = matrix_transpose(reshaped(b, {columns.size(), summed.size()}));
      return reshaped(matmul(reshaped(a, {rows.size(), summed.size()}), right), rows + columns);
    }};

// Two operands that broadcast together, but for an axis of the given length or of any.
Sample draw_vector_pair(Draw& draw, std::optional<int> length) {
  Shape a = draw.shape(1, 3);
  const int axis = draw.below(a.rank());
  if (length) a[axis] = *length;
  const Shape other = draw.broadcastable(a);
  const int first = std::min(axis, a.rank() - other.rank());
  Shape b = a.slice(first, a.rank() - other.rank()) + other;
  b[axis - first] = a[axis];
  return {{draw.reals(a), draw.reals(b)}, along(axis - a.rank())};
}

// The operands with `axis`, which each counts in its own shape, last.
std::pair<Array, Array> vector_pair(const Call& call) {
  const int axis = call.attrs.integer("axis", -1);
  const Array a = moved_axis(call[0], axis, -1);
  const Array b = moved_axis(call[1], axis, -1);
  require(a.shape().back() == b.shape().back(), "the vectors differ in length");
  checked_size(broadcast_shapes(a.shape(), b.shape()));
  return {a, b};
}

const Op vecdot_op{.name = "vecdot",
                   .args = {"x1", "x2"},
                   .attrs = {"axis"},
                   .draw = [](Draw& draw) { return draw_vector_pair(draw, std::nullopt); },
                   .value = [](const Call& call) -> Arrays {
                     const auto [a, b] = vector_pair(call);
                     const Array y = matmul(expand_dims(a, -2), expand_dims(b, -1));
                     return reshaped(y, batch_of(y.shape()));
                   }};

const Op cross_op{.name = "cross",
                  .args = {"x1", "x2"},
                  .attrs = {"axis"},
                  .draw = [](Draw& draw) { return draw_vector_pair(draw, 3); },
                  .prepare = promote_all,
                  .value = [](const Call& call) -> Arrays {
                    const auto [a, b] = vector_pair(call);
                    require(a.shape().back() == 3, "a cross product needs vectors of length 3");
                    const auto next = [](Array x) {
                      return remapped(x, x.rank() - 1, 3, [](int i) { return (i + 1) % 3; });
                    };
                    const Array u = widened(a);
                    const Array v = widened(b);
                    const Array y = converted(next(u * next(v) - next(u) * v), a.dtype());
                    return moved_axis(y, -1, call.attrs.integer("axis", -1));
                  }};

const Op outer_op{.name = "outer",
                  .args = {"x1", "x2"},
                  .draw = [](Draw& draw) -> Sample {
                    return {{draw.reals(draw.shape(1, 1)), draw.reals({draw.size()})}};
                  },
                  .value = [](const Call& call) -> Arrays {
                    require(call[0].rank() == 1 && call[1].rank() == 1,
                            "an outer product needs two vectors");
                    return matmul(expand_dims(call[0], 1), expand_dims(call[1], 0));
                  }};

}  // namespace

Array matmul(Array a, Array b) { return apply(matmul_op, {a, b})[0]; }

void add_products(Catalogue& catalogue) {
  catalogue.add("products", {&matmul_op, &tensordot_op, &vecdot_op, &cross_op, &outer_op});
}

}  // namespace jacfuzz
