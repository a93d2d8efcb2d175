// The compact form of a case, which libFuzzer keeps and a corpus stores.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "case/case.h"

namespace jacfuzz {

// Leaves out the note.
std::string encode_case(const Case& c);

// Whether the bytes start as an encoded case of any version does.
bool is_encoded_case(std::string_view bytes);
// Takes any bytes. Throws BadInput unless they are a case that passes check_structure.
Case decode_case(std::string_view bytes);
// Quicker, as it skips check_structure: for bytes that encode_case made, or for a case that
// Generator::admits will see next. Safe on any bytes.
std::optional<Case> decode_case_unchecked(std::string_view bytes);

}  // namespace jacfuzz
