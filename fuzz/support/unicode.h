// Text files in the encodings that editors and shells save.
#pragma once

#include <string>
#include <string_view>

namespace jacfuzz {

// Takes UTF-8, UTF-16 or UTF-32 and drops a BOM. Without one, the text must start with an ASCII
// character. Throws BadInput if UTF-16 or UTF-32 is malformed; UTF-8 passes unchecked.
std::string to_utf8(std::string_view bytes);

}  // namespace jacfuzz
