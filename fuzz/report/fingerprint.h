// What makes two findings the same fault.
#pragma once

#include <string>
#include <string_view>

#include "oracle/verdict.h"

namespace jacfuzz {

// Such as "v1-3f2a9c0d5e6b": the scheme, then a hash of the target's name, the blamed op and
// the verdict, and for an error also of the modes and the order. `function` names the function that
// the caller binds to the op `call`. Takes well under a microsecond, so a campaign can ask at each
// hit.
std::string fingerprint(std::string_view target, const Judgement& judgement,
                        std::string_view function = {});

}  // namespace jacfuzz
