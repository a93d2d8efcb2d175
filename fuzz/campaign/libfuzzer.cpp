#include "campaign/libfuzzer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv,
                                   int (*callback)(const std::uint8_t*, std::size_t));

namespace jacfuzz {
namespace {

// libFuzzer's hooks take no context.
FuzzerClient* active_client = nullptr;
int real_stderr = -1;

[[gnu::used, gnu::section("__libfuzzer_extra_counters"), gnu::aligned(64)]]
std::uint8_t feature_counters[feature_count];

std::string_view view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::size_t next_input(std::string_view first, std::string_view second, std::uint8_t* out,
                       std::size_t capacity) {
  return active_client->mutate(first, second).copy(reinterpret_cast<char*>(out), capacity);
}

int test_input(const std::uint8_t* data, std::size_t size) {
  if (real_stderr >= 0) {
    ::dup2(real_stderr, STDERR_FILENO);
    ::close(real_stderr);
    real_stderr = -1;
  }
  return active_client->test(view(data, size), feature_counters) ? 0 : -1;
}

}  // namespace

void run_libfuzzer(FuzzerClient& client, std::uint32_t seed) {
  active_client = &client;
  // With -close_fd_mask, libFuzzer prints to a copy of what is stderr now. The first test puts the
  // real one back for everyone else.
  real_stderr = ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
  const int null = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (null >= 0) {
    ::dup2(null, STDERR_FILENO);
    ::close(null);
  }

  // A seed of 0 would mean the clock.
  std::vector<std::string> words{"jacfuzz", "-seed=" + std::to_string(seed % INT32_MAX + 1),
                                 "-max_len=" + std::to_string(max_input_bytes), "-close_fd_mask=2",
                                 "-exact_artifact_path=/dev/null"};
  // With thousands of features, libFuzzer's entropic schedule and its search for smaller inputs
  // cost more than the cases do.
  for (const char* off : {"entropic", "reduce_inputs", "verbosity", "print_funcs", "timeout",
                          "rss_limit_mb", "detect_leaks", "reload", "len_control", "handle_segv",
                          "handle_bus", "handle_abrt", "handle_ill", "handle_fpe", "handle_int",
                          "handle_term", "handle_xfsz", "handle_usr1", "handle_usr2"}) {
    words.push_back("-" + std::string(off) + "=0");
  }
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  int argc = static_cast<int>(pointers.size());
  pointers.push_back(nullptr);
  char** argv = pointers.data();
  LLVMFuzzerRunDriver(&argc, &argv, test_input);
  std::abort();
}

}  // namespace jacfuzz

// The client has a seeded stream of its own, with a longer period than these seeds.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t capacity, unsigned /*seed*/) {
  return jacfuzz::next_input(jacfuzz::view(data, size), {}, data, capacity);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second,
                                                 std::size_t second_size, std::uint8_t* out,
                                                 std::size_t capacity, unsigned /*seed*/) {
  return jacfuzz::next_input(jacfuzz::view(first, first_size), jacfuzz::view(second, second_size),
                             out, capacity);
}
