#include "generate/extents.h"

#include <algorithm>
#include <cmath>

#include "case/limits.h"
#include "generate/domain.h"

namespace jacfuzz {
namespace {

constexpr int max_size_floor = 1 << 20;
constexpr int longest_drawn_axis = 70;

bool broadcasts_to(const Shape& part, const Shape& whole) {
  const int skipped = whole.rank() - part.rank();
  for (int axis = 0; skipped >= 0 && axis < part.rank(); ++axis) {
    if (part[axis] != 1 && part[axis] != whole[skipped + axis]) return false;
  }
  return skipped >= 0;
}

bool option_uses(const Signature::Parameter& p, int size) {
  return std::ranges::any_of(p.choices, [&](const Signature::Choice& choice) {
    return std::ranges::any_of(choice.items, [&](const Signature::Item& item) {
      return item.range.low.uses(size) || item.range.high.uses(size);
    });
  });
}

// Such as k in [n] and [n+k-1], which is there to make the second axis no shorter than the first.
bool only_lengthens(const Signature& signature, int size) {
  bool used = false;
  for (const Signature::Parameter& p : signature.parameters) {
    for (const Signature::Axes& axes : p.shape) {
      if (!axes.length.uses(size)) continue;
      if (axes.length.offset >= 0) return false;
      used = true;
    }
  }
  return used;
}

bool has_empty_choice(const Signature::Parameter& option, const Extents& extents) {
  return std::ranges::any_of(option.choices, [&](const Signature::Choice& choice) {
    return std::ranges::any_of(choice.items, [&](const Signature::Item& item) {
      const Domain domain = item.range.domain(extents.sizes);
      return domain.low > domain.high;
    });
  });
}

// The tensor's range holds enough values for it.
bool can_be_filled(const Signature::Parameter& p, const Shape& shape, const Extents& extents) {
  const Domain domain = p.range.domain(extents.sizes);
  if (!p.domain->has_room(domain, shape)) return false;
  if (shape.size() == 0) return true;
  if (p.kind != Signature::Kind::integer || !std::isfinite(domain.high))
    return domain.low <= domain.high;
  const DType dtype = p.dtype.value_or(DType::i32);
  return domain.low <= domain.high && std::max(-domain.low, domain.high) <= 1e9 &&
         round_to(dtype, domain.low) == domain.low && round_to(dtype, domain.high) == domain.high;
}

}  // namespace

Shape full_shape(const Signature::Parameter& tensor, const Extents& extents) {
  Shape shape;
  for (const Signature::Axes& axes : tensor.shape) {
    shape = shape + (axes.group >= 0 ? extents.groups[axes.group]
                                     : Shape{static_cast<int>(axes.length.value(extents.sizes))});
  }
  return shape;
}

Shape draw_shape(const Signature::Parameter& tensor, const Extents& extents, Draw& d) {
  Shape shape;
  for (const Signature::Axes& axes : tensor.shape) {
    if (axes.group >= 0) {
      const Shape& group = extents.groups[axes.group];
      shape = shape + (axes.broadcasts ? d.broadcastable(group) : group);
    } else {
      const bool single = axes.broadcasts && d.chance(0.25);
      shape.push_back(single ? 1 : static_cast<int>(axes.length.value(extents.sizes)));
    }
  }
  return shape;
}

// A search with backtracking, since [*a n *b] and [h+k-1] can be read in several ways.
class ExtentSpace::Matcher {
 public:
  Matcher(const ExtentSpace& space, const std::vector<std::optional<Shape>>& shapes,
          const std::function<bool(const Extents&)>& accept)
      : space_(space),
        shapes_(shapes),
        accept_(accept),
        sizes_(space.signature_.sizes.size(), unknown),
        groups_(space.signature_.groups.size()) {}

  std::optional<Extents> run() && {
    from(0, 0, 0);
    return std::move(found_);
  }

 private:
  static constexpr int unknown = -1;
  using Next = std::function<bool()>;

  bool from(std::size_t parameter, std::size_t entry, int axis) {
    if (parameter == shapes_.size()) return finish();
    const std::optional<Shape>& given = shapes_[parameter];
    if (!given) return from(parameter + 1, 0, 0);
    const Shape& shape = *given;
    const std::vector<Signature::Axes>& stated = space_.signature_.parameters[parameter].shape;
    if (entry == stated.size()) return axis == shape.rank() && from(parameter + 1, 0, 0);
    const Signature::Axes& axes = stated[entry];
    if (axes.group >= 0) {
      for (int end = axis; end <= shape.rank(); ++end) {
        if (group(axes, shape.slice(axis, end), [&] { return from(parameter, entry + 1, end); }))
          return true;
      }
      return false;
    }
    const Next next = [&] { return from(parameter, entry + 1, axis + 1); };
    return axis < shape.rank() && ((axes.broadcasts && shape[axis] == 1 && next()) ||
                                   solve(axes.length, shape[axis], next));
  }

  bool group(const Signature::Axes& axes, const Shape& part, const Next& next) {
    if (--steps_left_ < 0) return false;
    std::optional<Shape>& known = groups_[axes.group];
    if (axes.broadcasts) {
      broadcast_.emplace_back(axes.group, part);
      const bool matched = next();
      broadcast_.pop_back();
      return matched;
    }
    if (known) return *known == part && next();
    known = part;
    const bool matched = next();
    known.reset();
    return matched;
  }

  bool solve(const Signature::Term& term, int length, const Next& next) {
    std::vector<int> open;
    for (int size = 0; size < std::ssize(sizes_); ++size) {
      if (sizes_[size] == unknown && term.uses(size)) open.push_back(size);
    }
    if (open.empty()) return term.value(sizes_) == length && next();
    int& size = sizes_[open[0]];
    int first = space_.least_[open[0]];
    // A product of 0 says nothing about its other factors.
    int last = length == 0 ? first + longest_drawn_axis
                           : std::max(first, length - static_cast<int>(term.offset));
    if (open.size() == 1) {
      size = 0;
      const double start = term.value(sizes_);
      size = 1;
      if (const double slope = term.value(sizes_) - start; slope > 0) {
        last = static_cast<int>(std::max(-1.0, (length - start) / slope));
        first = std::max(first, last);
      }
    }
    for (size = first; size <= last && --steps_left_ >= 0; ++size) {
      if (solve(term, length, next)) return true;
    }
    size = unknown;
    return false;
  }

  bool finish() {
    // No shape shows such a size, but an option or a range may.
    if (const auto open = std::ranges::find(sizes_, unknown); open != sizes_.end()) {
      const int floor = std::max(1, space_.floors_.sizes[open - sizes_.begin()]);
      for (*open = floor; *open < floor + longest_drawn_axis && --steps_left_ >= 0; ++*open) {
        if (finish()) return true;
      }
      *open = unknown;
      return false;
    }
    Extents extents{sizes_, {}};
    for (const auto& known : groups_) extents.groups.push_back(known.value_or(Shape{}));
    for (const auto& [group, part] : broadcast_) {
      Shape& whole = extents.groups[group];
      if (broadcasts_to(part, whole)) continue;
      if (groups_[group]) return false;
      try {
        whole = broadcast_shapes(whole, part);
      } catch (const BadInput&) {
        return false;
      }
    }
    if (space_.fits(extents) && accept_(extents)) found_ = std::move(extents);
    return found_.has_value();
  }

  const ExtentSpace& space_;
  const std::vector<std::optional<Shape>>& shapes_;
  const std::function<bool(const Extents&)>& accept_;
  std::vector<int> sizes_;
  std::vector<std::optional<Shape>> groups_;
  std::vector<std::pair<int, Shape>> broadcast_;
  std::optional<Extents> found_;
  int steps_left_ = 50'000;
};

ExtentSpace::ExtentSpace(const Signature& signature, int min_size, int most_elements)
    : signature_(signature), min_size_(min_size), most_elements_(most_elements) {
  require(min_size >= 0 && min_size <= max_size_floor,
          "min_size must be from 0 to about a million");
  for (int size = 0; size < std::ssize(signature.sizes); ++size) {
    const bool stated = std::ranges::any_of(
        signature.parameters, [&](const Signature::Parameter& p) { return option_uses(p, size); });
    const Signature::Limits& limits = signature.limits[size];
    const int least =
        std::max({min_size, limits.least, stated || only_lengthens(signature, size) ? 1 : 0});
    least_.push_back((least + limits.step - 1) / limits.step * limits.step);
  }
  find_floors();
}

// Small sizes that fit, such as n = 4 for float[n-4].
void ExtentSpace::find_floors() {
  Random random(0);
  floors_ = {least_, std::vector<Shape>(signature_.groups.size())};
  for (int span = 1; span <= max_size_floor && !fits(floors_); span *= 2) {
    for (int tries = 0; tries < 64 && !fits(floors_); ++tries) {
      for (std::size_t k = 0; k < least_.size(); ++k)
        floors_.sizes[k] = allowed(k, least_[k] + random.between(0, span));
    }
  }
  require(fits(floors_),
          "no sizes fit the signature: a range is always empty, or the inputs are too large");
  for (std::size_t k = 0; k < least_.size(); ++k) {
    int& size = floors_.sizes[k];
    while (size >= least_[k] && fits(floors_)) --size;
    ++size;
  }
}

Extents ExtentSpace::draw(Draw& d, bool with_zeros) const {
  const auto length = [&](int floor, int least) {
    return with_zeros && least == 0 && d.chance(0.5) ? 0 : std::max(floor, 1) - 1 + d.size(1);
  };
  // Beside named axes a group is a batch, which most calls lack.
  const bool batch = !signature_.sizes.empty() || signature_.groups.size() > 1;
  Extents extents = floors_;
  for (int tries = 0; tries < 20; ++tries) {
    for (std::size_t k = 0; k < least_.size(); ++k) {
      const int step = signature_.limits[k].step;
      extents.sizes[k] = allowed(k, step * length(floors_.sizes[k] / step, least_[k]));
    }
    for (Shape& group : extents.groups) {
      group = {};
      const int rank = batch ? d.pick({0, 0, 0, 1, 1, 1, 2}) : d.pick({0, 1, 1, 1, 2, 2, 2, 3});
      while (group.rank() < rank) group.push_back(length(min_size_, min_size_));
    }
    const bool has_zero = std::ranges::count(extents.sizes, 0) > 0 ||
                          std::ranges::count(extents.groups, 0, &Shape::size) > 0;
    const bool wants_zero = with_zeros && min_size_ == 0 && tries < 10;
    if ((has_zero || !wants_zero) && fits(extents)) return extents;
  }
  return floors_;
}

std::optional<Extents> ExtentSpace::even(int length) const {
  Extents extents = floors_;
  for (std::size_t k = 0; k < least_.size(); ++k)
    extents.sizes[k] = allowed(k, std::max(extents.sizes[k], length));
  if (signature_.sizes.empty() && !extents.groups.empty()) extents.groups[0] = {length};
  return fits(extents) ? std::optional(extents) : std::nullopt;
}

int ExtentSpace::allowed(std::size_t size, int length) const {
  const Signature::Limits& limits = signature_.limits[size];
  return std::max(least_[size], std::min(length, limits.most) / limits.step * limits.step);
}

Extents ExtentSpace::powers_of_two(Random& random) const {
  constexpr int most_elements = 8192;
  Extents extents = floors_;
  for (int tries = 0; tries < 20; ++tries) {
    for (std::size_t k = 0; k < least_.size(); ++k)
      extents.sizes[k] = allowed(k, random.pick({1, 2, 4, 8, 16, 16, 32, 32, 64, 128}));
    if (fits(extents) && elements(extents) <= most_elements) return extents;
  }
  return floors_;
}

std::optional<Extents> ExtentSpace::with_size(Extents extents, std::size_t size, int length) const {
  constexpr int most_elements = 200'000;
  if (size < least_.size()) {
    extents.sizes[size] = allowed(size, length);
  } else {
    Shape& group = extents.groups[size - least_.size()];
    group = group.slice(0, std::max(group.rank() - 1, 0)) + Shape{length};
  }
  return fits(extents) && elements(extents) <= most_elements ? std::optional(extents)
                                                             : std::nullopt;
}

void ExtentSpace::shrink(Extents& extents, int wanted, Random& random) const {
  std::vector<int*> lengths;
  lengths.reserve(extents.sizes.size());
  for (int& size : extents.sizes) lengths.push_back(&size);
  for (Shape& group : extents.groups) {
    for (int axis = 0; axis < group.rank(); ++axis) lengths.push_back(&group[axis]);
  }
  // A tensor that cannot be small, such as a layer's weights, must not squeeze the others.
  const double most = wanted + std::max(0.0, elements(floors_) - 4);
  for (int tries = 0; tries < 40 && !lengths.empty() && elements(extents) > most; ++tries) {
    int& length = *random.pick(lengths);
    const int before = std::exchange(length, std::min(length, std::max(1, 2 * length / 3)));
    if (!fits(extents)) length = before;
  }
}

std::optional<Extents> ExtentSpace::match(const std::vector<std::optional<Shape>>& shapes,
                                          const std::function<bool(const Extents&)>& accept) const {
  return Matcher(*this, shapes, accept).run();
}

bool ExtentSpace::fits(const Extents& extents) const {
  for (std::size_t k = 0; k < extents.sizes.size(); ++k) {
    if (!signature_.limits[k].allow(extents.sizes[k])) return false;
  }
  for (const Signature::Parameter& p : signature_.parameters) {
    if (has_empty_choice(p, extents)) return false;
    int rank = 0;
    for (const Signature::Axes& axes : p.shape) {
      rank += axes.group < 0 ? 1 : extents.groups[axes.group].rank();
      const double length = axes.length.value(extents.sizes);
      const int least = axes.length.products.empty() ? 0 : std::min(min_size_, 1);
      if (length < least || length > max_case_elements) return false;
    }
    // One axis is left for vmap.
    if (rank >= max_case_rank) return false;
    if (p.is_tensor() && !can_be_filled(p, full_shape(p, extents), extents)) return false;
  }
  return elements(extents) <= most_elements_;
}

double ExtentSpace::elements(const Extents& extents) const {
  double total = 0;
  for (const Signature::Parameter& p : signature_.parameters)
    total += p.is_tensor() ? full_shape(p, extents).size() : 0;
  return total;
}

}  // namespace jacfuzz
