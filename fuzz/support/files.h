// Reading and writing whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace jacfuzz {

// Throws BadInput, naming the file, if it cannot be read or has more than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Creates the folder and its parents. Throws std::system_error, naming it.
void make_folder(const std::filesystem::path& folder);

// Readers see the old content or the new, whatever happens to this process. Creates missing
// folders. Throws std::system_error, naming the file, and then leaves the old content in place.
// A killed writer can leave a file whose name starts with a dot, so folder walks skip those.
void write_atomically(const std::filesystem::path& path, std::string_view content);

}  // namespace jacfuzz
