// Says in words what an error in a user's function needs: a size, a dtype or a way of calling it.
#pragma once

#include "generate/generator.h"
#include "minimise/minimise.h"
#include "report/trigger.h"

namespace jacfuzz {

// Adds notes to the judgement, each of which an experiment has shown, and to the triggers what they
// say. Without a generator it varies neither sizes nor dtypes.
void add_circumstances(Target& target, const Generator* generator, Finding& finding,
                       Triggers& triggers);

}  // namespace jacfuzz
