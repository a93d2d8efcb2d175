// Reading and writing whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace jacfuzz {

// Throws BadInput, naming the file, if it cannot be read or has more than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// The regular files in and below a folder, sorted, without hidden files and folders. A subfolder
// that cannot be read is added to `problems`.
std::vector<std::filesystem::path> list_files(const std::filesystem::path& folder,
                                              std::vector<std::string>& problems);

// Creates the folder and its parents. Throws std::system_error, naming it.
void make_folder(const std::filesystem::path& folder);

// Readers see the old content or the new, whatever happens to this process. Creates missing
// folders. Throws std::system_error, naming the file, and then leaves the old content in place.
// A killed writer can leave a file whose name starts with a dot, so folder walks skip those.
void write_atomically(const std::filesystem::path& path, std::string_view content);

// Locks the folder itself, so there is no lock file to leave behind, and a killed holder lets go.
// Where the file system has no locks, writes are still atomic: a race costs at worst one update.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace jacfuzz
