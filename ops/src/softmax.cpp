// softmax and its relatives. Entries may be -inf, and then have probability 0.
//
// The textbook rules form 1 - p, which loses every digit when p is close to 1. The rules here use
// two linear maps that treat the likeliest entry apart: `centred` going forward and its transpose
// `balanced` going back. Their own rules rely on p summing to 1 along the axis.
#include "axes.h"
#include "families.h"
#include "jacfuzz/elementwise.h"

namespace jacfuzz {
namespace {

Array centred(Array p, Array d, int axis);
Array balanced(Array p, Array g, int axis);

template <class T>
int largest_at(Line<const T> x) {
  int top = 0;
  for (int i = 1; i < x.size; ++i) {
    if (x[i] > x[top]) top = i;
  }
  return top;
}

// Runs `body` on the lines of the first argument and of any `others`.
template <class Body, class... Others>
Array on_lines(const Call& call, Kernel::Kind kind, Body body, Others... others) {
  const int axis = axis_of(call, -1);
  return compute_lines(call[0].dtype(), axis, call[0].shape()[axis], kind, body, call[0],
                       others...);
}

Array line_sum(const Call& call, Array x) { return sum(x, {axis_of(call, -1)}, true); }

// d - sum(p * d)
const Op centred_op{
    .name = "centred",
    .value = [](const Call& call) -> Arrays {
      const auto centre = []<class T>(Line<T> out, Line<const T> p, Line<const T> d) {
        const T& pivot = d[largest_at(p)];
        T mean = 0.0;
        for (int i = 0; i < p.size; ++i) mean += p[i] * (d[i] - pivot);
        for (int i = 0; i < p.size; ++i) out[i] = (d[i] - pivot) - mean;
      };
      return on_lines(call, Kernel::Kind::plain, centre, call[1]);
    },
    .jvp = [](const Call& call, const Arrays& d) -> Arrays {
      const Array by_d = d[1] ? centred(call[0], d[1], axis_of(call, -1)) : Array();
      if (!d[0]) return by_d;
      return accumulate(by_d, broadcast(-line_sum(call, d[0] * call.result()), call[0].shape()));
    },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
      return {call.wants(0) ? call.result() * -line_sum(call, dy[0]) : Array(),
              call.wants(1) ? balanced(call[0], dy[0], axis_of(call, -1)) : Array()};
    }};

// g - p * sum(g)
const Op balanced_op{
    .name = "balanced",
    .value = [](const Call& call) -> Arrays {
      const auto balance = []<class T>(Line<T> out, Line<const T> p, Line<const T> g) {
        const int top = largest_at(p);
        T other_p = 0.0;
        T other_g = 0.0;
        for (int i = 0; i < p.size; ++i) {
          if (i == top) continue;
          other_p += p[i];
          other_g += g[i];
        }
        const T total = other_g + g[top];
        for (int i = 0; i < p.size; ++i) out[i] = g[i] - p[i] * total;
        out[top] = g[top] * other_p - p[top] * other_g;
      };
      return on_lines(call, Kernel::Kind::plain, balance, call[1]);
    },
    .jvp = [](const Call& call, const Arrays& d) -> Arrays {
      return accumulate(d[0] ? d[0] * -line_sum(call, call[1]) : Array(),
                        d[1] ? balanced(call[0], d[1], axis_of(call, -1)) : Array());
    },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
      return {call.wants(0) ? dy[0] * -line_sum(call, call[1]) : Array(),
              call.wants(1) ? centred(call[0], dy[0], axis_of(call, -1)) : Array()};
    }};

Array centred(Array p, Array d, int axis) { return apply(centred_op, {p, d}, along(axis))[0]; }
Array balanced(Array p, Array g, int axis) { return apply(balanced_op, {p, g}, along(axis))[0]; }

// The softmax of the entries that `kept(i)` admits, and 0 elsewhere.
template <class T, class Kept>
void normalise(Line<T> out, Line<const T> x, Kept kept) {
  T top = -HUGE_VAL;
  for (int i = 0; i < x.size; ++i) {
    if (kept(i) && x[i] > top) top = x[i];
  }
  T total = 0.0;
  for (int i = 0; i < x.size; ++i) {
    out[i] = kept(i) ? math::exp(x[i] - top) : T(0.0);
    total += out[i];
  }
  for (int i = 0; i < x.size; ++i) {
    if (kept(i)) out[i] /= total;
  }
}

Arrays softmax_jvp(const Call& call, const Arrays& dx) {
  return call.result() * centred(call.result(), dx[0], axis_of(call, -1));
}

Arrays softmax_vjp(const Call& call, const Arrays& dy) {
  return balanced(call.result(), call.result() * dy[0], axis_of(call, -1));
}

Sample draw_logits(Draw& draw) { return draw_with_axis(draw); }

const Op softmax_op{.name = "softmax",
                    .args = {"x"},
                    .attrs = {"axis"},
                    .draw = draw_logits,
                    .prepare = first_as_float,
                    .value = [](const Call& call) -> Arrays {
                      return on_lines(call, Kernel::Kind::saturating, [](auto out, auto x) {
                        normalise(out, x, [](int) { return true; });
                      });
                    },
                    .jvp = softmax_jvp,
                    .vjp = softmax_vjp};

const Op softmax_where_op{
    .name = "softmax_where",
    .value = [](const Call& call) -> Arrays {
      const auto line = [](auto out, auto x, auto mask) {
        normalise(out, x, [&](int i) { return mask[i] != 0; });
      };
      return on_lines(call, Kernel::Kind::saturating, line, call[1]);
    },
    .jvp = [](const Call& call,
              const Arrays& dx) { return softmax_jvp(call, where(call[1], dx[0], 0)); },
    .vjp = [](const Call& call,
              const Arrays& dy) { return softmax_vjp(call, where(call[1], dy[0], 0)); }};

Operand draw_float_mask(Draw& draw, const Shape& shape) {
  Operand mask = draw.reals(shape, {0, 1});
  const double share_exact = draw.pick({0.0, 0.7, 1.0, 1.0});
  for (double& weight : mask.data) {
    if (draw.chance(share_exact)) weight = draw.chance(0.7) ? 1 : 0;
  }
  return mask;
}

Sample draw_masked(Draw& draw) {
  const Shape shape = draw.shape(1);
  const Shape x = draw.chance(0.85) ? shape : draw.broadcastable(shape);
  const Shape mask = x == shape ? draw.broadcastable(shape) : shape;
  return {{draw.reals(x), draw.chance(0.75) ? draw.mask(mask) : draw_float_mask(draw, mask)},
          along(draw.axis(shape.rank()))};
}

// A float mask follows the usual formula step by step, with all its rounding. The factor of 1e9
// would blow that rounding up beyond what a half-precision gradient can hold, so the op computes
// wider if either operand is in half precision.
Array softmax_with_penalty(Array x, Array mask, int axis) {
  const auto is_half = [](Array a) { return a.dtype() == DType::f16 || a.dtype() == DType::bf16; };
  const DType dtype = promote(x.dtype(), mask.dtype());
  const DType working = is_half(x) || is_half(mask) ? DType::extended : dtype;
  const Array penalty = (1 - converted(mask, working)) * -1e9;
  return converted(softmax(converted(x, working) + penalty, axis), dtype);
}

// A bool mask excludes entries, and a fully masked row gives 0.
const Op masked_softmax_op{
    .name = "masked_softmax",
    .args = {"x", "mask"},
    .attrs = {"axis"},
    .draw = draw_masked,
    .prepare = first_as_float,
    .value = [](const Call& call) -> Arrays {
      const int axis = call.attrs.integer("axis", -1);
      const Shape shape = checked_size(broadcast_shapes(call[0].shape(), call[1].shape()));
      if (call[1].dtype() != DType::boolean) return softmax_with_penalty(call[0], call[1], axis);
      return apply(softmax_where_op, {broadcast(call[0], shape), broadcast(call[1], shape)},
                   along(axis));
    }};

// log(sum(exp(x - x[top]))), which keeps its digits where it is close to 0.
template <class T>
T log_excess(Line<const T> x, int top) {
  T others = 0.0;
  for (int i = 0; i < x.size; ++i) {
    if (i != top) others += math::exp(x[i] - x[top]);
  }
  return math::log1p(others);
}

Array probabilities(const Call& call) { return softmax(call[0], axis_of(call, -1)); }

const Op log_softmax_op{.name = "log_softmax",
                        .args = {"x"},
                        .attrs = {"axis"},
                        .draw = draw_logits,
                        .prepare = first_as_float,
                        .value = [](const Call& call) -> Arrays {
                          return on_lines(call, Kernel::Kind::saturating, [](auto out, auto x) {
                            const int top = largest_at(x);
                            const auto excess = log_excess(x, top);
                            for (int i = 0; i < x.size; ++i) out[i] = (x[i] - x[top]) - excess;
                          });
                        },
                        .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
                          return centred(probabilities(call), dx[0], axis_of(call, -1));
                        },
                        .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
                          return balanced(probabilities(call), dy[0], axis_of(call, -1));
                        }};

template <class T>
T log_sum_exp(Line<const T> x) {
  if (x.size == 0) return -HUGE_VAL;
  const int top = largest_at(x);
  if (math::isfinite(x[top])) return x[top] + log_excess(x, top);
  for (int i = 0; i < x.size; ++i) {
    if (math::isnan(x[i])) return x[i];
  }
  return x[top];
}

// Over the last axis, which it keeps.
const Op logsumexp_rows_op{.name = "logsumexp_rows",
                           .value = [](const Call& call) -> Arrays {
                             return compute_lines(
                                 call[0].dtype(), call[0].rank() - 1, 1, Kernel::Kind::saturating,
                                 [](auto out, auto x) { out[0] = log_sum_exp(x); }, call[0]);
                           },
                           .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
                             return line_sum(call, probabilities(call) * dx[0]);
                           },
                           .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
                             return probabilities(call) * dy[0];
                           }};

// Takes `axis` as the reductions do. An empty axis gives -inf.
const Op logsumexp_op{.name = "logsumexp",
                      .args = {"x"},
                      .attrs = {"axis", "keepdims"},
                      .draw = [](Draw& draw) { return draw_reduction(draw); },
                      .prepare = first_as_float,
                      .value = [](const Call& call) -> Arrays {
                        const Reduction reduction(call);
                        const Integers reduced = call.attrs.has("axis")
                                                     ? call.attrs.integers("axis")
                                                     : all_axes(call[0]);
                        const Array rows = reshaped(with_axes_last(call[0], reduced),
                                                    {reduction.shape.size(), reduction.count});
                        return reshaped(apply(logsumexp_rows_op, rows)[0], reduction.shape);
                      }};

}  // namespace

Array softmax(Array x, int axis) { return apply(softmax_op, x, along(axis))[0]; }
Array log_softmax(Array x, int axis) { return apply(log_softmax_op, x, along(axis))[0]; }
Array masked_softmax(Array x, Array mask, int axis) {
  return apply(masked_softmax_op, {x, mask}, along(axis))[0];
}
Array logsumexp(Array x, const Integers& axes, bool keepdims) {
  return apply(logsumexp_op, x, reducing(axes, keepdims))[0];
}

void add_softmax(Catalogue& catalogue) {
  catalogue.add("softmax", {&softmax_op, &log_softmax_op, &masked_softmax_op, &logsumexp_op});
}

}  // namespace jacfuzz
