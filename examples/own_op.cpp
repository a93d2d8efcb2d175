// An engine op of your own, with the whole command line: own_op fuzz --ops cube
#include <jacfuzz/extend.h>

using namespace jacfuzz;

int main(int argc, char** argv) {
  const Op cube{
      .name = "cube",
      .args = {"x"},
      .draw = [](Draw& draw) { return Sample{{draw.reals(draw.shape())}, {}}; },
      // The kernel runs on doubles, and on high-precision numbers for the reference.
      .value =
          [](const Call& call) {
            return compute_elements<1>(call[0].dtype(), call[0].shape(), call.args,
                                       [](const auto& x) { return x * x * x; });
          },
      // The rules are written in ops, which gives higher orders and vmap.
      .jvp = [](const Call& call, const Arrays& dx) { return times(dx[0], 3 * square(call[0])); },
      .vjp = [](const Call& call, const Arrays& dy) { return times(dy[0], 3 * square(call[0])); }};
  return run_with_ops(argc, argv, {&cube});
}
