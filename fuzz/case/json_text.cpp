#include "case/json_text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "case/limits.h"
#include "jacfuzz/tensor.h"
#include "support/files.h"
#include "support/text.h"
#include "support/unicode.h"

namespace jacfuzz {
namespace {

std::string too_many_values() {
  return "more JSON values than the limit of " + std::to_string(max_json_values);
}

// Counts brackets and commas, which is many times faster than parsing the numbers between them.
class Census {
 public:
  // Takes the characters outside strings.
  void add(char c) {
    if (c == ',') {
      ++commas_in_list_;
      if (++commas_ == max_json_values) throw BadInput(too_many_values());
    } else if (c == '[') {
      ++lists_;
    } else if (c == ':' || c == '}') {
      commas_in_list_ = 0;
      outer_list_ = lists_;
    } else if (c == ']' && commas_in_list_ >= max_case_elements && !too_long_) {
      too_long_ = outer_list_;
    }
  }

  // Whether the list with this number, from 0, holds more elements than any tensor may.
  bool is_too_long(int list) const { return too_long_ == list; }

 private:
  int commas_ = 0;
  int lists_ = 0;
  int outer_list_ = 0;
  int commas_in_list_ = 0;  // With those of the lists nested in it.
  std::optional<int> too_long_;
};

// JSON text in which Python's bare words for non-finite numbers have become strings.
class StrictText {
 public:
  explicit StrictText(std::string source) : source_(std::move(source)) {
    for (std::size_t i = 0; i < source_.size(); ++i) {
      const char c = source_[i];
      // The parser would take it for the end of the text.
      if (c == '\0') throw BadInput("not JSON: a NUL byte at " + place_in_source(i));
      census_.add(c);
      if (c == '"') i = end_of_string(i);
      if (c == 'N' || c == 'I' || c == '-') i += replace_word(i);
    }
    if (copied_ > 0) strict_.append(source_, copied_);
  }

  const std::string& text() const { return copied_ > 0 ? strict_ : source_; }
  const Census& census() const { return census_; }

  std::string place(std::size_t offset) const {
    std::size_t original = offset;
    for (const auto& [strict_end, source_end] : shifts_) {
      if (strict_end <= offset) original = offset - strict_end + source_end;
    }
    return place_in_source(original);
  }

  // Whether the first `length` characters end in a comma and a closing bracket.
  bool closes_after_comma(std::size_t length) const {
    const std::string_view read = std::string_view(text()).substr(0, length);
    if (!read.ends_with(']') && !read.ends_with('}')) return false;
    const std::size_t before = read.substr(0, read.size() - 1).find_last_not_of(" \t\r\n");
    return before != std::string_view::npos && read[before] == ',';
  }

 private:
  std::size_t end_of_string(std::size_t i) const {
    for (++i; i < source_.size() && source_[i] != '"'; ++i) i += source_[i] == '\\' ? 1 : 0;
    return i;
  }

  // Returns how many more characters were used.
  std::size_t replace_word(std::size_t i) {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 3> words{
        {{"NaN", R"("nan")"}, {"Infinity", R"("inf")"}, {"-Infinity", R"("-inf")"}}};
    for (const auto& [bare, quoted] : words) {
      if (!std::string_view(source_).substr(i).starts_with(bare)) continue;
      strict_.append(source_, copied_, i - copied_).append(quoted);
      copied_ = i + bare.size();
      shifts_.emplace_back(strict_.size(), copied_);
      return bare.size() - 1;
    }
    return 0;
  }

  std::string place_in_source(std::size_t offset) const {
    const std::string_view before = std::string_view(source_).substr(0, offset);
    const std::size_t line_start = before.rfind('\n') + 1;
    return "line " + std::to_string(std::ranges::count(before, '\n') + 1) + ", column " +
           std::to_string(before.size() - line_start + 1);
  }

  std::string source_;
  std::string strict_;
  Census census_;
  std::size_t copied_ = 0;
  std::vector<std::pair<std::size_t, std::size_t>> shifts_;
};

// The library's own builder has no limits, keeps the last of two equal keys, and takes quadratic
// time over an object's keys.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(const StrictText& text) : text_(text) {}
  Json take() { return std::move(root_); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  // Only "-0" is a signed integer of value 0.
  bool number_integer(std::int64_t value) override { return value == 0 ? add(-0.0) : add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(true); }

  bool start_array(std::size_t /*size*/) override {
    if (text_.census().is_too_long(lists_++)) {
      fail("more elements than the limit of " + std::to_string(max_case_elements));
    }
    return open(false);
  }

  bool key(std::string& key) override {
    open_.back().keys.push_back(std::move(key));
    return true;
  }

  bool end_object() override {
    Container object = close();
    std::unordered_set<std::string_view> seen;
    for (const std::string& key : object.keys) {
      if (!seen.insert(key).second) fail("the key " + in_quotes(key) + " appears twice");
    }
    Json::object_t members;
    members.reserve(object.keys.size());
    for (std::size_t i = 0; i < object.keys.size(); ++i) {
      members.emplace_back(std::move(object.keys[i]), std::move(object.values[i]));
    }
    return add(std::move(members));
  }

  bool end_array() override { return add(close().values); }

  bool parse_error(std::size_t position, const std::string& token,
                   const nlohmann::detail::exception& error) override {
    std::string cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.erase(0, dash != std::string::npos ? dash + 3 : cause.find("] ") + 2);
    // The token can be as long as the file.
    cause.resize(std::min({cause.size(), cause.find("; last read"), std::size_t{120}}));
    if (token.ends_with('/')) cause = "JSON has no comments";
    if (token.ends_with('\'')) cause = "JSON strings take double quotes";
    if (token.ends_with('`')) cause = "remove the Markdown fence around the JSON";
    if (text_.closes_after_comma(position)) cause = "JSON has no comma before a closing bracket";
    fail("not valid JSON at " + text_.place(std::max<std::size_t>(position, 1) - 1) + ": " + cause);
  }

 private:
  struct Container {
    bool is_object;
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool open(bool is_object) {
    if (open_.size() == max_json_depth) {
      fail("the nesting is deeper than the limit of " + std::to_string(max_json_depth) + " levels");
    }
    open_.push_back({is_object});
    return true;
  }

  Container close() {
    Container last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  bool add(Json value) {
    if (++count_ > max_json_values) {
      fail(too_many_values());
    }
    (open_.empty() ? root_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    std::string place;
    for (const Container& container : open_) {
      if (place.size() > 60) break;
      if (!container.is_object) {
        place += "[" + std::to_string(container.values.size()) + "]";
      } else if (container.keys.size() > container.values.size()) {
        const std::string key = in_quotes(container.keys.back());
        place += (place.empty() ? "" : ".") + key.substr(1, key.size() - 2);
      }
    }
    throw BadInput(place.empty() ? cause : place + ": " + cause);
  }

  const StrictText& text_;
  Json root_;
  std::vector<Container> open_;
  int count_ = 0;
  int lists_ = 0;
};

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

Json parse_json(std::string_view bytes) {
  const StrictText text(to_utf8(bytes));
  if (text.text().find_first_not_of(" \t\r\n") == std::string::npos) {
    throw BadInput("the file is empty");
  }
  Builder builder(text);
  Json::sax_parse(text.text(), &builder);
  return builder.take();
}

Json read_json_file(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, max_file_bytes);
  try {
    return parse_json(bytes);
  } catch (const BadInput& error) {
    throw BadInput(path.string() + ": " + error.what());
  }
}

std::string format_json(const Json& json) {
  std::string text;
  format(json, 0, false, text);
  return text + "\n";
}

}  // namespace jacfuzz
