// What the readers refuse, so that no file can exhaust time, memory or the stack.
#pragma once

#include <cstddef>

namespace jacfuzz {

inline constexpr std::size_t max_file_bytes = std::size_t{64} << 20U;
inline constexpr int max_json_depth = 64;
inline constexpr int max_json_values = 8'000'000;

inline constexpr int max_case_rank = 8;
// Of all inputs together, and of all results together.
inline constexpr int max_case_elements = 2'000'000;
// Of all that the steps compute on the way.
inline constexpr int max_intermediate_elements = 50'000'000;
inline constexpr int max_case_inputs = 1000;
// Those in bodies count too.
inline constexpr int max_case_steps = 1000;
inline constexpr int max_body_depth = 8;
// Of the names in any one list, and of a step's attributes or bodies.
inline constexpr int max_list_length = 1000;

}  // namespace jacfuzz
