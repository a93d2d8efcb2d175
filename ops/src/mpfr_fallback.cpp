#include "mpfr_fallback.h"

#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/op.h"

namespace jacfuzz {
namespace {

// A result this far below its terms still has ten digits.
constexpr double least_share = 1e-5;
// Among more entries than this, some are small by mere chance, and MPFR is slow.
constexpr int most_watched_entries = 64;

// The vector goes through `op`, with the other arguments of the call.
Arrays passed_through(const Op& op, const Call& call, Array v) {
  Arrays args = call.args;
  args[0] = v;
  return apply(op, args, call.attrs);
}

// An op that leaves the numbers as they are, and sends its tangents and cotangents through
// `on_vectors`.
Op transparent(std::string name, std::function<Arrays(const Call&)> value, const Op& on_vectors) {
  return {
      .name = std::move(name),
      .value = std::move(value),
      .jvp = [&on_vectors](const Call& call,
                           const Arrays& dx) { return passed_through(on_vectors, call, dx[0]); },
      .vjp = [&on_vectors](const Call& call,
                           const Arrays& dy) { return passed_through(on_vectors, call, dy[0]); }};
}

Arrays unchanged(const Call& call) { return call[0]; }

// x, after raising the alarm if `needs_mpfr` holds for the data of `witness`. The NaN stays in an
// array of its own, so that a run that keeps to doubles still has its results.
template <class Predicate>
Array with_alarm(Array x, Array witness, Predicate needs_mpfr) {
  const Array alarm = compute(DType::extended, {}, witness,
                              [needs_mpfr]<class T>(const Operands<T>& in, std::span<T> out) {
                                out[0] = 0;
                                if constexpr (std::is_same_v<T, double>) {
                                  if (needs_mpfr(in[0])) out[0] = NAN;
                                }
                              });
  return compute(x.dtype(), x.shape(), {x, alarm},
                 [](const auto& in, auto out) { std::ranges::copy(in[0], out.begin()); });
}

Arrays alarm_where(const Call& call) {
  return with_alarm(call[0], call[1], [](std::span<const double> condition) {
    return std::ranges::any_of(condition, [](double holds) { return holds != 0; });
  });
}

// Exact zeros pass, since sparse vectors and triangular factors are full of them.
bool has_faint_entry(std::span<const double> entries) {
  double largest = 0;
  double smallest = HUGE_VAL;
  for (const double entry : entries) {
    largest = std::max(largest, std::abs(entry));
    if (entry != 0) smallest = std::min(smallest, std::abs(entry));
  }
  return smallest < least_share * largest;
}

Arrays alarm_if_faint(const Call& call) {
  const auto entries = static_cast<std::size_t>(call.attrs.integer("entries"));
  return with_alarm(call[0], call[0], [entries](std::span<const double> x) {
    for (std::size_t first = 0; first < x.size(); first += entries) {
      if (has_faint_entry(x.subspan(first, entries))) return true;
    }
    return false;
  });
}

const Op alarm_where_op = transparent("alarm_where", alarm_where, alarm_where_op);
const Op precise_where_op = transparent("precise_where", unchanged, alarm_where_op);
const Op alarm_if_faint_op = transparent("alarm_if_faint", alarm_if_faint, alarm_if_faint_op);
const Op watched_op = transparent("watched", unchanged, alarm_if_faint_op);

}  // namespace

Array is_nearly_all(Array part, Array whole) { return part > whole * (1 - least_share); }

Array precise_where(Array condition, Array x) { return apply(precise_where_op, {x, condition})[0]; }

Array watched(Array x, int rank) {
  const int entries = x.shape().slice(x.rank() - rank, x.rank()).size();
  if (entries < 2 || entries > most_watched_entries) return x;
  return apply(watched_op, x, {{"entries", entries}})[0];
}

}  // namespace jacfuzz
