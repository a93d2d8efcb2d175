// Defences that put an error down to rounding in the rule. See the table in defences.cpp.
#pragma once

#include "oracle/defences/hearing.h"

namespace jacfuzz {

bool overflows_in_a_sound_rule(Hearing& hearing);
bool error_scatters(Hearing& hearing);
bool rounds_across_a_kink(Hearing& hearing);
bool rule_is_noisy(Hearing& hearing);
bool rule_rounds_inside(Hearing& hearing);
bool value_depends_on_dtype(Hearing& hearing);
bool zero_comes_from_the_range(Hearing& hearing);
bool needs_large_terms(Hearing& hearing);

}  // namespace jacfuzz
