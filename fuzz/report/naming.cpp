#include "report/naming.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace jacfuzz {
namespace {

// Safe in a file name on any system, and in a shell without quotes.
std::string slug(std::string_view text) {
  constexpr std::size_t max_length = 60;
  std::string slug;
  for (const unsigned char c : text.substr(0, max_length)) {
    const bool safe = (c < 128 && std::isalnum(c) != 0) || (c == '.' && !slug.empty());
    slug += safe ? static_cast<char>(c) : '_';
  }
  return slug;
}

}  // namespace

std::string report_file_name(const std::string& target, const Judgement& judgement,
                             const std::string& fingerprint) {
  std::vector<std::string> parts{slug(target), slug(judgement.op),
                                 std::string(name(judgement.verdict))};
  if (is_error(judgement.verdict)) {
    parts.push_back(join(judgement.modes.names(), "-"));
    if (judgement.order > 1) parts.push_back("order" + std::to_string(judgement.order));
  }
  parts.push_back(slug(fingerprint.starts_with("v1-") || fingerprint.starts_with("v2-")
                           ? fingerprint.substr(3)
                           : fingerprint));
  std::erase(parts, "");
  return join(parts, "-") + ".json";
}

std::string& replaying_program() {
  static std::string program = "jacfuzz";
  return program;
}

std::string replay_command(const std::filesystem::path& file, const Case& c,
                           const TargetInfo& target) {
  if (std::ranges::count(c.ops(), call_op) > 0) return {};
  const std::string path = file.string();
  std::string command = shell_quote(replaying_program()) + " replay " +
                        shell_quote(path.starts_with('-') ? "./" + path : path);
  command += " --target " + shell_quote(target.name);
  if (!target.fault.empty()) command += " --fault " + shell_quote(target.fault);
  if (!target.functions.empty()) command += " --functions " + shell_quote(target.functions);
  return command;
}

}  // namespace jacfuzz
