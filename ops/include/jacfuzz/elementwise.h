// The elementwise ops as functions, for use in other ops and their rules.
#pragma once

#include "jacfuzz/linear.h"

namespace jacfuzz {

// All of these promote and broadcast. A plain number takes the dtype of the other operand.
Array operator-(Array x);
#define JACFUZZ_DECLARE_OPERATOR(symbol)                                             \
  Array operator symbol(Array a, Array b);                                           \
  inline Array operator symbol(Array a, double b) { return a symbol literal(a, b); } \
  inline Array operator symbol(double a, Array b) { return literal(b, a) symbol b; }
JACFUZZ_DECLARE_OPERATOR(+)
JACFUZZ_DECLARE_OPERATOR(-)
JACFUZZ_DECLARE_OPERATOR(*)
JACFUZZ_DECLARE_OPERATOR(/)
JACFUZZ_DECLARE_OPERATOR(<)
JACFUZZ_DECLARE_OPERATOR(>)
JACFUZZ_DECLARE_OPERATOR(<=)
JACFUZZ_DECLARE_OPERATOR(>=)
#undef JACFUZZ_DECLARE_OPERATOR

Array equal(Array a, Array b);
inline Array equal(Array a, double b) { return equal(a, literal(a, b)); }
Array logical_not(Array x);
Array operator&(Array a, Array b);
Array operator|(Array a, Array b);

// Selects, so that a NaN on the other side is dropped, not multiplied by 0.
Array where(Array condition, Array a, Array b);
inline Array where(Array condition, Array a, double b) {
  return where(condition, a, literal(a, b));
}
inline Array where(Array condition, double a, Array b) {
  return where(condition, literal(b, a), b);
}

// v * slope and v / divisor for a tangent or cotangent v, where an exact zero stays zero. One
// infinite or undefined slope then cannot spread NaN to the entries that do not depend on it.
Array times(Array v, Array slope);
Array over(Array v, Array divisor);

Array abs(Array x);
Array sign(Array x);
Array square(Array x);
Array one_minus_square(Array x);
Array sqrt(Array x);
Array exp(Array x);
Array log(Array x);
Array log1p(Array x);
Array sin(Array x);
Array cos(Array x);
Array erfc(Array x);
Array sigmoid(Array x);
Array tanh(Array x);
Array hypot(Array a, Array b);
// a / hypot(a, b), and 0 at the origin.
Array direction(Array a, Array b);
Array maximum(Array a, Array b);
Array minimum(Array a, Array b);
Array pow(Array x, Array p);

}  // namespace jacfuzz
