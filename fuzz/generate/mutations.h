// Edits of a case that know nothing of its ops. Some can leave it malformed.
#pragma once

#include "case/case.h"
#include "jacfuzz/random.h"

namespace jacfuzz {

DType draw_float_dtype(Random& random);

// Plants a zero, a tie or another magnitude, or changes an index or a mask.
void mutate_values(Case& c, Random& random);
// Gives all float inputs another dtype.
void change_dtype(Case& c, Random& random);
// Gives one float input another dtype.
void mix_dtypes(Case& c, Random& random);
// Differentiates with respect to a random part of the float inputs.
void choose_wrt(Case& c, Random& random);
void vary_layouts(Case& c, Random& random);
// Maps an unmapped case over new axes of some inputs.
void add_vmap(Case& c, Random& random);
void add_unconnected_input(Case& c, Random& random);

}  // namespace jacfuzz
