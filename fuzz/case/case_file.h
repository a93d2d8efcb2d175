// Files that hold a case.
#pragma once

#include <filesystem>

#include "case/case.h"

namespace jacfuzz {

// Takes a case or a report in JSON, or a libFuzzer input. Throws BadInput, naming the file.
Case read_case_file(const std::filesystem::path& path);

bool has_json_extension(const std::filesystem::path& path);
// Whether the file starts as a libFuzzer input of ours does.
bool is_input_file(const std::filesystem::path& path);

}  // namespace jacfuzz
