// A table of a framework's functions, as docs/signatures.md describes it.
#pragma once

#include "case/json_text.h"

namespace jacfuzz {

// For each line, what an adapter needs to write its call: `name`, `signature`, `call` (or "") and
// `parameters`, each with `name`, `optional`, `is_tensor` and `projection` (or ""). Throws BadInput
// with the file and the line.
Json read_function_table(std::string_view text, const std::string& file);

}  // namespace jacfuzz
