#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <system_error>

#include "jacfuzz/tensor.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

// Closes the file. Returns 0 or an errno.
int write_and_close(int file, std::string_view content) {
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t written = ::write(file, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (::close(file) != 0 && error == 0 && errno != EINTR) error = errno;
  return error;
}

// The clock tells apart containers that share a folder and a process id.
fs::path temporary_beside(const fs::path& path) {
  static std::atomic<unsigned> count = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return path.parent_path() / (".jacfuzz-" + std::to_string(::getpid()) + "-" +
                               std::to_string(now) + "-" + std::to_string(count++) + ".tmp");
}

int replace(const fs::path& path, std::string_view content) {
  const fs::path temporary = temporary_beside(path);
  const int file = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  int error = write_and_close(file, content);
  if (error == 0 && ::rename(temporary.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) ::unlink(temporary.c_str());
  return error;
}

int write_in_place(const fs::path& path, std::string_view content) {
  const int file = ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  return file < 0 ? errno : write_and_close(file, content);
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const auto fail = [&](const std::string& cause) {
    return BadInput(path.string() + ": " + cause);
  };
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) throw fail(std::generic_category().message(errno));

  struct stat status{};
  bool too_large =
      ::fstat(file, &status) == 0 && static_cast<std::size_t>(status.st_size) > max_bytes;
  std::string content;
  if (!too_large) content.reserve(status.st_size);
  std::array<char, 16384> buffer;
  int error = 0;
  while (!too_large && error == 0) {
    const ssize_t count = ::read(file, buffer.data(), buffer.size());
    if (count == 0) break;
    if (count > 0) {
      content.append(buffer.data(), count);
      too_large = content.size() > max_bytes;
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  ::close(file);
  if (error != 0) throw fail(std::generic_category().message(error));
  if (too_large) {
    throw fail("the file size is over the limit of " + std::to_string(max_bytes) + " bytes");
  }
  return content;
}

std::vector<fs::path> list_files(const fs::path& folder, std::vector<std::string>& problems) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) continue;
    std::error_code gone;
    // A link to a folder could form a loop. A broken link is listed, so that its reader names it.
    if (entry->is_directory(gone) && !entry->is_symlink(gone)) {
      const std::vector<fs::path> inner = list_files(entry->path(), problems);
      files.insert(files.end(), inner.begin(), inner.end());
    } else if (entry->is_regular_file(gone) || !entry->exists(gone)) {
      files.push_back(entry->path());
    }
  }
  if (error) problems.push_back(folder.string() + ": " + error.message());
  std::ranges::sort(files);
  return files;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot create the folder " + folder.string());
}

void write_atomically(const fs::path& path, std::string_view content) {
  make_folder(path.parent_path());
  std::error_code absent;
  // A rename would replace a device, a pipe or a link itself.
  const int error = fs::is_other(path, absent) ? write_in_place(path, content)
                    : fs::is_symlink(path, absent) && fs::exists(path, absent)
                        ? replace(fs::canonical(path), content)
                        : replace(path, content);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
  }
}

FolderLock::FolderLock(const fs::path& folder)
    : descriptor_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) continue;
}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

}  // namespace jacfuzz
