// Custom gradients and host callbacks.
#include "jacfuzz/kernel.h"
#include "jacfuzz/transforms.h"
#include "tape.h"

namespace jacfuzz {

Arrays custom_gradient(ArrayFunction f, DerivativeRule jvp, DerivativeRule vjp,
                       const Arrays& args) {
  require(!args.empty(), "a custom gradient needs an argument");
  require(jvp && vjp, "a custom gradient needs both a jvp and a vjp");
  const Op* op = args[0].graph().keep<Op>(
      Op{.name = "a custom gradient",
         .value = [f = std::move(f)](const Call& call) { return f(call.args); },
         .jvp = std::move(jvp),
         .vjp = std::move(vjp)});
  return record_call(*op, args);
}

Array host_callback(HostFunction function, DType dtype, const Shape& shape, const Arrays& args) {
  const auto kernel = [function = std::move(function), count = args.size()]<class T>(
                          const Operands<T>& in, std::span<T> out) {
    std::vector<std::vector<double>> copies(count);
    for (int k = 0; k < count; ++k) {
      for (const T& element : in[k]) copies[k].push_back(static_cast<double>(element));
    }
    const std::vector<std::span<const double>> operands(copies.begin(), copies.end());
    std::vector<double> result(out.size());
    function(operands, result);
    std::copy(result.begin(), result.end(), out.begin());
  };
  const auto value = [=](const Arrays& operands) -> Arrays {
    return compute(dtype, shape, operands, kernel, Kernel::Kind::opaque);
  };
  return custom_gradient(value, no_derivative, no_derivative, args)[0];
}

}  // namespace jacfuzz
