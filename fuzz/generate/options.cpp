#include "generate/options.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace jacfuzz {
namespace {

using ChoiceKind = Signature::Choice::Kind;

// The axes among which a choice picks: [first, last) of a tensor of this rank.
struct AxisSpan {
  int rank = 0;
  int first = 0;
  int last = 0;
};

AxisSpan axis_span(const Signature& signature, int size, const Extents& extents) {
  for (const Signature::Parameter& p : signature.parameters) {
    if (!p.is_tensor()) continue;
    const int rank = full_shape(p, extents).rank();
    if (size < 0) return {rank, 0, rank};
    int axis = 0;
    for (const Signature::Axes& axes : p.shape) {
      if (axes.length.uses(size)) return {rank, axis, axis + 1};
      axis += axes.group < 0 ? 1 : extents.groups[axes.group].rank();
    }
  }
  return {};
}

bool is_integral(const Signature::Range& range) { return range.low.whole && range.high.whole; }

std::int64_t draw_integer(const Domain& domain, Draw& d) {
  return d.between(static_cast<int>(domain.low), static_cast<int>(domain.high));
}

// Edges and round numbers, which the tensors' values can tie with.
double draw_real_option(const Domain& domain, Draw& d) {
  if (domain.low == domain.high) return domain.low;
  const double round = d.pick({domain.low, domain.high, 0.0, 0.0, 0.5, 1.0, 1.0, 2.0, 3.0, -1.0});
  if (d.chance(0.7) && round >= domain.low && round <= domain.high) return round;
  return std::clamp(std::round(100 * d.uniform(domain.low, domain.high)) / 100, domain.low,
                    domain.high);
}

Integers draw_list(const Signature::Choice& choice, const Extents& extents, Draw& d) {
  Integers list;
  for (const Signature::Item& item : choice.items) {
    if (item.group < 0) {
      list.push_back(draw_integer(item.range.domain(extents.sizes), d));
    } else {
      const Shape& group = extents.groups[item.group];
      list.insert(list.end(), group.begin(), group.end());
    }
  }
  return list;
}

bool within(const Signature::Range& range, const Extents& extents, double x) {
  const Domain domain = range.domain(extents.sizes);
  return x >= domain.low && x <= domain.high;
}

bool list_fits(const Signature::Choice& choice, const Extents& extents, const Integers& list) {
  auto next = list.begin();
  for (const Signature::Item& item : choice.items) {
    if (item.group < 0) {
      if (next == list.end() || !within(item.range, extents, static_cast<double>(*next)))
        return false;
      ++next;
      continue;
    }
    for (const int size : extents.groups[item.group]) {
      if (next == list.end() || *next != size) return false;
      ++next;
    }
  }
  return next == list.end();
}

bool axes_fit(const Integers& axes, AxisSpan span) {
  std::set<std::int64_t> seen;
  return std::ranges::all_of(axes, [&](std::int64_t axis) {
    if (axis < 0) axis += std::max(span.rank, 1);
    return axis >= span.first && axis < std::max(span.last, 1) && seen.insert(axis).second;
  });
}

bool choice_fits(const Signature& signature, const Signature::Choice& choice,
                 const Extents& extents, const Attr& value) {
  const auto* integer = std::get_if<std::int64_t>(&value);
  const auto* real = std::get_if<double>(&value);
  const auto* list = std::get_if<Integers>(&value);
  const AxisSpan span = axis_span(signature, choice.size, extents);
  switch (choice.kind) {
    case ChoiceKind::literal:
      return value == choice.literal;
    case ChoiceKind::number: {
      const Signature::Range& range = choice.items[0].range;
      if (integer != nullptr) return within(range, extents, static_cast<double>(*integer));
      return real != nullptr && !is_integral(range) && within(range, extents, *real);
    }
    case ChoiceKind::list:
      return list != nullptr && list_fits(choice, extents, *list);
    case ChoiceKind::axis:
      return integer != nullptr && axes_fit({*integer}, span);
    case ChoiceKind::axes:
      return list != nullptr && list->empty() == (span.rank == 0) && axes_fit(*list, span);
    case ChoiceKind::permutation:
      return list != nullptr && std::ssize(*list) == span.rank && axes_fit(*list, span);
  }
  return false;
}

}  // namespace

Attr draw_option(const Signature& signature, const Signature::Parameter& option,
                 const Extents& extents, Draw& d) {
  const Signature::Choice& choice = d.pick(option.choices);
  const AxisSpan span = axis_span(signature, choice.size, extents);
  switch (choice.kind) {
    case ChoiceKind::literal:
      return choice.literal;
    case ChoiceKind::number: {
      const Signature::Range& range = choice.items[0].range;
      const Domain domain = range.domain(extents.sizes);
      return is_integral(range) ? Attr(draw_integer(domain, d)) : Attr(draw_real_option(domain, d));
    }
    case ChoiceKind::list:
      return draw_list(choice, extents, d);
    case ChoiceKind::axis: {
      // Some frameworks let a scalar have the axis 0 or -1.
      const int axis = d.between(span.first, std::max(span.last, 1) - 1);
      return std::int64_t{d.chance(0.5) ? axis : axis - std::max(span.rank, 1)};
    }
    case ChoiceKind::axes:
      return d.axes(span.rank);
    case ChoiceKind::permutation: {
      Integers axes(span.rank);
      std::iota(axes.begin(), axes.end(), 0);
      for (int k = 1; k < span.rank; ++k) std::swap(axes[k], axes[d.between(0, k)]);
      return axes;
    }
  }
  return {};
}

bool is_real_valued(const Signature::Parameter& option) {
  return std::ranges::any_of(option.choices, [](const Signature::Choice& choice) {
    return choice.kind == ChoiceKind::number ? !is_integral(choice.items[0].range)
                                             : std::holds_alternative<double>(choice.literal);
  });
}

bool option_fits(const Signature& signature, const Signature::Parameter& option,
                 const Extents& extents, const Attr& value) {
  return std::ranges::any_of(option.choices, [&](const Signature::Choice& choice) {
    return choice_fits(signature, choice, extents, value);
  });
}

}  // namespace jacfuzz
