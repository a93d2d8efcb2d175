// The file name and replay command of a report that may not be built yet.
#pragma once

#include <filesystem>
#include <string>

#include "oracle/decide/verdict.h"

namespace jacfuzz {

// Takes the target's name, and the judgement with the user's function in place of `call`.
std::string report_file_name(const std::string& target, const Judgement& judgement,
                             const std::string& fingerprint);

// The program that replay commands name: "jacfuzz", unless one with ops of its own sets this.
std::string& replaying_program();

// Empty if the case calls a user's function.
std::string replay_command(const std::filesystem::path& file, const Case& c,
                           const TargetInfo& target);

}  // namespace jacfuzz
