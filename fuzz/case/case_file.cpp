#include "case/case_file.h"

#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "case/case_bytes.h"
#include "case/case_json.h"
#include "case/field.h"
#include "case/limits.h"
#include "support/files.h"

namespace jacfuzz {

Case read_case_file(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, max_file_bytes);
  try {
    if (is_encoded_case(bytes)) return decode_case(bytes);
    const Json json = parse_json(bytes);
    if (!json.contains("case") && !json.contains("verdict")) return case_from_json(json);
    const Field report(json, "");
    check_format(report);
    return case_from_json(report.at("case").json(), "case");
  } catch (const BadInput& error) {
    throw BadInput(path.string() + ": " + error.what());
  }
}

bool has_json_extension(const std::filesystem::path& path) {
  return path.extension() == ".json" || path.extension() == ".JSON";
}

bool is_input_file(const std::filesystem::path& path) {
  std::array<char, 8> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  return is_encoded_case({start.data(), start.size()});
}

}  // namespace jacfuzz
