// Each file of ops adds its own to a catalogue.
#pragma once

#include "jacfuzz/op.h"

namespace jacfuzz {

void add_arithmetic(Catalogue& catalogue);
void add_linear_systems(Catalogue& catalogue);
void add_factorisations(Catalogue& catalogue);
void add_norms(Catalogue& catalogue);
void add_normalisation(Catalogue& catalogue);
void add_convolution(Catalogue& catalogue);
void add_attention(Catalogue& catalogue);
void add_cross_entropy(Catalogue& catalogue);
void add_reductions(Catalogue& catalogue);
void add_cumulative(Catalogue& catalogue);
void add_products(Catalogue& catalogue);
void add_matrix_parts(Catalogue& catalogue);
void add_reshaping(Catalogue& catalogue);
void add_joining(Catalogue& catalogue);
void add_rearranging(Catalogue& catalogue);
void add_indexing(Catalogue& catalogue);
void add_segments(Catalogue& catalogue);
void add_softmax(Catalogue& catalogue);
void add_powers(Catalogue& catalogue);
void add_exponential(Catalogue& catalogue);
void add_trigonometric(Catalogue& catalogue);
void add_piecewise(Catalogue& catalogue);
void add_logic(Catalogue& catalogue);
void add_activations(Catalogue& catalogue);
void add_special(Catalogue& catalogue);
void add_samplers(Catalogue& catalogue);
void add_truncated_normal(Catalogue& catalogue);
void add_control(Catalogue& catalogue);

}  // namespace jacfuzz
