// Hands a derivative to MPFR where cancellation leaves doubles too few of its digits. A NaN in an
// extended array makes the engine repeat the run there. Values are untouched, and x is extended.
#pragma once

#include "jacfuzz/array.h"

namespace jacfuzz {

// Where `part` is nearly all of `whole`, derivatives hold the difference of the two.
Array is_nearly_all(Array part, Array whole);

// x, with its derivatives of every order in MPFR if `condition` holds anywhere.
Array precise_where(Array condition, Array x);

// x, with its derivatives in MPFR if one has an entry far below the largest of its last `rank`
// axes. For methods whose error is relative to that largest entry. Tangents arrive at the results
// and cotangents at the argument, so watch both.
Array watched(Array x, int rank = 2);

}  // namespace jacfuzz
