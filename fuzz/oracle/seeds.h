// Checks on seeds other than unit vectors, for a mode whose unit answers are right.
#pragma once

#include "oracle/claim.h"

namespace jacfuzz {

// Unit vectors hide a rule that is not linear in its seed. `jacobian` is the mode's claim about
// the whole block, or null if the Jacobian is too large to have one.
Judgement judge_linearity(const Subject& subject, Mode mode, const Matrix* jacobian);

// Holds a batch of seeds under the target's vmap against a loop over them.
Judgement judge_batched_seeds(const Subject& subject, Mode mode);

}  // namespace jacfuzz
