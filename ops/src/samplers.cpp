// Reparameterised normal and uniform samples.
#include "samplers.h"

#include "families.h"

namespace jacfuzz {
namespace {

Random seeded(const Attrs& attrs) {
  Integers words{0};
  if (const auto* only = std::get_if<std::int64_t>(attrs.find("seed"))) {
    words = {*only};
  } else if (attrs.has("seed")) {
    words = attrs.integers("seed");
  }
  Random random(0);
  for (const std::int64_t word : words) {
    random = Random(random.bits() ^ static_cast<std::uint64_t>(word));
  }
  return Random(random.bits());
}

Array noise(const Call& call, DType dtype, double (*next)(Random&)) {
  Graph& graph = call[0].graph();
  const Shape shape = sample_shape(call);
  // The numbers are made when the graph runs, so a shape that is too large allocates nothing.
  const auto fill = [start = seeded(call.attrs), next](const auto& /*in*/, auto out) {
    Random random = start;
    for (auto& element : out) element = next(random);
  };
  using Fill = detail::TensorKernel<decltype(fill)>;
  return graph.add_node(graph.keep<Fill>(fill, plain), dtype, shape, {});
}

const Op normal_op{.name = "normal",
                   .args = {"mean", "stddev"},
                   .attrs = {"shape", "seed"},
                   .draw = [](Draw& draw) { return draw_sampler(draw, {{}, positive}); },
                   .prepare = align_as_floats,
                   .value = [](const Call& call) -> Arrays {
                     const auto next = [](Random& random) { return random.normal(); };
                     return call[0] + call[1] * noise(call, call[0].dtype(), next);
                   }};

// A weighted mean, since maxval - minval can overflow.
Arrays uniform(const Call& call) {
  const Array u = uniform_noise(call, DType::f64);
  return compute_elements<3>(call[0].dtype(), u.shape(),
                             {stretched(call[0], u.shape()), stretched(call[1], u.shape()), u},
                             [](const auto& low, const auto& high, const auto& share) {
                               return std::clamp(low * (1 - share) + high * share,
                                                 std::min(low, high), std::max(low, high));
                             });
}

SampleSlope uniform_slopes(const Call& call) {
  return [u = uniform_noise(call, DType::f64)](int k) { return k == 0 ? 1 - u : u; };
}

const Op uniform_op{.name = "uniform",
                    .args = {"minval", "maxval"},
                    .attrs = {"shape", "seed"},
                    .draw = [](Draw& draw) { return draw_sampler(draw, {{}, {}}); },
                    .prepare = align_as_floats,
                    .value = uniform,
                    .jvp =
                        [](const Call& call, const Arrays& tangents) {
                          return push_through_samples(tangents, uniform_slopes(call));
                        },
                    .vjp =
                        [](const Call& call, const Arrays& cotangents) {
                          return pull_through_samples(call, cotangents[0], uniform_slopes(call));
                        }};

}  // namespace

Shape sample_shape(const Call& call) {
  const Shape& own = aligned_shape(call.args);
  if (!call.attrs.has("shape")) return own;
  const Shape shape = call.attrs.shape("shape");
  if (!(broadcast_shapes(own, shape) == shape)) {
    throw BadInput("parameters of shape " + to_string(own) + " do not broadcast to " +
                   to_string(shape));
  }
  return shape;
}

Array uniform_noise(const Call& call, DType dtype) {
  return noise(call, dtype,
               [](Random& random) { return (random.below(1U << 24U) + 0.5) * 0x1p-24; });
}

Sample draw_sampler(Draw& draw, const std::vector<Domain>& domains) {
  const Shape shape = draw.shape();
  Sample sample{
      {}, {{"shape", to_integers(shape)}, {"seed", Integers{draw.below(100), draw.below(100)}}}};
  for (const Domain& domain : domains) {
    sample.args.push_back(draw.reals(draw.broadcastable(shape), domain));
  }
  return sample;
}

Arrays push_through_samples(const Arrays& tangents, const SampleSlope& slope) {
  Array sum;
  for (int k = 0; k < tangents.size(); ++k) {
    if (tangents[k]) sum = accumulate(sum, times(tangents[k], slope(k)));
  }
  return sum;
}

Arrays pull_through_samples(const Call& call, Array cotangent, const SampleSlope& slope) {
  Arrays shares = Arrays::nulls(call.args.size());
  for (int k = 0; k < shares.size(); ++k) {
    if (call.wants(k)) shares[k] = unbroadcast(times(cotangent, slope(k)), call[k].shape());
  }
  return shares;
}

void add_samplers(Catalogue& catalogue) { catalogue.add("random", {&normal_op, &uniform_op}); }

}  // namespace jacfuzz
