// Writes JSON for people to read, and as lines for other processes.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "case/json_text.h"

namespace jacfuzz {
namespace {

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool is_flat_list(const Json& json) {
  return json.is_array() && std::ranges::none_of(json, &Json::is_structured);
}

// Whether the value might fit in `room` characters. Stops early on a large one.
bool is_short(const Json& json, int& room) {
  if (!json.is_structured()) return (room -= static_cast<int>(dump(json).size()) + 2) >= 0;
  room -= 2;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object()) room -= static_cast<int>(item.key().size()) + 4;
    if (!is_short(*item, room)) return false;
  }
  return true;
}

void format(const Json& json, int indent, bool one_line, std::string& text) {
  if (!json.is_structured() || json.empty()) {
    text += dump(json);
    return;
  }
  if (is_flat_list(json) && std::ranges::none_of(json, &Json::is_string)) {
    for (const char c : dump(json)) text.append(1, c).append(c == ',' ? 1 : 0, ' ');
    return;
  }
  int room = 100 - indent;
  const bool rows = json.is_array() && json.front().is_structured();
  one_line = one_line || is_flat_list(json) || (indent > 0 && !rows && is_short(json, room));
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item != json.begin()) text += one_line ? ", " : ",";
    if (!one_line) text.append("\n").append(indent + 2, ' ');
    if (json.is_object()) text += dump(item.key()) + ": ";
    format(*item, indent + 2, one_line, text);
  }
  if (!one_line) text.append("\n").append(indent, ' ');
  text += json.is_object() ? '}' : ']';
}

}  // namespace

std::string json_line(const Json& json) { return dump(json) + '\n'; }

std::string format_json(const Json& json) {
  std::string text;
  format(json, 0, false, text);
  return text + "\n";
}

}  // namespace jacfuzz
