#include "generate/function_table.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "generate/signature.h"

namespace jacfuzz {
namespace {

// A finite difference leaves the set of such matrices, so each is projected onto it.
std::string_view projection_onto(Signature::Structure structure) {
  using enum Signature::Structure;
  if (structure == symmetric || structure == definite) return "symmetric";
  return structure == lower ? "tril" : (structure == upper ? "triu" : "");
}

Json read_form(const std::string& line) {
  constexpr std::string_view arrow = ") -> ";
  const std::size_t open = line.find('(');
  const std::size_t close = std::min(line.find(arrow), line.size() - 1);
  require(open > 0 && open < close && line[close] == ')',
          "expected name(signature) or name(signature) -> call");
  const std::string signature = line.substr(open + 1, close - open - 1);
  Json parameters = Json::array();
  for (const Signature::Parameter& p : parse_signature(signature).parameters) {
    parameters.push_back({{"name", p.name},
                          {"optional", p.optional},
                          {"is_tensor", p.is_tensor()},
                          {"projection", projection_onto(p.structure)}});
  }
  return {{"name", line.substr(0, open)},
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
    try {
      if (!line.empty() && line[0] != '#') forms.push_back(read_form(line));
    } catch (const BadInput& error) {
      throw BadInput(file + ", line " + std::to_string(number) + ": " + error.what());
    }
  }
  return forms;
}

}  // namespace jacfuzz
