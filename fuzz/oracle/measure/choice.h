// Chooses the reference, and changes it if the function turns out to round inside.
#pragma once

#include "oracle/measure/directional.h"

namespace jacfuzz {

std::unique_ptr<Reference> suitable_reference(const Subject& subject);
// Calls `judge` again with another reference if its result casts doubt on the first.
Judgement judge_by_a_suitable_reference(const Subject& subject,
                                        const std::function<Judgement(const Reference&)>& judge);
// Unless it `seeks_rounding`, it looks for rounding inside only if the slopes suggest it.
Directional screen_directions(const Subject& subject, bool seeks_rounding, bool widens_rules);

// False if the case has an op that the target declares beyond finite differences.
bool differences_can_judge(const Target& target, const Case& c);

}  // namespace jacfuzz
