// libFuzzer as a driver: it keeps the inputs that reach something new and picks which to mutate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "search/features.h"

namespace jacfuzz {

inline constexpr std::size_t max_input_bytes = std::size_t{1} << 20U;

class FuzzerClient {
 public:
  virtual ~FuzzerClient() = default;
  // The next input, of 1 to max_input_bytes, from one or two kept ones, which may be any bytes.
  virtual std::string_view mutate(std::string_view first, std::string_view second) = 0;
  // Returns whether the input may be kept. The counters start as zeros.
  virtual bool test(std::string_view input, std::span<std::uint8_t, feature_count> counters) = 0;
};

// Once in a process. It ends only when the client ends the process, and the client must not throw.
// libFuzzer prints nothing, writes no file, and leaves signals, time and memory to the caller.
[[noreturn]] void run_libfuzzer(FuzzerClient& client, std::uint32_t seed);

}  // namespace jacfuzz
