// Faults on a code path that only one dtype, rank, size, option or kind of operand takes.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

WrongRule ignoring(const char* attr) {
  return [attr](const Use& use) { return use.without_attr(attr); };
}

Arrays sinh_like_exp_in_bf16(const Use& use) {
  if (use.call[0].dtype() != DType::bf16) return use.sound();
  return use.direction() * use.call.result();
}

Arrays astype_cut_at_f16(const Use& use) {
  const bool casts_to_f16 =
      use.call[0].dtype() != DType::f16 && use.call.result().dtype() == DType::f16;
  return casts_to_f16 ? Arrays() : use.sound();
}

Arrays flip_up_to_rank_3(const Use& use) {
  return use.call[0].rank() > 3 ? use.directions : use.sound();
}

Arrays atan_without_remainder(const Use& use) {
  constexpr int block = 16;
  const int size = use.direction().size();
  if (size <= block) return use.sound();
  return use.with_directions(
      where(positions_like(use.direction()) < size - size % block, use.direction(), 0));
}

Arrays log_softmax_in_one_block(const Use& use) {
  constexpr int block = 32;
  const int axis = normalise_axis(use.call.attrs.integer("axis", -1), use.direction().rank());
  if (use.direction().shape()[axis] <= block) return use.sound();
  return use.direction() -
         exp(use.call.result()) * sum(slice(use.direction(), axis, 0, block), {axis}, true);
}

Arrays scatter_add_only_with_base(const Use& use) {
  return use.direction() ? use.sound() : Arrays();
}

}  // namespace

std::vector<Fault> dispatch_faults() {
  return {
      in_reverse({"sinh-bf16", "sinh", "the bf16 vjp is that of exp", "bf16"},
                 sinh_like_exp_in_bf16),
      in_forward({"astype-f16", "astype", "a conversion to f16 drops the tangent", "f16"},
                 astype_cut_at_f16),
      in_forward(
          {"flip-rank-4", "flip", "the jvp has cases up to rank 3, and otherwise copies", "rank 4"},
          flip_up_to_rank_3),
      in_reverse({"atan-remainder", "atan", "the vjp runs in blocks of 16 and skips the rest",
                  "a size past a block boundary"},
                 atan_without_remainder),
      in_reverse({"log-softmax-block", "log_softmax", "the vjp sums only the first block of 32",
                  "a size past a block boundary"},
                 log_softmax_in_one_block),
      in_forward(
          {"scatter-add-constant", "scatter_add",
           "the jvp returns early if the first operand has no tangent", "a constant operand"},
          scatter_add_only_with_base),
      in_both({"var-correction", "var", "the rules divide by n, whatever the correction",
               "a correction"},
              ignoring("correction")),
      in_reverse({"attention-causal", "attention", "the vjp ignores is_causal", "a causal mask"},
                 ignoring("is_causal")),
      in_forward({"avg-pool-padding", "avg_pool1d", "the jvp always counts the padding",
                  "padding that does not count"},
                 ignoring("count_include_pad")),
      in_both({"cross-entropy-smoothing", "cross_entropy", "the rules ignore label_smoothing",
               "label smoothing"},
              ignoring("label_smoothing")),
  };
}

}  // namespace jacfuzz::faults
