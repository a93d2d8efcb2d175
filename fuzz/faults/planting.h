// The tools with which a fault replaces a rule, and the list of each kind of fault.
#pragma once

#include "faults/faults.h"
#include "jacfuzz/array_ops.h"
#include "jacfuzz/elementwise.h"

namespace jacfuzz::faults {

// One use of a derivative rule, with the sound rule at hand.
struct Use {
  const Call& call;
  const Arrays& directions;
  Mode mode;
  const DerivativeRule& sound_rule;

  Array direction() const { return directions[0]; }
  Arrays sound() const { return sound_rule(call, directions); }
  // The sound rule, misinformed about one thing.
  Arrays with_directions(const Arrays& other) const { return sound_rule(call, other); }
  Arrays with_arg(int k, Array other) const;
  Arrays with_args(const Arrays& other) const;
  Arrays without_attr(std::string_view name) const;
};
using WrongRule = std::function<Arrays(const Use&)>;

// These complete a fault with its modes and its `plant`.
Fault in_reverse(Fault fault, const WrongRule& rule);
Fault in_forward(Fault fault, const WrongRule& rule);
Fault in_both(Fault fault, const WrongRule& rule);

// For an elementwise op: `times_slope(call, direction)` stands in for the term of argument k.
WrongRule wrong_slope(int k, Array (*times_slope)(const Call& call, Array direction));

// One use of a batching rule.
struct BatchUse {
  const Call& call;
  const std::vector<bool>& batched;
  const Op& sound_op;

  Arrays sound() const;
  // The op on arguments whose batch axis it takes for one of their own.
  Arrays unmapped(const Arrays& args) const { return apply(sound_op, args, call.attrs); }
};
Fault in_vmap(Fault fault, const std::function<Arrays(const BatchUse&)>& rule);

// Calls a built-in op.
Array builtin(std::string_view name, const Arrays& args, const Attrs& attrs = {});
// The same value without a derivative. Unlike stop_gradient, it does not tell the oracle.
Array detached(Array x);
// The row-major position of each element.
Array positions_like(Array x);
// That of a reduction's argument, with 1 for each reduced axis.
Shape reduced_shape(const Call& call);

std::vector<Fault> formula_faults();
std::vector<Fault> special_point_faults();
std::vector<Fault> kink_faults();
std::vector<Fault> overflow_faults();
std::vector<Fault> index_faults();
std::vector<Fault> dispatch_faults();
std::vector<Fault> exception_faults();
std::vector<Fault> second_order_faults();
std::vector<Fault> batching_faults();
std::vector<Fault> combination_faults();

}  // namespace jacfuzz::faults
