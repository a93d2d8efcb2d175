// A folder of libFuzzer inputs, kept between campaigns.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oracle/decide/verdict.h"

namespace jacfuzz {

// Writes atomically, under a name made of the verdict and a hash of the bytes.
void save_input(const std::filesystem::path& corpus, std::string_view bytes, Verdict verdict);

// Leaves in `corpus` the smallest of these inputs for each feature, and removes from it the others
// that it held. Runs no case, so it serves for any target, and neither the order of the inputs nor
// merging in stages changes the result. Returns how many it kept.
std::size_t merge_inputs(const std::filesystem::path& corpus,
                         std::span<const std::filesystem::path> inputs,
                         std::vector<std::string>& problems);

}  // namespace jacfuzz
