// What makes two findings the same fault.
#pragma once

#include <string>
#include <string_view>

#include "oracle/decide/verdict.h"
#include "report/trigger.h"

namespace jacfuzz {

// The function that the caller binds to the op `call`.
struct UserFunction {
  std::string name;
  std::string identity;  // Tells apart functions whose name does not, such as lambdas.
  // Tells apart those that still look alike, such as two modules of one class. Stored baselines may
  // have been hashed without it.
  std::string origin;
};

// Twelve digits for the target's name, the blamed op or the function, and the verdict, and for an
// error also for the modes and the order. Takes well under a microsecond, so a campaign can ask at
// each hit.
std::string symptom(std::string_view target, const Judgement& judgement,
                    const UserFunction& function = {});

// Such as "v2-3f2a9c0d5e6b01": the scheme, the symptom, and two digits for the kinds of an error's
// triggers. One of the scheme v1 has no such digits.
std::string fingerprint(std::string_view target, const Judgement& judgement, Triggers triggers,
                        const UserFunction& function = {});

// The symptom within a fingerprint of either scheme. Any other text stands for itself.
std::string_view symptom_in(std::string_view fingerprint);

// Whether a finding may be the fault that is known: it has the same symptom, and a trigger of the
// same kind. A fault that needs no trigger, or whose triggers were not recorded, covers them all.
bool covers(std::string_view known, std::string_view found);

}  // namespace jacfuzz
