// Measures all that could explain a claim which differs from its estimate.
#pragma once

#include "oracle/measure/comparison.h"

namespace jacfuzz {

// Takes the cheap measurements first, and stops at one that excuses the mismatch.
Measured measure_mismatch(const Comparison& comparison, Entry entry);

// Whether the function is smooth along a few random directions, in all its outputs.
Smoothness smoothness_around(const Reference& reference);

}  // namespace jacfuzz
