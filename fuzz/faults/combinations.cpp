// Faults on a special path that several things must select at once, too rarely for blind draws.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

Arrays sparse_path_skips_zeros(const Use& use) {
  const Array x = use.call[0];
  if (x.dtype() != DType::bf16 || x.shape().rank() < 3) return use.sound();
  return use.with_directions(where(equal(x, 0), 0, use.direction()));
}

Arrays batched_path_counts_a_tie_once(const Use& use) {
  const Array a = use.call[0];
  if (a.dtype() != DType::f16 || a.shape().rank() < 3) return use.sound();
  return use.with_directions(where(equal(a, use.call[1]), use.direction() / 2, use.direction()));
}

Arrays batched_path_clamps(const Use& use) {
  const Array x = use.call[0];
  if (x.dtype() != DType::f16 || x.shape().rank() < 3) return use.sound();
  return use.with_arg(0, where(x > 15, 15, x));
}

Arrays leading_axis_path_skips_zeros(const Use& use) {
  const Array x = use.call[0];
  if (x.dtype() != DType::bf16 || use.call.attrs.integer("axis", -1) != 0) return use.sound();
  return use.with_directions(where(equal(x, 0), 0, use.direction()));
}

}  // namespace

std::vector<Fault> combination_faults() {
  return {
      in_reverse({"sin-sparse-path", "sin", "a path for batches in bf16 passes over zeros",
                  "a zero in bf16, with three axes"},
                 sparse_path_skips_zeros),
      in_reverse({"hypot-batched-tie", "hypot", "a path for batches in f16 halves a tie's share",
                  "equal operands in f16, with three axes"},
                 batched_path_counts_a_tie_once),
      in_forward({"asinh-batched-clamp", "asinh", "a path for batches in f16 clamps x",
                  "a value above 15 in f16, with three axes"},
                 batched_path_clamps),
      in_forward(
          {"log-softmax-leading-axis", "log_softmax",
           "a path for the first axis in bf16 passes over zeros", "a zero in bf16, along axis 0"},
          leading_axis_path_skips_zeros),
  };
}

}  // namespace jacfuzz::faults
