// What the samplers share. Each is a function of its parameters and of noise that the attributes
// `shape` (by default that of the parameters) and `seed` (an integer or a list) fix.
#pragma once

#include "pointwise.h"

namespace jacfuzz {

// Throws BadInput unless the aligned parameters broadcast to it.
Shape sample_shape(const Call& call);
// Uniform in (0, 1), on a grid of 2^24 points, so that 1 - u is exact.
Array uniform_noise(const Call& call, DType dtype);

// Parameters in the given domains, and both attributes.
Sample draw_sampler(Draw& draw, const std::vector<Domain>& domains);

// The two rules of a sampler, from `slope(k)`, the derivative of the samples by parameter k.
using SampleSlope = std::function<Array(int k)>;
Arrays push_through_samples(const Arrays& tangents, const SampleSlope& slope);
Arrays pull_through_samples(const Call& call, Array cotangent, const SampleSlope& slope);

}  // namespace jacfuzz
