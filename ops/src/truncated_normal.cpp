// A normal sample between two bounds, by inverse CDF. In standard units, with bounds a and b and
// noise u, it is the z with Phi(z) = (1 - u) Phi(a) + u Phi(b). Bounds may be infinite. The sample
// is NaN if they cross, or unless stddev is positive.
#include "families.h"
#include "mpfr_fallback.h"
#include "normal_integrals.h"
#include "samplers.h"

namespace jacfuzz {
namespace {

// A sample in standard units. Far out or between close bounds, z - a and b - z would cancel.
template <class T>
struct Place {
  T z;
  T from_low;
  T to_high;
  T sample;
};

template <class T>
Place<T> locate(const T& mean, const T& stddev, const T& low, const T& high, const T& u) {
  if (!(stddev > 0 && low <= high && math::isfinite(mean))) return {NAN, NAN, NAN, NAN};
  if (high < mean) {
    const Place<T> mirrored = locate<T>(-mean, stddev, -high, -low, 1 - u);
    return {-mirrored.z, mirrored.to_high, mirrored.from_low, -mirrored.sample};
  }
  const T a = (low - mean) / stddev;
  if (a >= 0) {
    const T width = (high - low) / stddev;
    const T rise = math::length_of_mass(a, u * math::density_moment(a, width, 0));
    return {a + rise, rise, width - rise, std::min(low + stddev * rise, high)};
  }
  const T b = (high - mean) / stddev;
  const T zero = 0;
  const T mass = u * math::density_moment(zero, b, 0) - (1 - u) * math::density_moment(zero, -a, 0);
  const T z = math::copysign(math::length_of_mass(zero, math::abs(mass)), mass);
  return {z, z - a, b - z, std::clamp(mean + stddev * z, low, high)};
}

Array ratio(Array c, Array s, std::int64_t k);
Array moment(Array c, Array length, std::int64_t k);

const Op ratio_op = pointwise_by_attrs<2>(
    {.name = "density_ratio"},
    [](const Attrs& attrs) {
      return [k = attrs.integer("k")](const auto& c, const auto& s) {
        return math::density_ratio(c, s, k);
      };
    },
    [](const Call& call, int argument, Array v) {
      const int k = call.attrs.integer("k");
      Array slope = -ratio(call[0], call[1], k + 1);
      if (argument == 1) slope = slope - times(call[0], call.result());
      if (argument == 1 && k > 0) slope = slope + k * ratio(call[0], call[1], k - 1);
      return times(v, slope);
    });

const Op moment_op = pointwise_by_attrs<2>(
    {.name = "density_moment"},
    [](const Attrs& attrs) {
      return [k = attrs.integer("k")](const auto& c, const auto& length) {
        return math::density_moment(c, length, k);
      };
    },
    [](const Call& call, int argument, Array v) {
      const int k = call.attrs.integer("k");
      return times(v,
                   argument == 0 ? -moment(call[0], call[1], k + 1) : ratio(call[0], call[1], k));
    });

Array ratio(Array c, Array s, std::int64_t k) { return apply(ratio_op, {c, s}, {{"k", k}})[0]; }
Array moment(Array c, Array length, std::int64_t k) {
  return apply(moment_op, {c, length}, {{"k", k}})[0];
}

enum Parameter : std::uint8_t { mean, stddev, minval, maxval, parameter_count };

// The derivatives of a sample by each parameter, from z, from_low and to_high. Those by mean and
// stddev are 1 - low - high and z - a low - b high, which cancel; as integrals they do not.
Arrays sample_slopes(const Arrays& place, Array u) {
  const Array z = place[0];
  const Array minus_z = -z;
  const Array rest = 1 - u;
  const Array by_mean = rest * moment(minus_z, place[1], 1) + u * moment(z, place[2], 1);
  const Array skew = u * moment(z, place[2], 2) - rest * moment(minus_z, place[1], 2);
  return {by_mean, 2 * z * by_mean + skew, rest * ratio(minus_z, place[1], 0),
          u * ratio(z, place[2], 0)};
}

// Row i holds stddev times the derivatives of result i of `place_op`.
std::array<Arrays, 3> place_slopes(const Call& call) {
  const Array z = call.results[0];
  const Array from_low = call.results[1];
  const Array to_high = call.results[2];
  const Arrays by = sample_slopes(call.results, call[parameter_count]);
  const Array pull = times(z - from_low, by[minval]) + times(z + to_high, by[maxval]);
  return {Arrays{-(by[minval] + by[maxval]), -pull, by[minval], by[maxval]},
          Arrays{by[mean], by[stddev] - from_low, -(by[mean] + by[maxval]), by[maxval]},
          Arrays{-by[mean], -(by[stddev] + to_high), -by[minval], by[mean] + by[minval]}};
}

Arrays place_value(const Call& call) {
  const Shape& shape = call[0].shape();
  const int size = shape.size();
  const Array all = compute(
      call[0].dtype(), {3, size}, call.args,
      []<class T>(const Operands<T>& in, std::span<T> out) {
        const std::size_t count = in[0].size();
        for (std::size_t i = 0; i < count; ++i) {
          const Place<T> place = locate(in[0][i], in[1][i], in[2][i], in[3][i], in[4][i]);
          out[i] = place.z;
          out[count + i] = place.from_low;
          out[2 * count + i] = place.to_high;
        }
      },
      Kernel::Kind::saturating);
  Arrays rows;
  for (int row = 0; row < 3; ++row) {
    rows.push_back(
        rearrange(all, shape, strided_indices(all.graph(), shape, strides_of(shape), row * size)));
  }
  return rows;
}

Arrays place_jvp(const Call& call, const Arrays& tangents) {
  Arrays moves;
  for (const Arrays& row : place_slopes(call)) {
    Array sum;
    for (int k = 0; k < parameter_count; ++k) {
      if (tangents[k]) sum = accumulate(sum, times(tangents[k], row[k]));
    }
    moves.push_back(sum ? over(sum, call[stddev]) : sum);
  }
  return moves;
}

Arrays place_vjp(const Call& call, const Arrays& cotangents) {
  const std::array<Arrays, 3> slopes = place_slopes(call);
  Arrays shares = Arrays::nulls(parameter_count);
  for (int row = 0; row < cotangents.size(); ++row) {
    if (!cotangents[row]) continue;
    const Array scaled = over(cotangents[row], call[stddev]);
    for (int k = 0; k < parameter_count; ++k) {
      if (call.wants(k)) shares[k] = accumulate(shares[k], times(scaled, slopes[row][k]));
    }
  }
  return shares;
}

// From the parameters and the noise, all of one shape, to z, from_low and to_high.
const Op place_op{
    .name = "truncated_normal_place", .value = place_value, .jvp = place_jvp, .vjp = place_vjp};

Arrays parameters_and_noise(const Call& call) {
  const Array u = uniform_noise(call, DType::extended);
  Arrays operands;
  for (const Array parameter : call.args) operands.push_back(broadcast(parameter, u.shape()));
  operands.push_back(u);
  return operands;
}

SampleSlope slopes_of(const Call& call) {
  const Arrays operands = parameters_and_noise(call);
  Arrays place = apply(place_op, operands);
  // Far out, the slopes' own derivatives cancel to one part in z^2. The slopes stay in doubles.
  const Array z_squared = square(place[0]);
  const Array is_far = is_nearly_all(z_squared, z_squared + 1);
  for (Array& coordinate : place) coordinate = precise_where(is_far, coordinate);
  return [by = sample_slopes(place, operands[parameter_count])](int k) { return by[k]; };
}

Sample draw_truncated_normal(Draw& draw) {
  // The bounds lie on either side of a point, so that they keep their order when they broadcast.
  const double split = draw.chance(0.5) ? 0 : draw.real();
  const Domain spread{.low = draw.flavour == Flavour::ordinary ? 0.25 : 0};
  Sample sample = draw_sampler(draw, {{}, spread, {.high = split}, {.low = split}});
  if (draw.chance(0.02)) std::ranges::fill(sample.args[minval].data, -HUGE_VAL);
  if (draw.chance(0.02)) std::ranges::fill(sample.args[maxval].data, HUGE_VAL);
  return sample;
}

const Op truncated_normal_op{
    .name = "truncated_normal",
    .args = {"mean", "stddev", "minval", "maxval"},
    .attrs = {"shape", "seed"},
    .draw = draw_truncated_normal,
    .extended = true,
    .prepare = align_as_floats,
    .value = [](const Call& call) -> Arrays {
      const Arrays operands = parameters_and_noise(call);
      return compute_elements<parameter_count + 1>(
          call[0].dtype(), operands[0].shape(), operands,
          [](const auto&... operand) { return locate(operand...).sample; },
          Kernel::Kind::saturating);
    },
    .jvp = [](const Call& call,
              const Arrays& tangents) { return push_through_samples(tangents, slopes_of(call)); },
    .vjp =
        [](const Call& call, const Arrays& cotangents) {
          return pull_through_samples(call, cotangents[0], slopes_of(call));
        }};

}  // namespace

void add_truncated_normal(Catalogue& catalogue) { catalogue.add("random", truncated_normal_op); }

}  // namespace jacfuzz
