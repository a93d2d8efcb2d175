// Faults in which a rule mishandles a shape, so that a mode raises where the function runs.
#include "faults/planting.h"

namespace jacfuzz::faults {
namespace {

Arrays conv_with_leftover_squeeze(const Use& use) {
  Arrays shares = use.sound();
  const Shape& x = use.call[0].shape();
  if (x.rank() == 3 && x[0] == 1) shares[0] = reshaped(shares[0], x.without(0));
  return shares;
}

Arrays solve_for_matrices_only(const Use& use) {
  Arrays shares = use.sound();
  if (use.call[1].rank() == 1 && use.call.wants(0)) {
    shares[0] = -matmul(shares[1], matrix_transpose(use.call.result()));
  }
  return shares;
}

Arrays stack_of_given_tangents(const Use& use) {
  Arrays given;
  for (const Array tangent : use.directions) {
    if (tangent) given.push_back(tangent);
  }
  return builtin("stack", given, use.call.attrs);
}

}  // namespace

std::vector<Fault> exception_faults() {
  return {
      in_reverse({"conv1d-squeeze", "conv1d", "the vjp squeezes the batch axis away",
                  "a batch of one", Verdict::exception},
                 conv_with_leftover_squeeze),
      in_reverse({"solve-vector", "solve", "the vjp treats a vector as a matrix",
                  "a right-hand side of rank 1", Verdict::exception},
                 solve_for_matrices_only),
      in_forward({"stack-constant", "stack", "the jvp leaves out operands without a tangent",
                  "a constant operand", Verdict::exception},
                 stack_of_given_tangents),
  };
}

}  // namespace jacfuzz::faults
