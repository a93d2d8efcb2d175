// Faults with indices and permutations.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

// Of the results that read the same element, only the last passes its cotangent on.
Arrays take_without_accumulating(const Use& use) {
  const Array x = use.call[0];
  if (use.direction().size() == 0) return use.sound();
  const Shape flat{use.direction().size()};
  const Array sources = builtin("take", {positions_like(x), use.call[1]}, use.call.attrs);
  const Array readers = converted(positions_like(use.direction()), DType::f64);
  const Array last = builtin("segment_max", {reshaped(readers, flat), reshaped(sources, flat)},
                             {{"num_segments", x.size()}});
  return use.with_directions(where(equal(take(last, sources, 0), readers), use.direction(), 0));
}

Arrays with_clamped_indices(const Use& use) {
  return use.with_arg(1, where(use.call[1] < 0, 0, use.call[1]));
}

Arrays with_sorted_ids(const Use& use) { return use.with_arg(1, builtin("sort", use.call[1])); }

Arrays sort_permuting_again(const Use& use) {
  const int axis = use.call.attrs.integer("axis", -1);
  const Array order = argsort(use.call[0], axis, use.call.attrs.flag("descending", false));
  return take_along_axis(use.direction(), order, axis);
}

Arrays permute_dims_again(const Use& use) {
  return reshaped(builtin("permute_dims", use.direction(), use.call.attrs), use.call[0].shape());
}

}  // namespace

std::vector<Fault> index_faults() {
  return {
      in_reverse(
          {"take-duplicate", "take", "the vjp overwrites where it should add", "a duplicate index"},
          take_without_accumulating),
      in_forward({"take-along-axis-negative", "take_along_axis",
                  "the jvp clamps an index that counts from the end", "a negative index"},
                 with_clamped_indices),
      in_reverse({"segment-mean-unsorted", "segment_mean",
                  "the vjp takes each segment to be one run of rows", "unsorted ids"},
                 with_sorted_ids),
      in_reverse({"sort-permutation", "sort", "the vjp applies the permutation, not its inverse",
                  "a cycle of three or more elements"},
                 sort_permuting_again),
      in_reverse(
          {"permute-dims-cycle", "permute_dims", "the vjp applies the permutation, not its inverse",
           "a cycle of three or more axes"},
          permute_dims_again),
      in_reverse({"roll-direction", "roll", "the vjp rolls the same way as the value"},
                 [](const Use& use) { return builtin("roll", use.direction(), use.call.attrs); }),
  };
}

}  // namespace jacfuzz::faults
