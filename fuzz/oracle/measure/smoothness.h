// Whether a function is smooth in all directions, which its partial derivatives do not show.
#pragma once

#include "oracle/measure/comparison.h"

namespace jacfuzz {

// One random direction in these inputs twice: with `lead` far ahead of any input that it ties with,
// and far behind.
Matrix ahead_and_behind(const Subject& subject, int lead, Range inputs);

Smoothness smoothness_around(const Reference& reference);
// Notes in `measured` what can reach this entry: a kink, an edge, or a slope that is too steep.
void measure_smoothness(const Comparison& comparison, Entry entry, Measured& measured);
// At a kink: the function is continuous all around, and neither its slopes nor the mode's answers
// grow without bound towards the point.
bool has_bounded_slopes(const Comparison& comparison, Entry entry);

}  // namespace jacfuzz
