// Row s of the result combines the rows of `data` whose id is s. Ids may be unsorted, repeat or
// leave gaps. An empty segment gives 0, or 1 for the product, with derivative 0.
#include "families.h"
#include "groups.h"

namespace jacfuzz {
namespace {

Sample draw_segments(Draw& draw) {
  const Shape shape = draw.shape(1, 3);
  const int count = draw.size(shape[0] > 0 ? 1 : 0);
  return {{draw.reals(shape), draw.integers({shape[0]}, 0, count - 1)},
          {{"num_segments", std::int64_t{count}}}};
}

Groups segments(const Call& call) {
  const Shape& data = call[0].shape();
  require(data.rank() >= 1 && call[1].rank() == 1 && call[1].size() == data[0],
          "there must be one id for each row of the data");
  const int count = call.attrs.integer("num_segments");
  require(count >= 0, "attribute \"num_segments\" is negative");
  const Shape shape = data.with(0, count);
  return {slice_positions(call[1], shape, 0, Negative::refused), shape};
}

Op segment_op(Op op) {
  op.args = {"data", "ids"};
  op.attrs = {"num_segments"};
  op.draw = draw_segments;
  return op;
}

template <Array (*Combine)(Array, const Groups&)>
Arrays combine_segments(const Call& call) {
  return Combine(call[0], segments(call));
}

const Op segment_sum_op = segment_op({.name = "segment_sum", .value = combine_segments<group_sum>});
const Op segment_prod_op =
    segment_op({.name = "segment_prod", .value = combine_segments<group_prod>});
const Op segment_mean_op = segment_op(
    {.name = "segment_mean", .prepare = first_as_float, .value = combine_segments<group_mean>});
const Op segment_max_op =
    extreme_op(segment_op({.name = "segment_max"}), Extreme::largest, segments);
const Op segment_min_op =
    extreme_op(segment_op({.name = "segment_min"}), Extreme::smallest, segments);

}  // namespace

Array segment_sum(Array data, Array ids, int num_segments) {
  return apply(segment_sum_op, {data, ids}, {{"num_segments", std::int64_t{num_segments}}})[0];
}

void add_segments(Catalogue& catalogue) {
  catalogue.add("segments", {&segment_sum_op, &segment_mean_op, &segment_max_op, &segment_min_op,
                             &segment_prod_op});
}

}  // namespace jacfuzz
