// What can still acquit a mode whose answer differs from the reference.
#pragma once

#include "oracle/grading.h"

namespace jacfuzz {

// The rows with an entry that casts doubt on the charge, since it is not smooth.
std::vector<int> singular_rows(const Comparison& comparison, const Charge& charge);

// Whether the point is not smooth, although each input alone shows a slope.
bool mixed_directions_bend(const Comparison& comparison, const Charge& charge);

// Whether the two slopes along a mixed direction differ, which a central difference does not show.
bool has_a_corner(const Subject& subject);

// A kink or a pole that a large offset hides from a black box's values still shows in the
// gradients around it, which do not converge as they come closer.
bool gradients_do_not_converge(const Comparison& comparison, const Charge& charge);

// For a black box: whether the error moves as rounding errors do.
bool comes_from_rounding(const Comparison& comparison, const Charge& charge);

// For a black box. An intermediate that absorbs fine steps hides its share of the slope from them.
// Whether coarser steps give the mode's answer, and the values differ only as rounding makes them.
bool coarse_steps_side_with_the_mode(const Comparison& comparison, const Charge& charge);

// For a black box: whether the mode's answer moves, without a jump, by as much as it is off within
// the finest step that could show that error above rounding.
bool bends_below_the_noise(const Comparison& comparison, const Charge& charge);

// Whether the relative error is no more than exp(a - b) has, for terms as large as the case shows.
bool large_terms_could_explain(const Comparison& comparison, const Charge& charge);

// Whether the inputs are so large or small that a few products could leave the dtype's range.
bool is_extreme(const Subject& subject, DType dtype);

// Whether a few units in the last place of the case's own dtypes make a value non-finite.
bool rounds_onto_an_edge(const Subject& subject);

// Where a symmetric matrix is read through one triangle, keeps only its symmetric directions.
void join_symmetric_entries(Comparison& comparison);

}  // namespace jacfuzz
