// A case's inputs as C++ to paste.
#pragma once

#include <string>

#include "case/case.h"
#include "jacfuzz/black_box.h"

namespace jacfuzz {

// A declaration for each input, then the call that checks them.
std::string input_code(const BlackBox& f, const Case& c);

}  // namespace jacfuzz
