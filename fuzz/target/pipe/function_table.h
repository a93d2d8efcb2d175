// A table of a framework's functions, as docs/signatures.md describes it.
#pragma once

#include "case/json_text.h"

namespace jacfuzz {

// For each line, what an adapter needs to write its call: `name`, `signature`, `call` (or "") and
// `parameters`, each with `name`, `optional`, `is_tensor` and `projection` (or ""). An import has
// only `import`. Both have their `place`, which a BadInput names too.
Json read_function_table(std::string_view text, const std::string& file);
Json read_function_table(const std::filesystem::path& file);
// The names on each of a table's lines that start with `same`.
std::vector<std::vector<std::string>> read_aliases(std::string_view text);

}  // namespace jacfuzz
