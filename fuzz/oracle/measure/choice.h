// Chooses the reference, and changes it if the function turns out to round inside.
#pragma once

#include "oracle/measure/directional.h"

namespace jacfuzz {

// When to spend calls on finding out whether a function rounds inside.
enum class RoundingSearch : std::uint8_t {
  never,         // Other cases have shown that it does not.
  on_suspicion,  // A screening then passes a rule that leaves out a branch that rounds.
  always,
};

std::unique_ptr<Reference> suitable_reference(const Subject& subject);
// Calls `judge` again with another reference if its result casts doubt on the first.
Judgement judge_by_a_suitable_reference(const Subject& subject, RoundingSearch search,
                                        const std::function<Judgement(const Reference&)>& judge);
// With `widens_rules`, the rules also run in f64 where they pass in their own dtype.
Directional screen_directions(const Subject& subject, RoundingSearch search, bool widens_rules);

// False if the case has an op that the target declares beyond finite differences.
bool differences_can_judge(const Target& target, const Case& c);

}  // namespace jacfuzz
