// Ops that join arrays along an axis, or take them apart.
#include "axes.h"
#include "families.h"

namespace jacfuzz {
namespace {

constexpr int max_unstacked = 4096;

// Zeros stand in for the tangents or cotangents that are null.
Arrays filled(Arrays vectors, const Arrays& owners) {
  for (int k = 0; k < vectors.size(); ++k) vectors[k] = or_zeros(vectors[k], owners[k]);
  return vectors;
}

Shape joined_shape(const Arrays& parts, int axis) {
  const Shape rest = parts[0].shape().without(axis);
  std::int64_t length = 0;
  for (const Array part : parts) {
    if (part.rank() != parts[0].rank() || !(part.shape().without(axis) == rest)) {
      throw BadInput("shapes " + to_string(parts[0].shape()) + " and " + to_string(part.shape()) +
                     " cannot be joined along axis " + std::to_string(axis));
    }
    length += part.shape()[axis];
  }
  return checked_size(rest.inserted(axis, checked_length(length)));
}

Arrays join_value(const Call& call) {
  const int axis = axis_of(call, 0);
  const Shape shape = joined_shape(call.args, axis);
  const std::size_t blocks = shape.size() == 0 ? 0 : shape.slice(0, axis).size();
  return compute(call[0].dtype(), shape, call.args,
                 [blocks, parts = call.args.size()](const auto& in, auto out) {
                   auto next = out.begin();
                   for (std::size_t block = 0; block < blocks; ++block) {
                     for (int k = 0; k < parts; ++k) {
                       const std::size_t size = in[k].size() / blocks;
                       next = std::copy_n(in[k].data() + block * size, size, next);
                     }
                   }
                 });
}

Arrays join_vjp(const Call& call, const Arrays& dy) {
  const int axis = axis_of(call, 0);
  Arrays shares;
  int start = 0;
  for (int k = 0; k < call.args.size(); ++k) {
    const int length = call[k].shape()[axis];
    const auto source = [start](int i) { return start + i; };
    shares.push_back(call.wants(k) ? remapped(dy[0], axis, length, source) : Array());
    start += length;
  }
  return shares;
}

const Op join_op{.name = "join",
                 .prepare = promote_all,
                 .value = join_value,
                 .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
                   return apply(join_op, filled(dx, call.args), call.attrs);
                 },
                 .vjp = join_vjp};

bool axis_is_null(const Attrs& attrs) {
  return !attrs.has("axis") && std::ranges::any_of(attrs, [](const Attrs::Entry& entry) {
    return entry.first == "axis";
  });
}

Sample draw_concat(Draw& draw) {
  Sample sample = draw_with_axis(draw);
  const Shape shape = sample.args[0].shape;
  const int axis = drawn_axis(sample);
  for (int more = draw.pick({0, 1, 1, 1, 2}); more > 0; --more) {
    sample.args.push_back(draw.reals(shape.with(axis, draw.pick({0, 1, 1, 1, 2, 2, 3}))));
  }
  if (draw.chance(0.05)) sample.attrs.set("axis", std::monostate());
  return sample;
}

// `axis` is 0 if it is absent. If it is null, the arrays are read flat.
const Op concat_op{.name = "concat",
                   .args = {"arrays..."},
                   .attrs = {"axis"},
                   .draw = draw_concat,
                   .value = [](const Call& call) {
                     Arrays parts = call.args;
                     if (axis_is_null(call.attrs)) {
                       for (Array& part : parts) part = flattened(part);
                     }
                     return apply(join_op, parts, call.attrs);
                   }};

Sample draw_stack(Draw& draw) {
  const Shape shape = draw.shape(0, 3);
  Sample sample{{}, along(draw.axis(shape.rank() + 1))};
  for (int count = draw.pick({1, 2, 2, 2, 3}); count > 0; --count) {
    sample.args.push_back(draw.reals(shape));
  }
  return sample;
}

const Op stack_op{.name = "stack",
                  .args = {"arrays..."},
                  .attrs = {"axis"},
                  .draw = draw_stack,
                  .value = [](const Call& call) {
                    const int axis =
                        normalise_axis(call.attrs.integer("axis", 0), call[0].rank() + 1);
                    Arrays parts;
                    for (const Array x : call.args) {
                      require(x.shape() == call[0].shape(), "stacked arrays must have one shape");
                      parts.push_back(reshaped(x, x.shape().inserted(axis, 1)));
                    }
                    return apply(join_op, parts, along(axis));
                  }};

Sample draw_unstack(Draw& draw) {
  Shape shape = draw.shape(1);
  const int axis = draw.axis(shape.rank());
  int& length = shape[normalise_axis(axis, shape.rank())];
  length = std::clamp(length, 1, 5);
  return {{draw.reals(shape)}, along(axis)};
}

Arrays unstacked(Array x, int axis) {
  const int length = x.shape()[axis];
  require(length > 0, "an empty axis cannot be unstacked, as a step needs a result");
  require(length <= max_unstacked, "the axis is too long to unstack");
  Arrays slices;
  for (int i = 0; i < length; ++i) {
    slices.push_back(
        reshaped(remapped(x, axis, 1, [i](int) { return i; }), x.shape().without(axis)));
  }
  return slices;
}

// With rules of its own, or every slice would send back a cotangent of the whole shape.
const Op unstack_op{
    .name = "unstack",
    .args = {"x"},
    .attrs = {"axis"},
    .draw = draw_unstack,
    .value = [](const Call& call) { return unstacked(call[0], axis_of(call, 0)); },
    .jvp = [](const Call& call, const Arrays& dx) -> Arrays {
      return apply(unstack_op, dx, call.attrs);
    },
    .vjp = [](const Call& call,
              const Arrays& dy) { return apply(stack_op, filled(dy, call.results), call.attrs); }};

}  // namespace

Array concat(const Arrays& arrays, int axis) { return apply(concat_op, arrays, along(axis))[0]; }

void add_joining(Catalogue& catalogue) {
  catalogue.add("manipulation", {&concat_op, &stack_op, &unstack_op});
}

}  // namespace jacfuzz
