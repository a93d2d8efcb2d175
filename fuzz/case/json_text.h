// JSON as people save it, and as they like to read it.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace jacfuzz {

using Json = nlohmann::ordered_json;

// Takes UTF-8, UTF-16 and UTF-32 with or without a BOM, and Python's bare NaN and Infinity, which
// become "nan" and "inf". Throws BadInput, naming the place, for bad syntax, a repeated key, or
// more than limits.h allows.
Json parse_json(std::string_view bytes);

// As parse_json, with the file's name at the start of any error.
Json read_json_file(const std::filesystem::path& path);

// Indented, with a list of scalars or a short object on one line, and a final newline. Bytes that
// are not UTF-8 are replaced.
std::string format_json(const Json& json);

// A message between processes. The line that is written ends with its newline.
Json parse_line(std::string_view line);
std::string json_line(const Json& json);

// Takes UTF-8, UTF-16 or UTF-32, and drops a BOM. Throws BadInput if UTF-16 or UTF-32 is malformed.
std::string to_utf8(std::string_view bytes);

}  // namespace jacfuzz
