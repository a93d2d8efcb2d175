// Faults in batching rules, where a plain loop over the batch is right.
#include "faults/planting.h"
#include "jacfuzz/transforms.h"

namespace jacfuzz::faults {
namespace {

Arrays bare_callback(const BatchUse& use) {
  const auto sine = [](std::span<const std::span<const double>> in, std::span<double> out) {
    std::ranges::transform(in[0], out.begin(), [](double x) { return std::sin(x); });
  };
  return host_callback(sine, use.call[0].dtype(), use.call[0].shape(), use.call.args);
}

Arrays with_unshifted_axis(const BatchUse& use) { return use.unmapped(use.call.args); }

Arrays batch_norm_with_merged_batches(const BatchUse& use) {
  if (!use.batched[0] || std::ranges::count(use.batched, true) > 1) return use.sound();
  const Shape& shape = use.call[0].shape();
  Arrays args = use.call.args;
  args[0] = reshaped(args[0], shape.without(0).with(0, shape[0] * shape[1]));
  return reshaped(use.unmapped(args)[0], shape);
}

Arrays with_batched_operand_first(const BatchUse& use) {
  return use.batched[0] ? use.sound() : use.unmapped({use.call[1], use.call[0]});
}

Arrays reducing_the_batch_too(const BatchUse& use) {
  return use.call.attrs.has("axis") ? use.sound() : use.unmapped(use.call.args);
}

}  // namespace

std::vector<Fault> batching_faults() {
  return {
      in_vmap({"callback-vmap", "callback_sin", "batching a callback drops its custom gradient"},
              bare_callback),
      in_vmap({"sort-vmap-axis", "sort", "the batching rule does not shift the axis",
               "an axis that counts from the start", Verdict::wrong_value},
              with_unshifted_axis),
      in_vmap({"batch-norm-vmap", "batch_norm",
               "the batching rule merges the mapped axis into the batch, statistics and all", "",
               Verdict::wrong_value},
              batch_norm_with_merged_batches),
      in_vmap({"atan2-vmap-order", "atan2", "the batching rule puts the mapped operand first",
               "only the second operand mapped", Verdict::wrong_value},
              with_batched_operand_first),
      in_vmap({"vector-norm-vmap", "vector_norm",
               "the batching rule reduces the mapped axis with the others", "no axis",
               Verdict::exception},
              reducing_the_batch_too),
  };
}

}  // namespace jacfuzz::faults
