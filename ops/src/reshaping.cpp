// Ops that add, drop, reorder or broadcast axes.
#include "axes.h"
#include "families.h"

namespace jacfuzz {
namespace {

// Every axis once, in any order and either spelling.
Integers draw_order(Draw& draw, int rank) {
  Integers order;
  for (int axis = 0; axis < rank; ++axis) {
    order.insert(order.begin() + draw.between(0, axis), draw.chance(0.8) ? axis : axis - rank);
  }
  return order;
}

Sample draw_reshape(Draw& draw) {
  const Shape shape = draw.shape();
  Integers sizes(draw.between(shape.size() == 1 ? 0 : 1, 3), 1);
  for (const int size : shape) {
    if (sizes.empty()) break;
    const int split = size % 2 == 0 ? 2 : 1;
    sizes[draw.below(sizes.size())] *= split;
    sizes[draw.below(sizes.size())] *= size / split;
  }
  if (!sizes.empty() && shape.size() > 0 && draw.chance(0.3)) sizes[draw.below(sizes.size())] = -1;
  return {{draw.reals(shape)}, {{"shape", sizes}}};
}

// One size may be -1, and is then inferred.
const Op reshape_op{.name = "reshape",
                    .args = {"x"},
                    .attrs = {"shape", "copy"},
                    .draw = draw_reshape,
                    .value = [](const Call& call) -> Arrays {
                      call.attrs.flag("copy", false);  // Only its type is checked.
                      const Integers sizes = call.attrs.integers("shape");
                      require(std::ranges::count(sizes, -1) <= 1, "only one size can be -1");
                      Shape shape;
                      for (const std::int64_t size : sizes) {
                        shape.push_back(size == -1 ? 1 : checked_length(size));
                      }
                      if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
                        require(shape.size() > 0, "a size of -1 cannot be inferred beside a 0");
                        shape[static_cast<int>(open - sizes.begin())] =
                            call[0].size() / shape.size();
                      }
                      return reshaped(call[0], shape);
                    }};

const Op expand_dims_op{.name = "expand_dims",
                        .args = {"x"},
                        .attrs = {"axis"},
                        .draw = [](Draw& draw) -> Sample {
                          const Shape shape = draw.shape(0, 3);
                          return {{draw.reals(shape)}, along(draw.axis(shape.rank() + 1))};
                        },
                        .value = [](const Call& call) -> Arrays {
                          const int axis =
                              normalise_axis(call.attrs.integer("axis", 0), call[0].rank() + 1);
                          return reshaped(call[0], call[0].shape().inserted(axis, 1));
                        }};

Sample draw_squeeze(Draw& draw) {
  Shape shape = draw.shape(1);
  const Integers axes =
      draw.chance(0.6) ? Integers{draw.axis(shape.rank())} : draw.axes(shape.rank());
  for (const std::int64_t axis : axes) shape[normalise_axis(axis, shape.rank())] = 1;
  return {{draw.reals(shape)}, {{"axis", axes.size() == 1 ? Attr(axes[0]) : Attr(axes)}}};
}

// Without `axis`, every axis of size 1 goes.
const Op squeeze_op{.name = "squeeze",
                    .args = {"x"},
                    .attrs = {"axis"},
                    .draw = draw_squeeze,
                    .value = [](const Call& call) -> Arrays {
                      const AxisSet axes = listed_axes(call.attrs, call[0].rank());
                      Shape shape;
                      for (int axis = 0; axis < call[0].rank(); ++axis) {
                        const int size = call[0].shape()[axis];
                        if (axes[axis] && size == 1) continue;
                        require(!axes[axis] || !call.attrs.has("axis"),
                                "only an axis of size 1 can be squeezed");
                        shape.push_back(size);
                      }
                      return reshaped(call[0], shape);
                    }};

const Op permute_dims_op{.name = "permute_dims",
                         .args = {"x"},
                         .attrs = {"axes"},
                         .draw = [](Draw& draw) -> Sample {
                           const Shape shape = draw.shape(1);
                           return {{draw.reals(shape)}, {{"axes", draw_order(draw, shape.rank())}}};
                         },
                         .value = [](const Call& call) -> Arrays {
                           const Integers axes = call.attrs.integers("axes");
                           require(std::ssize(axes) == call[0].rank(),
                                   "attribute \"axes\" must name every axis once");
                           return with_axes_last(call[0], axes);
                         }};

Sample draw_moveaxis(Draw& draw) {
  const Shape shape = draw.shape(1);
  const int count = draw.chance(0.6) ? 1 : draw.between(1, shape.rank());
  const auto some_axes = [&] {
    Integers axes = draw_order(draw, shape.rank());
    axes.resize(count);
    return count == 1 ? Attr(axes[0]) : Attr(axes);
  };
  return {{draw.reals(shape)}, {{"source", some_axes()}, {"destination", some_axes()}}};
}

Arrays moveaxis_value(const Call& call) {
  const int rank = call[0].rank();
  const Integers source = call.attrs.integers("source");
  const Integers destination = call.attrs.integers("destination");
  require(source.size() == destination.size(), "each source axis needs one destination");
  const AxisSet moved = axis_set(source, rank);
  const AxisSet taken = axis_set(destination, rank);
  std::vector<int> order(rank);
  for (std::size_t i = 0; i < source.size(); ++i) {
    order[normalise_axis(destination[i], rank)] = normalise_axis(source[i], rank);
  }
  for (int place = 0, next = 0; place < rank; ++place) {
    if (taken[place]) continue;
    while (moved[next]) ++next;
    order[place] = next++;
  }
  return permuted(call[0], order);
}

const Op moveaxis_op{.name = "moveaxis",
                     .args = {"x"},
                     .attrs = {"source", "destination"},
                     .draw = draw_moveaxis,
                     .value = moveaxis_value};

// A shape that `shape` broadcasts to, and that is not much larger.
Shape draw_grown(Draw& draw, Shape shape) {
  if (shape.rank() < 4 && draw.chance(0.5)) shape = shape.inserted(0, 1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1 && shape.size() <= 8) shape[axis] = draw.size();
  }
  return shape;
}

const Op broadcast_to_op{.name = "broadcast_to",
                         .args = {"x"},
                         .attrs = {"shape"},
                         .draw = [](Draw& draw) -> Sample {
                           const Shape shape = draw.shape();
                           return {{draw.reals(shape)},
                                   {{"shape", to_integers(draw_grown(draw, shape))}}};
                         },
                         .value = [](const Call& call) -> Arrays {
                           return broadcast(call[0], checked_size(call.attrs.shape("shape")));
                         }};

Arrays broadcast_together(Arrays arrays) {
  Shape shape;
  for (const Array x : arrays) shape = broadcast_shapes(shape, x.shape());
  checked_size({arrays.size(), shape.size()});
  for (Array& x : arrays) x = broadcast(x, shape);
  return arrays;
}

const Op broadcast_arrays_op{
    .name = "broadcast_arrays",
    .args = {"arrays..."},
    .draw =
        [](Draw& draw) {
          Sample sample{{draw.reals(draw.shape())}};
          const Shape whole = draw_grown(draw, sample.args[0].shape);
          for (int more = draw.pick({0, 1, 1, 1, 2}); more > 0; --more) {
            sample.args.push_back(draw.reals(draw.broadcastable(whole)));
          }
          return sample;
        },
    .value = [](const Call& call) { return broadcast_together(call.args); }};

Sample draw_meshgrid(Draw& draw) {
  Sample sample{{draw.reals(draw.shape(1, 1))}};
  for (int more = draw.pick({0, 1, 1, 1, 2}); more > 0; --more) {
    sample.args.push_back(draw.reals({draw.between(1, 3)}));
  }
  if (draw.chance(0.5)) sample.attrs.set("indexing", std::string(draw.pick({"xy", "ij"})));
  return sample;
}

Arrays meshgrid_value(const Call& call) {
  const std::string indexing = call.attrs.text("indexing", "xy");
  require(indexing == "xy" || indexing == "ij", R"(attribute "indexing" must be "xy" or "ij")");
  Arrays vectors = call.args;
  Shape ones;
  for (int i = 0; i < vectors.size(); ++i) ones.push_back(1);
  for (int i = 0; i < vectors.size(); ++i) {
    require(vectors[i].rank() == 1, "a grid is made of vectors");
    const bool swapped = indexing == "xy" && vectors.size() > 1 && i < 2;
    vectors[i] = reshaped(vectors[i], ones.with(swapped ? 1 - i : i, vectors[i].size()));
  }
  return broadcast_together(vectors);
}

const Op meshgrid_op{.name = "meshgrid",
                     .args = {"arrays..."},
                     .attrs = {"indexing"},
                     .draw = draw_meshgrid,
                     .value = meshgrid_value};

}  // namespace

Array expand_dims(Array x, int axis) { return apply(expand_dims_op, x, along(axis))[0]; }

void add_reshaping(Catalogue& catalogue) {
  catalogue.add("manipulation",
                {&reshape_op, &expand_dims_op, &squeeze_op, &permute_dims_op, &moveaxis_op,
                 &broadcast_to_op, &broadcast_arrays_op, &meshgrid_op});
}

}  // namespace jacfuzz
