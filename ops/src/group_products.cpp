// Products of groups. They are built on a linear recurrence whose derivatives are recurrences of
// the same kind. Nothing is divided, so zeros need no care at any order, and the cost is linear.
#include "groups.h"
#include "jacfuzz/elementwise.h"

namespace jacfuzz {
namespace {

Array recurrence(const Call& like, Array b, bool backward);

// Each group has a state s. Element i, in turn, takes it as its result and then sets it to
// a[i] * s + b[i]. The state starts at 0, or at 1 if there is no b.
template <class T>
void run_recurrence(const Operands<T>& in, int groups, bool has_b, bool backward,
                    std::span<T> out) {
  std::vector<T> states(groups, T(has_b ? 0.0 : 1.0));
  const std::span<const T> a = in[0];
  const std::span<const T> positions = in[1];
  for (std::size_t step = 0; step < out.size(); ++step) {
    const std::size_t i = backward ? out.size() - 1 - step : step;
    T& state = states[as_int(positions[i])];
    out[i] = state;
    state *= a[i];
    if (has_b) state += in[2][i];
  }
}

bool runs_backward(const Call& call) { return call.attrs.flag("backward", false); }

const Op recurrence_op{
    .name = "recurrence",
    .args = {"a", "positions", "b?"},
    .value = [](const Call& call) -> Arrays {
      return compute(call[0].dtype(), call[0].shape(), call.args,
                     [groups = call.attrs.integer("groups"), has_b = call.args.size() > 2,
                      backward = runs_backward(call)](const auto& in, auto out) {
                       run_recurrence(in, groups, has_b, backward, out);
                     });
    },
    .jvp = [](const Call& call, const Arrays& d) -> Arrays {
      const Array by_a = d[0] ? d[0] * call.result() : Array();
      return recurrence(call, accumulate(by_a, d.size() > 2 ? d[2] : Array()), runs_backward(call));
    },
    .vjp = [](const Call& call, const Arrays& dy) -> Arrays {
      const Array by_state = recurrence(call, dy[0], !runs_backward(call));
      Arrays shares = by_state * call.result();
      if (call.args.size() > 2) shares.append({Array(), by_state});
      return shares;
    }};

Array recurrence(const Call& like, Array b, bool backward) {
  Attrs attrs = like.attrs;
  attrs.set("backward", backward);
  return apply(recurrence_op, {like[0], like[1], b}, std::move(attrs))[0];
}

}  // namespace

Array products_before(Array x, const Groups& groups) {
  return apply(recurrence_op, {x, groups.positions},
               {{"groups", std::int64_t{groups.shape.size()}}})[0];
}

// Every partial product is an element of an extended array, so none leaves the range unnoticed.
Array group_prod(Array x, const Groups& groups) {
  const Array wide = widened(x);
  const auto [factors, longer] = with_one_more_each(wide, groups, full(wide, groups.shape, 1));
  const std::span<const int> last =
      strided_indices(x.graph(), groups.shape, strides_of(groups.shape), x.size());
  return converted(rearrange(products_before(factors, longer), groups.shape, last), x.dtype());
}

}  // namespace jacfuzz
