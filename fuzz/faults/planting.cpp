#include "faults/planting.h"

#include <numeric>

#include "jacfuzz/catalogue.h"
#include "jacfuzz/transforms.h"

namespace jacfuzz::faults {
namespace {

// An op that is a composition gets sound rules, so that there is one to spoil.
void ensure_rules(Op& op) {
  if (op.jvp) return;
  const auto rule_from = [value = op.value](auto transform) {
    return [=](const Call& call, const Arrays& directions) {
      const auto f = [&](const Arrays& args) {
        return value({args, call.attrs, call.bodies, call.state});
      };
      return transform(f, call.args, directions).derivatives;
    };
  };
  op.jvp = rule_from(jvp);
  op.vjp = rule_from(vjp);
}

Fault in_modes(Fault fault, Modes modes, const WrongRule& wrong) {
  fault.modes = modes;
  fault.plant = [=](Op& op) {
    ensure_rules(op);
    for (const Mode mode : both_modes) {
      if (!modes[mode]) continue;
      DerivativeRule& rule = mode == Mode::reverse ? op.vjp : op.jvp;
      rule = [wrong, mode, sound = rule](const Call& call, const Arrays& directions) {
        return wrong({call, directions, mode, sound});
      };
    }
  };
  return fault;
}

}  // namespace

Arrays Use::with_arg(int k, Array other) const {
  Arrays args = call.args;
  args[k] = other;
  return with_args(args);
}

Arrays Use::with_args(const Arrays& other) const {
  Call changed = call;
  changed.args = other;
  return sound_rule(changed, directions);
}

Arrays Use::without_attr(std::string_view name) const {
  Attrs attrs = call.attrs;
  attrs.erase(name);
  return sound_rule({call.args, attrs, call.bodies, call.state, call.results, call.wanted},
                    directions);
}

Fault in_reverse(Fault fault, const WrongRule& rule) {
  return in_modes(std::move(fault), {.reverse = true}, rule);
}

Fault in_forward(Fault fault, const WrongRule& rule) {
  return in_modes(std::move(fault), {.forward = true}, rule);
}

Fault in_both(Fault fault, const WrongRule& rule) {
  return in_modes(std::move(fault), {.reverse = true, .forward = true}, rule);
}

WrongRule wrong_slope(int k, Array (*times_slope)(const Call& call, Array direction)) {
  return [=](const Use& use) -> Arrays {
    if (use.mode == Mode::reverse) {
      Arrays shares = use.sound();
      if (use.call.wants(k)) shares[k] = times_slope(use.call, use.direction());
      return shares;
    }
    if (!use.directions[k]) return use.sound();
    Arrays others = use.directions;
    others[k] = {};
    const bool any_other =
        std::ranges::any_of(others, [](Array direction) { return bool(direction); });
    return accumulate(any_other ? use.with_directions(others)[0] : Array(),
                      times_slope(use.call, use.directions[k]));
  };
}

Arrays BatchUse::sound() const {
  MappedAxes axes;
  for (const bool has_batch : batched) axes.push_back(has_batch ? std::optional(0) : std::nullopt);
  return vmap([this](const Arrays& item) { return unmapped(item); }, call.args, axes);
}

Fault in_vmap(Fault fault, const std::function<Arrays(const BatchUse&)>& rule) {
  fault.modes = {.vmap = true};
  fault.plant = [rule](Op& op) {
    const auto sound = std::make_shared<const Op>(op);
    ensure_rules(op);
    op.batch = [=](const Call& call, const std::vector<bool>& batched) {
      return rule({call, batched, *sound});
    };
  };
  return fault;
}

Array builtin(std::string_view name, const Arrays& args, const Attrs& attrs) {
  const Op* op = builtin_catalogue().find(name);
  if (op == nullptr) throw BadInput("there is no op \"" + std::string(name) + "\"");
  return apply(*op, args, attrs)[0];
}

Array detached(Array x) {
  return custom_gradient([](const Arrays& args) { return args; }, no_derivative, no_derivative,
                         x)[0];
}

Shape reduced_shape(const Call& call) {
  const Array x = call[0];
  Shape kept = x.shape();
  for (const std::int64_t axis : call.attrs.has("axis") ? call.attrs.integers("axis") : all_axes(x))
    kept[normalise_axis(axis, x.rank())] = 1;
  return kept;
}

Array positions_like(Array x) {
  Tensor positions{DType::i64, x.shape(), std::vector<double>(x.size())};
  std::iota(positions.data.begin(), positions.data.end(), 0);
  return constant(x.graph(), std::move(positions));
}

}  // namespace jacfuzz::faults
