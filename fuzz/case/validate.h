// What makes a case well-formed, whichever format it came from.
#pragma once

#include <string>

#include "case/case.h"
#include "jacfuzz/op.h"

namespace jacfuzz {

// Names, sizes, values and limits. Throws BadInput, starting with the field's place.
void check_structure(const Case& c);

// Ops, attributes and numbers of arguments; no op's code runs. Returns whether the catalogue has
// every op. `call` and dotted names are some other target's, and are not checked.
bool check_ops(const Case& c, const Catalogue& catalogue);

// Whether an integer or bool dtype stores exactly this number.
bool holds_exactly(DType dtype, double x);
// Such as "0, 1, true or false".
std::string element_kind(DType dtype);
// The limit that the shape exceeds; empty if none.
std::string shape_problem(const Shape& shape);

}  // namespace jacfuzz
