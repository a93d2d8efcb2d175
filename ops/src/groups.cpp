// Sums, means and extremes of groups, each beside its transpose.
#include "groups.h"

#include <numeric>

namespace jacfuzz {
namespace {

Array share_out(Array y, Array positions);

// Valid until the next call. Kernels run once per lane, so they do not allocate.
template <class T>
std::span<const int> group_sizes(std::span<const T> positions, std::size_t groups) {
  thread_local std::vector<int> sizes;
  sizes.assign(groups, 0);
  for (const T& position : positions) {
    if (const int group = as_int(position); group >= 0) ++sizes[group];
  }
  return sizes;
}

template <class T>
void add_up(std::span<const T> x, std::span<const T> positions, std::span<T> sums) {
  for (T& sum : sums) sum = 0.0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (const int group = as_int(positions[i]); group >= 0) sums[group] += x[i];
  }
}

template <class T>
void average(std::span<const T> x, std::span<const T> positions, std::span<T> means) {
  const std::span<const int> sizes = group_sizes(positions, means.size());
  add_up(x, positions, means);
  if (std::ranges::none_of(means, [](const T& sum) { return math::isinf(sum); })) {
    for (std::size_t group = 0; group < means.size(); ++group) {
      if (sizes[group] > 1) means[group] /= sizes[group];
    }
    return;
  }
  // A sum has overflowed, though the mean may fit.
  for (T& mean : means) mean = 0.0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (const int group = as_int(positions[i]); group >= 0) means[group] += x[i] / sizes[group];
  }
}

const Op gather_op{
    .name = "gather",
    .value = [](const Call& call) -> Arrays {
      return compute(call[0].dtype(), call[1].shape(), call.args,
                     []<class T>(const Operands<T>& in, std::span<T> out) {
                       const std::span<const T> x = in[0];
                       const std::span<const T> positions = in[1];
                       for (std::size_t i = 0; i < out.size(); ++i) {
                         const int position = as_int(positions[i]);
                         out[i] = position >= 0 ? x[position] : T(0.0);
                       }
                     });
    },
    .jvp = [](const Call& call, const Arrays& dx) -> Arrays { return gather(dx[0], call[1]); },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
      return group_sum(dy[0], {call[1], call[0].shape()});
    }};

const Op group_sum_op{
    .name = "group_sum",
    .value = [](const Call& call) -> Arrays {
      return compute(call[0].dtype(), call.attrs.shape("shape"), call.args,
                     [](const auto& in, auto out) { add_up(in[0], in[1], out); });
    },
    .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
      return group_sum(dx[0], {call[1], call.result().shape()});
    },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays { return gather(dy[0], call[1]); }};

const Op group_mean_op{
    .name = "group_mean",
    .value = [](const Call& call) -> Arrays {
      return compute(call[0].dtype(), call.attrs.shape("shape"), call.args,
                     [](const auto& in, auto out) { average(in[0], in[1], out); });
    },
    .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
      return group_mean(dx[0], {call[1], call.result().shape()});
    },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays { return share_out(dy[0], call[1]); }};

// Each element gets an equal share of its group's value.
const Op share_out_op{
    .name = "share_out",
    .value = [](const Call& call) -> Arrays {
      return compute(call[0].dtype(), call[1].shape(), call.args,
                     []<class T>(const Operands<T>& in, std::span<T> out) {
                       const std::span<const T> y = in[0];
                       const std::span<const T> positions = in[1];
                       const std::span<const int> sizes = group_sizes(positions, y.size());
                       for (std::size_t i = 0; i < out.size(); ++i) {
                         const int group = as_int(positions[i]);
                         out[i] = group >= 0 ? y[group] / sizes[group] : T(0.0);
                       }
                     });
    },
    .jvp = [](const Call& call, const Arrays& dx) -> Arrays { return share_out(dx[0], call[1]); },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
      return group_mean(dy[0], {call[1], call[0].shape()});
    }};

Array share_out(Array y, Array positions) { return apply(share_out_op, {y, positions})[0]; }

template <class T>
void find_extremes(std::span<const T> x, std::span<const T> positions, Extreme extreme,
                   std::span<T> best) {
  for (T& value : best) value = 0.0;
  for (std::size_t i = 0; i < x.size(); ++i) best[as_int(positions[i])] = x[i];
  for (std::size_t i = 0; i < x.size(); ++i) {
    T& value = best[as_int(positions[i])];
    const bool wins = extreme == Extreme::largest ? x[i] > value : x[i] < value;
    if (wins || math::isnan(x[i])) value = x[i];
  }
}

// The positions, with every element left out that differs from its group's result.
const Op winners_op{.name = "winners",
                    .value = [](const Call& call) -> Arrays {
                      return compute(DType::i32, call[0].shape(), call.args,
                                     []<class T>(const Operands<T>& in, std::span<T> out) {
                                       for (std::size_t i = 0; i < out.size(); ++i) {
                                         const int group = as_int(in[1][i]);
                                         out[i] = in[0][i] == in[2][group] ? group : -1;
                                       }
                                     });
                    },
                    .jvp = no_derivative,
                    .vjp = no_derivative};

Array winners(const Call& call, const Groups& groups) {
  return apply(winners_op, {call[0], groups.positions, call.result()})[0];
}

const Op group_max_op = extreme_op({.name = "group_max"}, Extreme::largest, given_groups);

}  // namespace

Op extreme_op(Op op, Extreme extreme, Groups (*groups_in)(const Call&)) {
  op.value = [extreme, groups_in](const Call& call) -> Arrays {
    const Groups groups = groups_in(call);
    return compute(
        call[0].dtype(), groups.shape, {call[0], groups.positions},
        [extreme](const auto& in, auto out) { find_extremes(in[0], in[1], extreme, out); });
  };
  op.jvp = [groups_in](const Call& call, const Arrays& dx) -> Arrays {
    return group_mean(dx[0], {winners(call, groups_in(call)), call.result().shape()});
  };
  op.vjp = [groups_in](const Call& call, const Arrays& dy) -> Arrays {
    return share_out(dy[0], winners(call, groups_in(call)));
  };
  return op;
}

Groups groups_of(Array x, const Reduction& reduction) {
  Tensor positions{DType::i32, x.shape(), {reduction.targets.begin(), reduction.targets.end()}};
  return {constant(x.graph(), std::move(positions)), reduction.shape};
}

Array gather(Array x, Array positions) { return apply(gather_op, {x, positions})[0]; }

Array group_sum(Array x, const Groups& groups) {
  return apply(group_sum_op, {x, groups.positions}, into(groups.shape))[0];
}

Array group_mean(Array x, const Groups& groups) {
  return apply(group_mean_op, {x, groups.positions}, into(groups.shape))[0];
}

Array group_max(Array x, const Groups& groups) {
  return apply(group_max_op, {x, groups.positions}, into(groups.shape))[0];
}

std::pair<Array, Groups> with_one_more_each(Array x, const Groups& groups, Array more) {
  Tensor each{DType::i32, {more.size()}, std::vector<double>(more.size())};
  std::iota(each.data.begin(), each.data.end(), 0);
  const Array positions =
      concat({flattened(groups.positions), constant(x.graph(), std::move(each))}, 0);
  return {concat({flattened(x), flattened(more)}, 0), {positions, groups.shape}};
}

}  // namespace jacfuzz
