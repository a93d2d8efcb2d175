#include "case/json_text.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include <vector>

#include "case/limits.h"
#include "jacfuzz/tensor.h"
#include "support/files.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

// RapidJSON reads Python's NaN and Infinity, which nlohmann/json does not.
class Builder final : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Json take() { return std::move(root_); }

  // NOLINTBEGIN(readability-identifier-naming): the library's names.
  bool Null() { return add(nullptr); }
  bool Bool(bool value) { return add(value); }
  bool String(const char* text, unsigned length, bool /*copy*/) {
    return add(std::string(text, length));
  }
  bool StartObject() { return open(true); }
  bool StartArray() { return open(false); }

  bool RawNumber(const char* start, unsigned length, bool /*copy*/) {
    const std::string_view text(start, length);
    if (text.ends_with('N')) return add("nan");
    if (text.ends_with('f') || text.ends_with('y')) return add(text[0] == '-' ? "-inf" : "inf");
    if (text == "-0") return add(-0.0);
    if (length == 1) return add(static_cast<unsigned>(text[0] - '0'));
    Json number = Json::parse(text, nullptr, false);
    if (number.is_discarded()) fail("the number is too large for a double");
    return add(std::move(number));
  }

  bool Key(const char* text, unsigned length, bool /*copy*/) {
    open_.back().keys.emplace_back(text, length);
    elements_ = 0;
    return true;
  }

  bool EndObject(unsigned /*size*/) {
    Container object = close();
    elements_ = 0;
    std::unordered_set<std::string_view> seen;
    for (const std::string& key : object.keys) {
      if (!seen.insert(key).second) fail("the key " + in_quotes(key) + " appears twice");
    }
    // Inserting them one by one would take quadratic time.
    Json::object_t members;
    members.reserve(object.keys.size());
    for (std::size_t i = 0; i < object.keys.size(); ++i)
      members.emplace_back(std::move(object.keys[i]), std::move(object.values[i]));
    return add(std::move(members));
  }

  bool EndArray(unsigned /*size*/) {
    if (elements_ <= max_case_elements) return add(close().values);
    while (!open_.empty() && !open_.back().is_object) open_.pop_back();
    fail("more elements than the limit of " + std::to_string(max_case_elements));
  }
  // NOLINTEND(readability-identifier-naming)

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
    // The document itself is one more.
    if (++count_ >= max_json_values && !open_.empty())
      fail("more JSON values than the limit of " + std::to_string(max_json_values));
    elements_ += value.is_structured() ? 0 : 1;
    (open_.empty() ? root_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  Json root_;
  std::vector<Container> open_;
  int count_ = 0;
  int elements_ = 0;  // Of the latest list, with those nested in it.
};

std::string describe_error(std::string_view text, std::size_t offset,
                           rapidjson::ParseErrorCode code) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view rest = text.substr(before.size());
  std::string cause = rapidjson::GetParseError_En(code);
  if (code == rapidjson::kParseErrorStringInvalidEncoding) cause = "the text is not UTF-8";
  if (rest.empty()) cause = "the file is cut short";
  if (rest.starts_with('\0')) cause = "a NUL byte";
  if (rest.starts_with('\n')) cause = "a string is not closed on its line";
  if (rest.starts_with('/')) cause = "JSON has no comments";
  if (rest.starts_with('\'')) cause = "JSON strings take double quotes";
  if (rest.starts_with('`')) cause = "remove the Markdown fence around the JSON";
  if ((rest.starts_with(']') || rest.starts_with('}')) &&
      before.substr(0, before.find_last_not_of(" \t\r\n") + 1).ends_with(','))
    cause = "JSON has no comma before a closing bracket";
  return "not valid JSON at line " + std::to_string(std::ranges::count(before, '\n') + 1) +
         ", column " + std::to_string(before.size() - (before.rfind('\n') + 1) + 1) + ": " + cause;
}

template <unsigned flags>
Json parse_utf8(std::string_view text) {
  using namespace rapidjson;
  Builder builder;
  MemoryStream stream(text.data(), text.size());
  constexpr unsigned all_flags = flags | kParseNanAndInfFlag | kParseNumbersAsStringsFlag;
  const ParseResult result = rapidjson::Reader().Parse<all_flags>(stream, builder);
  if (result.IsError() || stream.Tell() < text.size())
    builder.fail(
        describe_error(text, result.IsError() ? result.Offset() : stream.Tell(), result.Code()));
  return builder.take();
}

}  // namespace

std::string to_utf8(std::string_view bytes) {
  using namespace rapidjson;
  MemoryStream source(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> wide(source);
  if (wide.GetType() == kUTF8) {
    while (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
    return std::string(bytes);
  }
  StringBuffer text;
  bool sound = bytes.size() % 2 == 0;
  while (sound && wide.Peek() != 0)
    sound = wide.Peek() <= 0x10FFFF && Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(wide, text);
  if (!sound || source.Tell() < bytes.size()) {
    throw BadInput(
        std::string(wide.GetType() < kUTF32LE ? "malformed UTF-16" : "malformed UTF-32") +
        " near byte " + std::to_string(bytes.size() % 2 == 0 ? source.Tell() : bytes.size()));
  }
  return {text.GetString(), text.GetSize()};
}

Json parse_json(std::string_view bytes) {
  const std::string text = to_utf8(bytes);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw BadInput("the file is empty");
  return parse_utf8<rapidjson::kParseValidateEncodingFlag>(text);
}

Json parse_line(std::string_view line) { return parse_utf8<rapidjson::kParseNoFlags>(line); }

Json read_json_file(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, max_file_bytes);
  try {
    return parse_json(bytes);
  } catch (const BadInput& error) {
    throw BadInput(path.string() + ": " + error.what());
  }
}

}  // namespace jacfuzz
