// Candidates with shorter or fewer axes.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "case/axes.h"
#include "minimise/candidates.h"

namespace jacfuzz {
namespace {

struct Axis {
  int input;
  int position;
  auto operator<=>(const Axis&) const = default;
};
// Axes of one length, which an op may need to stay equal.
using Group = std::vector<Axis>;

int length(const Case& c, Axis axis) { return c.inputs[axis.input].tensor.shape[axis.position]; }

std::vector<Group> groups_of(const Case& c) {
  std::vector<Axis> axes;
  for (int input = 0; input < std::ssize(c.inputs); ++input) {
    for (int position = 0; position < c.inputs[input].tensor.shape.rank(); ++position)
      axes.push_back({input, position});
  }
  std::ranges::sort(axes, {}, [&](Axis axis) { return std::pair(-length(c, axis), axis); });
  const auto from_end = [&](Axis axis) {
    return c.inputs[axis.input].tensor.shape.rank() - axis.position;
  };
  std::vector<Group> groups;
  std::set<Group> seen;
  const auto add = [&](Axis first, const auto& belongs) {
    Group group;
    std::ranges::copy_if(axes, std::back_inserter(group), [&](Axis axis) {
      return length(c, axis) == length(c, first) && belongs(axis);
    });
    if (seen.insert(group).second) groups.push_back(std::move(group));
  };
  for (const Axis first : axes) {
    add(first, [](Axis) { return true; });
    add(first, [&](Axis axis) { return axis.position == first.position; });
    add(first, [&](Axis axis) { return from_end(axis) == from_end(first); });
    add(first, [&](Axis axis) { return axis == first; });
  }
  constexpr std::size_t most_paired = 10;
  for (std::size_t a = 0; axes.size() <= most_paired && a < axes.size(); ++a) {
    for (const Axis second : axes)
      add(axes[a], [&](Axis axis) { return axis == axes[a] || axis == second; });
  }
  return groups;
}

// Sizes and indices may be stated in attributes and integer tensors too, and have to follow.
Case with_counts_following(Case c, int from, int to) {
  for (Step& step : c.program) {
    for (auto [name, value] : Attrs(step.attrs)) {
      auto* list = std::get_if<Integers>(&value);
      if (list == nullptr || std::ranges::count(*list, from) == 0) continue;
      std::ranges::replace(*list, from, to);
      step.attrs.set(name, value);
    }
  }
  for (Input& input : c.inputs) {
    if (!is_integer(input.tensor.dtype)) continue;
    for (double& index : input.tensor.data) index = std::fmod(index, to);
  }
  return c;
}

// Such as a number of groups that equals the number of channels.
Case with_integers_following(Case c, int from, int to) {
  for (Step& step : c.program) {
    for (const auto& [name, value] : Attrs(step.attrs)) {
      if (value == Attr(std::int64_t{from})) step.attrs.set(name, std::int64_t{to});
    }
  }
  return c;
}

bool offer_items(const Case& c, const Group& group, std::span<const int> kept, const Offer& offer) {
  Case next = c;
  for (const Axis axis : group) {
    Tensor& tensor = next.inputs[axis.input].tensor;
    tensor = items_along(tensor, axis.position, kept);
  }
  const int from = length(c, group[0]);
  const int to = static_cast<int>(kept.size());
  const Case followed = with_counts_following(next, from, to);
  return offer(next) || offer(followed) || offer(with_integers_following(followed, from, to));
}

bool offer_shorter(const Case& c, const Group& group, const Offer& offer) {
  const int size = length(c, group[0]);
  std::vector<int> all(size);
  std::iota(all.begin(), all.end(), 0);
  const std::span items(all);
  if (size > 2 && offer_items(c, group, items.first(1), offer)) return true;
  if (offer_items(c, group, items.first(size / 2), offer) ||
      offer_items(c, group, items.last(size / 2), offer))
    return true;
  // Stays just past a block boundary.
  if (size > 4 && offer_items(c, group, items.first(size / 2 + 1), offer)) return true;
  constexpr int most_dropped_singly = 6;
  for (int k = 0; size > 2 && k < std::min(size, most_dropped_singly); ++k) {
    std::vector<int> kept = all;
    kept.erase(kept.begin() + (k % 2 == 0 ? size - 1 - k / 2 : k / 2));
    if (offer_items(c, group, kept, offer)) return true;
  }
  return false;
}

// An attribute that names an axis may have to move when another axis goes.
bool offer_nearer_axis(const Case& c, const Offer& offer) {
  for (std::size_t k = 0; k < c.program.size(); ++k) {
    for (const auto& [name, value] : c.program[k].attrs) {
      const auto* axis = std::get_if<std::int64_t>(&value);
      if (axis == nullptr || *axis == 0 || std::abs(*axis) > Shape::max_rank) continue;
      Case next = c;
      next.program[k].attrs.set(name, *axis > 0 ? *axis - 1 : *axis + 1);
      if (offer(std::move(next))) return true;
    }
  }
  return false;
}

// Without axes of length 1.
bool offer_flatter(const Case& c, Group group, const Offer& offer) {
  Case next = c;
  std::ranges::sort(group, std::greater());
  for (const Axis axis : group) {
    Input& input = next.inputs[axis.input];
    for (auto& [name, mapped] : next.vmap) {
      if (name == input.name && mapped == axis.position) return false;
      if (name == input.name && mapped > axis.position) --mapped;
    }
    input.tensor.shape = input.tensor.shape.without(axis.position);
  }
  if (offer(next) || offer_nearer_axis(next, offer)) return true;
  // A shape that an attribute states loses an axis too.
  bool changed = false;
  for (Step& step : next.program) {
    for (auto [name, value] : Attrs(step.attrs)) {
      auto* list = std::get_if<Integers>(&value);
      if (list == nullptr || std::ranges::count(*list, 1) == 0) continue;
      list->erase(std::ranges::find(*list, 1));
      step.attrs.set(name, value);
      changed = true;
    }
  }
  return changed && offer(std::move(next));
}

// One element is easier to read than none, and shows that emptiness is not the trigger.
bool offer_filled(const Case& c, const Group& group, const Offer& offer) {
  Case next = c;
  for (const Axis axis : group) {
    Tensor& tensor = next.inputs[axis.input].tensor;
    tensor.shape[axis.position] = 1;
    tensor.data.assign(tensor.shape.size(), is_integer(tensor.dtype) ? 0 : 1);
  }
  if (offer(next)) return true;
  for (Step& step : next.program) {
    for (const auto& [name, value] : Attrs(step.attrs)) {
      const auto* count = std::get_if<std::int64_t>(&value);
      if (count != nullptr && *count > 0) step.attrs.set(name, *count + 1);
    }
  }
  return offer(std::move(next));
}

// Where only the number of elements matters, a vector can lose them one at a time.
bool offer_vectors(const Case& c, const Offer& offer) {
  Case next = c;
  for (Input& input : next.inputs) {
    Shape& shape = input.tensor.shape;
    if (shape.rank() > 1) shape = {static_cast<int>(shape.size())};
  }
  return c.vmap.empty() && offer(std::move(next));
}

}  // namespace

bool offer_smaller_shapes(const Case& c, const Offer& offer) {
  const auto offer_smaller = [&](const Group& group) {
    const int size = length(c, group[0]);
    if (size == 0) return offer_filled(c, group, offer);
    return size == 1 ? offer_flatter(c, group, offer) : offer_shorter(c, group, offer);
  };
  return std::ranges::any_of(groups_of(c), offer_smaller) || offer_vectors(c, offer);
}

}  // namespace jacfuzz
