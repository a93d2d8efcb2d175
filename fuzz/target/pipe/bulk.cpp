#include "target/pipe/bulk.h"

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>

#include "case/case.h"

namespace jacfuzz {

std::string share_numbers(std::span<const double> numbers) {
  // A request has its points and a direction for each order.
  thread_local std::deque<int> files;
  if (files.size() > max_order) {
    ::close(files.front());
    files.pop_front();
  }
  const int file = files.emplace_back(::memfd_create("jacfuzz", MFD_CLOEXEC));
  const std::string path = "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(file);
  std::ofstream stream(path, std::ios::binary);
  stream.write(reinterpret_cast<const char*>(numbers.data()),
               static_cast<std::streamsize>(numbers.size_bytes()));
  if (!stream.flush()) throw BadInput("cannot pass numbers to the adapter through " + path);
  return path;
}

std::vector<double> read_shared_numbers(const std::string& path) {
  std::error_code unknown;
  const std::uintmax_t bytes = std::filesystem::file_size(path, unknown);
  std::vector<double> numbers(unknown ? 0 : bytes / sizeof(double));
  std::ifstream stream(path, std::ios::binary);
  stream.read(reinterpret_cast<char*>(numbers.data()),
              static_cast<std::streamsize>(sizeof(double) * numbers.size()));
  if (!stream) throw BadInput("cannot read the adapter's numbers from " + path);
  return numbers;
}

}  // namespace jacfuzz
