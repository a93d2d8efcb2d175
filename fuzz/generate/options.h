// The values of a signature's options: drawn, and held against it.
#pragma once

#include "generate/extents.h"

namespace jacfuzz {

Attr draw_option(const Signature& signature, const Signature::Parameter& option,
                 const Extents& extents, Draw& d);
// Whether it can be a fraction, as an exponent or a bound can. Such an option changes no shape.
bool is_real_valued(const Signature::Parameter& option);
bool option_fits(const Signature& signature, const Signature::Parameter& option,
                 const Extents& extents, const Attr& value);

}  // namespace jacfuzz
