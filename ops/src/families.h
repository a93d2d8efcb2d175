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

}  // namespace jacfuzz
