#include "pointwise.h"

namespace jacfuzz {
namespace {

bool is_literal(Array x) {
  const Kernel* kernel = x.graph().nodes()[x.graph().value(x).node].kernel;
  return x.rank() == 0 && kernel != nullptr && kernel->kind == Kernel::Kind::literal;
}

void align_to(DType dtype, Arrays& args) {
  Shape shape = args[0].shape();
  for (const Array arg : args) {
    dtype = promote(dtype, arg.dtype());
    if (!(arg.shape() == shape)) shape = broadcast_shapes(shape, arg.shape());
  }
  for (Array& arg : args) arg = stretched(converted(arg, dtype), shape);
}

}  // namespace

Array stretched(Array x, const Shape& shape) { return is_literal(x) ? x : broadcast(x, shape); }

void align(Arrays& args) { align_to(DType::boolean, args); }

void align_as_floats(Arrays& args) {
  const bool has_float = std::ranges::any_of(args, [](Array x) { return is_float(x.dtype()); });
  align_to(has_float ? DType::boolean : DType::f64, args);
}

const Shape& aligned_shape(const Arrays& args) {
  return std::ranges::max(args, {}, &Array::rank).shape();
}

Sample draw_elementwise(Draw& draw, const std::vector<Domain>& domains) {
  const Shape shape = draw.shape();
  const int whole = draw.below(domains.size());
  Sample sample;
  for (const Domain& domain : domains) {
    const bool is_whole = std::ssize(sample.args) == whole && (whole == 0 || draw.chance(0.7));
    sample.args.push_back(draw.reals(is_whole ? shape : draw.broadcastable(shape), domain));
  }
  return sample;
}

Op drawn_by(std::function<Sample(Draw&)> draw, Op op, std::vector<std::string> attrs) {
  op.draw = std::move(draw);
  op.attrs = std::move(attrs);
  return op;
}

Op make_pointwise(Pointwise spec, int arity, std::function<Arrays(const Call&)> value,
                  const Partial& partial) {
  spec.domains.resize(arity);
  std::vector<std::string> args{"x"};
  if (arity > 1) args.clear();
  for (int k = 0; arity > 1 && k < arity; ++k) args.push_back("x" + std::to_string(k + 1));
  return {.name = std::move(spec.name),
          .args = std::move(args),
          .draw = [domains = spec.domains](Draw& draw) { return draw_elementwise(draw, domains); },
          .extended = spec.extended,
          .prepare = spec.takes_integers ? align : align_as_floats,
          .value = std::move(value),
          .jvp = [partial](const Call& call, const Arrays& tangents) -> Arrays {
            Array sum;
            for (int k = 0; k < tangents.size(); ++k) {
              if (tangents[k]) sum = accumulate(sum, partial(call, k, tangents[k]));
            }
            return sum;
          },
          .vjp =
              [partial](const Call& call, const Arrays& cotangents) {
                Arrays shares;
                for (int k = 0; k < call.args.size(); ++k) {
                  shares.push_back(call.wants(k) ? partial(call, k, cotangents[0]) : Array());
                }
                return shares;
              },
          .where = spec.where};
}

}  // namespace jacfuzz
