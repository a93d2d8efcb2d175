#include "jacfuzz/catalogue.h"

#include "families.h"

namespace jacfuzz {

const Catalogue& builtin_catalogue() {
  static const Catalogue catalogue = [] {
    Catalogue all;
    add_arithmetic(all);
    add_linear_systems(all);
    add_factorisations(all);
    add_norms(all);
    add_normalisation(all);
    add_convolution(all);
    add_attention(all);
    add_cross_entropy(all);
    add_reductions(all);
    add_cumulative(all);
    add_products(all);
    add_matrix_parts(all);
    add_reshaping(all);
    add_joining(all);
    add_rearranging(all);
    add_indexing(all);
    add_segments(all);
    add_softmax(all);
    add_powers(all);
    add_exponential(all);
    add_trigonometric(all);
    add_piecewise(all);
    add_logic(all);
    add_activations(all);
    add_special(all);
    add_samplers(all);
    add_truncated_normal(all);
    add_control(all);
    return all;
  }();
  return catalogue;
}

}  // namespace jacfuzz
