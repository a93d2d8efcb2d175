#include "target/pipe/function_table.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "case/limits.h"
#include "generate/domain.h"
#include "support/files.h"

namespace jacfuzz {
namespace {

constexpr std::string_view alias_keyword = "same ";

// A finite difference leaves the set of such matrices, so each is projected onto it.
std::string_view projection_onto(const Signature::Parameter& p) {
  const Set set = p.is_tensor() ? p.domain->set : Set::any;
  if (set == Set::symmetric) return p.role.complex ? "self_adjoint" : "symmetric";
  return set == Set::lower ? "tril" : (set == Set::upper ? "triu" : "");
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
                          {"projection", projection_onto(p)},
                          {"is_complex", p.role.complex},
                          {"is_sparse", p.role.set == Set::sparse}});
  }
  return {{"name", name},
          {"signature", signature},
          {"call", line.substr(std::min(close + arrow.size(), line.size()))},
          {"parameters", parameters}};
}

// The line with its `inexact` tensors all real and all complex, and with the first unlike the rest.
// A range binds only a real one.
std::vector<std::string> spelled_out(const std::string& line) {
  static const std::regex inexact(R"(\binexact( *\[[^\]]*\])( *in +[^ ,]+? *\.\. *[^ ,)]+)?)");
  constexpr std::size_t longest_line = 4096;  // Matching recurses for each character.
  require(line.size() <= longest_line, "a line with inexact is limited to 4096 bytes");
  const auto with = [&](bool first, bool rest) {
    const auto type = [](bool complex) { return complex ? "complex$1" : "float$1$2"; };
    return std::regex_replace(
        std::regex_replace(line, inexact, type(first), std::regex_constants::format_first_only),
        inexact, type(rest));
  };
  std::vector<std::string> lines;
  for (const auto& [first, rest] :
       {std::pair(false, false), {true, true}, {true, false}, {false, true}}) {
    std::string next = with(first, rest);
    if (std::ranges::count(lines, next) == 0) lines.push_back(std::move(next));
  }
  return lines;
}

}  // namespace

Json read_function_table(std::string_view text, const std::string& file) {
  Json forms = Json::array();
  std::istringstream lines(std::regex_replace(to_utf8(text), std::regex("\r\n?"), "\n"));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    line.erase(line.find_last_not_of(" \t") + 1).erase(0, line.find_first_not_of(" \t"));
    if (line.empty() || line[0] == '#' || line.starts_with(alias_keyword)) continue;
    const std::string place = file + ", line " + std::to_string(number);
    try {
      constexpr std::string_view keyword = "import ";
      const bool imports = line.starts_with(keyword);
      for (const std::string& form :
           line.find("inexact") == line.npos ? std::vector{line} : spelled_out(line)) {
        forms.push_back(imports ? read_import(form.substr(keyword.size())) : read_form(form));
        forms.back()["place"] = place;
      }
    } catch (const BadInput& error) {
      throw BadInput(place + ": " + error.what());
    }
  }
  if (std::ranges::none_of(forms, [](const Json& form) { return form.contains("name"); }))
    throw BadInput(file + ": the table has no function");
  return forms;
}

std::vector<std::vector<std::string>> read_aliases(std::string_view text) {
  std::vector<std::vector<std::string>> aliases;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(alias_keyword)) continue;
    std::istringstream names(line.substr(alias_keyword.size()));
    aliases.emplace_back(std::istream_iterator<std::string>(names),
                         std::istream_iterator<std::string>());
  }
  return aliases;
}

Json read_function_table(const std::filesystem::path& file) {
  return read_function_table(read_file(file, max_file_bytes), file.string());
}

}  // namespace jacfuzz
