#include "target/pipe/messages.h"

#include <nettle/base64.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "process/deadline.h"

namespace jacfuzz {
namespace {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] void reject(const std::string& cause) {
  throw BadInput("the adapter broke the pipe protocol: " + cause);
}

// Turns the JSON library's complaints about missing and mistyped fields into ours.
template <class Read>
auto reading(const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    reject(error.what());
  }
}

std::vector<double> numbers_at(const Json& message, const char* key) {
  return decode_numbers(message.at(key).get_ref<const std::string&>());
}

Status status_of(const Json& message) {
  const auto& text = message.at("status").get_ref<const std::string&>();
  if (text == "ok") return Status::ok;
  if (text == "unsupported") return Status::unsupported;
  if (text == "raised") return Status::raised;
  if (text == "crashed") return Status::crashed;
  if (text == "timed_out") return Status::timed_out;
  if (text == "out_of_time") throw OutOfTime();
  if (text == "failed")
    throw InternalError("internal error in the adapter: " + message.value("message", ""));
  reject("unknown status");
}

DType read_dtype_name(const std::string& text) {
  const auto dtype = parse_dtype(text);
  if (!dtype) reject("unknown dtype");
  return *dtype;
}

Tensor read_tensor(const Json& json) {
  Tensor tensor{.dtype = read_dtype_name(json.at("dtype").get_ref<const std::string&>()),
                .data = numbers_at(json, "data")};
  for (const Json& size : json.at("shape")) {
    if (!size.is_number_unsigned() || size.get<std::uint64_t>() > INT32_MAX) reject("bad size");
    tensor.shape.push_back(size.get<int>());
  }
  if (std::ssize(tensor.data) != tensor.shape.size()) reject("shape and data disagree");
  return tensor;
}

// Written by hand, since this is the hot path and base64 needs no escapes.
void append_matrix(std::string& text, const Matrix& matrix) {
  text += R"({"rows":)" + std::to_string(matrix.rows) + R"(,"data":")";
  text += encode_numbers(matrix.data);
  text += "\"}";
}

}  // namespace

std::string encode_numbers(std::span<const double> numbers) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(numbers.size_bytes()), '\0');
  base64_encode_raw(text.data(), numbers.size_bytes(),
                    reinterpret_cast<const std::uint8_t*>(numbers.data()));
  return text;
}

std::vector<double> decode_numbers(std::string_view text) {
  std::vector<double> numbers(BASE64_DECODE_LENGTH(text.size()) / sizeof(double) + 1);
  base64_decode_ctx context{};
  base64_decode_init(&context);
  std::size_t bytes = 0;
  if (base64_decode_update(&context, &bytes, reinterpret_cast<std::uint8_t*>(numbers.data()),
                           text.size(), text.data()) == 0)
    reject("numbers must be base64");
  if (bytes % sizeof(double) != 0) reject("numbers must take 8 bytes each");
  numbers.resize(bytes / sizeof(double));
  return numbers;
}

Json read_message(std::string_view line) {
  return reading([&] {
    Json message = parse_line(line);
    if (!message.is_object()) reject("a message must be an object");
    if (message.contains("error")) throw BadInput(message["error"].get<std::string>());
    return message;
  });
}

Hello read_hello(const Json& message) {
  return reading([&] {
    if (message.at("protocol") != protocol_version) {
      reject("this program speaks version " + std::to_string(protocol_version) + " only");
    }
    Hello hello;
    hello.target.name = message.at("framework").get<std::string>();
    hello.target.version = message.at("version").get<std::string>();
    hello.drafts = message.value("drafts", false);
    // Few frameworks implement a third derivative.
    hello.traits = {.costly_calls = true,
                    .highest_order = 2,
                    .layouts = message.value("layouts", false),
                    .vmap = message.value("vmap", false),
                    .compiles = message.value("compiles", false),
                    .traces_each_shape = message.value("traces_each_shape", false),
                    .integer_dtype = read_dtype_name(message.value("integer_dtype", "i64"))};
    for (const Json& op : message.at("ops")) {
      hello.ops.push_back({op.at("name").get<std::string>(), op.value("family", ""),
                           op.value("differences", true),
                           op.value("signatures", std::vector<std::string>())});
    }
    return hello;
  });
}

std::string bind_request(const Case& c, bool draft) {
  Case bare = c;
  for (Input& input : bare.inputs) input.tensor.data.clear();
  Json json = case_to_json(bare);
  // A case file's short decimals are exact only once rounded to their dtype, which a wide query
  // does not do.
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    json["inputs"][i]["data"] = encode_numbers(c.inputs[i].tensor.data);
  }
  return json_line({{"request", "bind"}, {"draft", draft}, {"case", std::move(json)}});
}

std::string restart_request(bool draft) {
  return json_line({{"request", "restart"}, {"draft", draft}});
}

std::string values_request() { return "{\"request\":\"values\"}\n"; }

Values read_values(std::string_view line) {
  return reading([&] {
    const Json message = read_message(line);
    Values values{status_of(message), message.value("message", "")};
    if (values.status != Status::ok) return values;
    for (const Json& tensor : message.at("tensors")) values.tensors.push_back(read_tensor(tensor));
    values.constant = message.value("constant", std::vector<int>());
    values.inner = read_dtype_name(message.value("inner", "f64"));
    values.left_out = message.value("left_out", std::map<std::string, std::string>());
    return values;
  });
}

std::string evaluate_request(const Query& query) {
  std::string text = R"({"request":"evaluate","points":)";
  append_matrix(text, *query.points);
  text += R"(,"levels":[)";
  for (const Level& level : query.levels) {
    if (&level != query.levels.data()) text += ',';
    text += R"({"mode":")" + std::string(name(level.mode)) + R"(","seeds":)";
    append_matrix(text, *level.seeds);
    text += '}';
  }
  text += ']';
  if (query.wide) text += R"(,"wide":true)";
  if (query.batched) text += R"(,"batched":true)";
  if (query.differences) text += R"(,"differences":true)";
  if (const double seconds = Deadline::seconds_left(); std::isfinite(seconds))
    text += R"(,"seconds":)" + Json(seconds).dump();
  return text += "}\n";
}

Answer read_answer(std::string_view line, int rows) {
  return reading([&] {
    const Json message = read_message(line);
    Answer answer{status_of(message), message.value("message", "")};
    answer.misshapen = message.value("misshapen", false);
    if (answer.status != Status::ok || answer.misshapen) return answer;
    answer.results.data = numbers_at(message, "results");
    const auto count = static_cast<int>(answer.results.data.size());
    answer.results.rows = rows;
    answer.results.cols = rows == 0 ? 0 : count / rows;
    if (rows * answer.results.cols != count) reject("the results do not fill their rows");
    if (message.contains("primal")) answer.primal = numbers_at(message, "primal");
    return answer;
  });
}

std::string script_request(std::span<const std::vector<Mode>> nestings, std::string_view comment) {
  Json lists = Json::array();
  for (const std::vector<Mode>& nesting : nestings) {
    Json& list = lists.emplace_back(Json::array());
    for (const Mode mode : nesting) list.push_back(name(mode));
  }
  return json_line({{"request", "script"}, {"nestings", lists}, {"comment", comment}});
}

std::string read_script(std::string_view line) {
  return reading([&] { return read_message(line).value("script", ""); });
}

}  // namespace jacfuzz
