#include "generate/function_table.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <sstream>

#include "case/limits.h"
#include "generate/signature.h"
#include "support/files.h"

namespace jacfuzz {
namespace {

// A finite difference leaves the set of such matrices, so each is projected onto it.
std::string_view projection_onto(Signature::Structure structure) {
  using enum Signature::Structure;
  if (structure == symmetric || structure == definite) return "symmetric";
  return structure == lower ? "tril" : (structure == upper ? "triu" : "");
}

bool is_dotted_name(const std::string& name) {
  return std::ranges::none_of(name,
                              [](unsigned char c) {
                                return c < 0x80 && std::isalnum(c) == 0 && c != '_' && c != '.';
                              }) &&
         !name.empty() && !name.starts_with('.') && !name.ends_with('.');
}

Json read_import(const std::string& module) {
  require(is_dotted_name(module), "expected one module after import, without an alias");
  return {{"import", module}};
}

Json read_form(const std::string& line) {
  constexpr std::string_view arrow = ") -> ";
  const std::size_t open = line.find('(');
  const std::size_t close = std::min(line.find(arrow), line.size() - 1);
  require(open > 0 && open < close && line[close] == ')',
          "expected name(signature) or name(signature) -> call");
  const std::string name = line.substr(0, line.find_last_not_of(" \t", open - 1) + 1);
  require(is_dotted_name(name) && name.find('.') != std::string::npos,
          "expected a function's name with its module, such as mylib.ops.f");
  const std::string signature = line.substr(open + 1, close - open - 1);
  Json parameters = Json::array();
  for (const Signature::Parameter& p : parse_signature(signature).parameters) {
    parameters.push_back({{"name", p.name},
                          {"optional", p.optional},
                          {"is_tensor", p.is_tensor()},
                          {"projection", projection_onto(p.structure)}});
  }
  return {{"name", name},
          {"signature", signature},
          {"call", line.substr(std::min(close + arrow.size(), line.size()))},
          {"parameters", parameters}};
}

}  // namespace

Json read_function_table(std::string_view text, const std::string& file) {
  Json forms = Json::array();
  std::istringstream lines(to_utf8(text));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    line.erase(line.find_last_not_of(" \t\r") + 1).erase(0, line.find_first_not_of(" \t"));
    if (line.empty() || line[0] == '#') continue;
    const std::string place = file + ", line " + std::to_string(number);
    try {
      constexpr std::string_view keyword = "import ";
      forms.push_back(line.starts_with(keyword) ? read_import(line.substr(keyword.size()))
                                                : read_form(line));
    } catch (const BadInput& error) {
      throw BadInput(place + ": " + error.what());
    }
    forms.back()["place"] = place;
  }
  if (std::ranges::none_of(forms, [](const Json& form) { return form.contains("name"); }))
    throw BadInput(file + ": the table has no function");
  return forms;
}

Json read_function_table(const std::filesystem::path& file) {
  return read_function_table(read_file(file, max_file_bytes), file.string());
}

}  // namespace jacfuzz
