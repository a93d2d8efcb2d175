#include "jacfuzz/linear.h"

#include <numeric>

#include "jacfuzz/kernel.h"
#include "tape.h"

namespace jacfuzz {
namespace {

struct IndexMap {
  Shape shape;
  std::span<const int> indices;
};

const IndexMap& map_of(const Call& call) { return *static_cast<const IndexMap*>(call.state); }

Array record_with_map(const Op& op, Array x, const Shape& shape, std::span<const int> indices) {
  Graph& graph = x.graph();
  const IndexMap* map = graph.keep<IndexMap>(shape, indices);
  return record_call(op, x, graph.keep<Options>(Attrs(), std::vector<ArrayFunction>(), map))[0];
}

template <class Fill>
Array source(Graph& graph, DType dtype, const Shape& shape, Kernel::Kind kind, Fill fill) {
  const Kernel* kernel = graph.keep<detail::TensorKernel<Fill>>(std::move(fill), kind);
  return graph.add_node(kernel, dtype, shape, {});
}

const Op rearrange_op{
    .name = "rearrange",
    .value = [](const Call& call) -> Arrays {
      const IndexMap& map = map_of(call);
      return compute(call[0].dtype(), map.shape, call.args,
                     [source = map.indices]<class T>(const Operands<T>& in, std::span<T> out) {
                       const std::span<const T> x = in[0];
                       for (std::size_t i = 0; i < out.size(); ++i) {
                         if (source[i] >= 0) {
                           out[i] = x[source[i]];
                         } else {
                           out[i] = 0.0;
                         }
                       }
                     });
    },
    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
      return rearrange(tangents[0], map_of(call).shape, map_of(call).indices);
    },
    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
      return collect(cotangents[0], call[0].shape(), map_of(call).indices);
    }};

const Op collect_op{.name = "collect",
                    .value = [](const Call& call) -> Arrays {
                      const IndexMap& map = map_of(call);
                      return compute(
                          call[0].dtype(), map.shape, call.args,
                          [target = map.indices]<class T>(const Operands<T>& in, std::span<T> out) {
                            const std::span<const T> x = in[0];
                            for (T& sum : out) sum = 0.0;
                            for (std::size_t i = 0; i < x.size(); ++i) {
                              if (target[i] >= 0) out[target[i]] += x[i];
                            }
                          });
                    },
                    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                      return collect(tangents[0], map_of(call).shape, map_of(call).indices);
                    },
                    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                      return rearrange(cotangents[0], call[0].shape(), map_of(call).indices);
                    }};

const Op reshape_op{.name = "view",
                    .value = [](const Call& call) -> Arrays {
                      return call[0].graph().view(call[0], map_of(call).shape);
                    },
                    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                      return reshaped(tangents[0], call.result().shape());
                    },
                    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                      return reshaped(cotangents[0], call[0].shape());
                    }};

// The executor rounds every result to its dtype, so the kernel only copies.
const Op convert_op{.name = "convert",
                    .value = [](const Call& call) -> Arrays {
                      const DType dtype = *static_cast<const DType*>(call.state);
                      return compute_elements<1>(dtype, call[0].shape(), call.args,
                                                 [](const auto& x) { return x; });
                    },
                    .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                      return converted(tangents[0], call.result().dtype());
                    },
                    .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                      return converted(cotangents[0], call[0].dtype());
                    }};

const Op accumulate_op{.name = "accumulate",
                       .value = [](const Call& call) -> Arrays {
                         return compute_elements<2>(
                             call[0].dtype(), call[0].shape(), call.args,
                             [](const auto& a, const auto& b) { return a + b; });
                       },
                       .jvp = [](const Call& /*call*/, const Arrays& tangents) -> Arrays {
                         return accumulate(tangents[0], tangents[1]);
                       },
                       .vjp = [](const Call& /*call*/, const Arrays& cotangents) -> Arrays {
                         return {cotangents[0], cotangents[0]};
                       }};

// For each element of `large`, the position of the element of `small` that broadcasts to it.
std::span<int> broadcast_indices(Graph& graph, const Shape& small, const Shape& large) {
  if (!(broadcast_shapes(small, large) == large)) {
    throw BadInput("shape " + to_string(small) + " does not broadcast to " + to_string(large));
  }
  const auto own = strides_of(small);
  const int offset = large.rank() - small.rank();
  std::array<int, Shape::max_rank> strides{};
  for (int axis = 0; axis < small.rank(); ++axis) {
    strides[offset + axis] = small[axis] == 1 ? 0 : own[axis];
  }
  return strided_indices(graph, large, strides);
}

}  // namespace

Array literal(Array like, double value) {
  return source(like.graph(), like.dtype(), {}, Kernel::Kind::literal,
                [value](const auto& /*in*/, auto out) { out[0] = value; });
}

Array pi_like(Array like) {
  return source(
      like.graph(), like.dtype(), {}, Kernel::Kind::literal,
      []<class T>(const Operands<T>& /*in*/, std::span<T> out) { out[0] = math::pi<T>(); });
}

Array constant(Graph& graph, Tensor tensor) {
  require(std::ssize(tensor.data) == tensor.shape.size(), "a constant's data and shape disagree");
  return source(graph, tensor.dtype, tensor.shape, Kernel::Kind::plain,
                [data = std::move(tensor.data)](const auto& /*in*/, auto out) {
                  std::copy(data.begin(), data.end(), out.begin());
                });
}

Array full(Array like, const Shape& shape, double value) {
  return source(
      like.graph(), like.dtype(), shape, Kernel::Kind::plain,
      [value](const auto& /*in*/, auto out) { std::fill(out.begin(), out.end(), value); });
}

Array rearrange(Array x, const Shape& shape, std::span<const int> source) {
  return record_with_map(rearrange_op, x, shape, source);
}

Array collect(Array x, const Shape& shape, std::span<const int> target) {
  return record_with_map(collect_op, x, shape, target);
}

std::span<int> strided_indices(Graph& graph, const Shape& shape, std::span<const int> strides,
                               int offset) {
  const std::span<int> indices = graph.allocate_indices(shape.size());
  if (indices.empty()) return indices;
  indices[0] = offset;
  int block = 1;  // Each axis repeats the block of the axes after it, shifted.
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const int end = block * shape[axis];
    for (int i = block; i < end; ++i) indices[i] = indices[i - block] + strides[axis];
    block = end;
  }
  return indices;
}

std::array<int, Shape::max_rank> strides_of(const Shape& shape) {
  std::array<int, Shape::max_rank> strides{};
  int stride = shape.size() == 0 ? 0 : 1;  // The other sizes of an empty tensor could overflow.
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Array reshaped(Array x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (x.size() != shape.size()) {
    throw BadInput("shape " + to_string(x.shape()) + " cannot become " + to_string(shape));
  }
  return record_with_map(reshape_op, x, shape, {});
}

Array broadcast(Array x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return rearrange(x, shape, broadcast_indices(x.graph(), x.shape(), shape));
}

Array unbroadcast(Array x, const Shape& shape) {
  if (x.shape() == shape) return x;
  return collect(x, shape, broadcast_indices(x.graph(), shape, x.shape()));
}

Array permuted(Array x, std::span<const int> order) {
  if (std::ranges::is_sorted(order)) return x;
  const auto own = strides_of(x.shape());
  std::array<int, Shape::max_rank> strides{};
  Shape shape;
  for (const int axis : order) {
    strides[shape.rank()] = own[axis];
    shape.push_back(x.shape()[axis]);
  }
  return rearrange(x, shape, strided_indices(x.graph(), shape, strides));
}

Array moved_axis(Array x, int from, int to) {
  from = normalise_axis(from, x.rank());
  to = normalise_axis(to, x.rank());
  std::array<int, Shape::max_rank> order{};
  std::iota(order.begin(), order.end(), 0);
  for (int axis = from; axis < to; ++axis) std::swap(order[axis], order[axis + 1]);
  for (int axis = from; axis > to; --axis) std::swap(order[axis], order[axis - 1]);
  return permuted(x, std::span(order).first(x.rank()));
}

Array converted(Array x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Graph& graph = x.graph();
  const DType* state = graph.keep<DType>(dtype);
  return record_call(convert_op, x,
                     graph.keep<Options>(Attrs(), std::vector<ArrayFunction>(), state))[0];
}

Array accumulate(Array a, Array b) {
  if (!a || !b) return a ? a : b;
  require(a.shape() == b.shape(), "the terms of a derivative differ in shape");
  return record_call(accumulate_op, {a, b})[0];
}

}  // namespace jacfuzz
