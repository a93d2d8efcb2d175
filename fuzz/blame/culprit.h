// Finds the op to blame for what a case shows as a whole.
#pragma once

#include "blame/diagnose.h"

namespace jacfuzz {

// `whole` is the finding of `diagnose_whole`. It may turn out to be nobody's fault.
Judgement find_culprit(Target& target, const Case& c, Judgement whole,
                       const DiagnoseOptions& options);

}  // namespace jacfuzz
