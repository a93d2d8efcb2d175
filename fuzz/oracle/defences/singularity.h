// Defences that doubt whether a derivative exists, or fits. See the table in defences.cpp.
#pragma once

#include "oracle/defences/hearing.h"

namespace jacfuzz {

bool another_entry_is_singular(Hearing& hearing);
bool mixed_directions_bend(Hearing& hearing);
bool gradients_do_not_converge(Hearing& hearing);
bool first_derivative_is_lacking(Hearing& hearing);
bool rounds_onto_an_edge(Hearing& hearing);
bool no_step_resolves_the_slope(Hearing& hearing);
bool may_overflow_unseen(Hearing& hearing);

}  // namespace jacfuzz
