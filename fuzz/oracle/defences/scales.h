// Defences that look for the mode's slope at a scale which the reference did not use. See the table
// in defences.cpp.
#pragma once

#include "oracle/defences/hearing.h"

namespace jacfuzz {

bool long_steps_side_with_the_mode(Hearing& hearing);
bool values_may_be_a_sawtooth(Hearing& hearing);
bool steps_are_absorbed(Hearing& hearing);
bool rule_follows_a_narrow_feature(Hearing& hearing);
bool stairs_may_be_meant(Hearing& hearing);

}  // namespace jacfuzz
