#include "target/pipe/messages.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "support/base64.h"
#include "support/deadline.h"

namespace jacfuzz {
namespace {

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

std::vector<double> numbers_at(const Json& message, const char* key, Wire wire) {
  const Json& field = message.at(key);
  if (field.is_array() && wire.flat != nullptr) {
    const auto [first, last] = field.get<std::pair<std::size_t, std::size_t>>();
    if (first > last || last > wire.flat->received.size()) reject("numbers lie outside the buffer");
    const auto numbers = wire.flat->received.subspan(first, last - first);
    return {numbers.begin(), numbers.end()};
  }
  if (field.is_object()) return read_shared_numbers(field.at("file").get<std::string>());
  std::optional<std::vector<double>> numbers = decode_numbers(field.get_ref<const std::string&>());
  if (!numbers) reject("numbers must be base64, of 8 bytes each");
  return *std::move(numbers);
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

Tensor read_tensor(const Json& json, Wire wire) {
  Tensor tensor{.dtype = read_dtype_name(json.at("dtype").get_ref<const std::string&>()),
                .data = numbers_at(json, "data", wire)};
  for (const Json& size : json.at("shape")) {
    if (!size.is_number_unsigned() || size.get<std::uint64_t>() > INT32_MAX) reject("bad size");
    tensor.shape.push_back(size.get<int>());
  }
  if (std::ssize(tensor.data) != tensor.shape.size()) reject("shape and data disagree");
  return tensor;
}

// Adds them to the buffer, and gives the positions of their start and their end.
std::array<std::size_t, 2> send_flat(std::span<const double> numbers, FlatNumbers& flat) {
  flat.sent.insert(flat.sent.end(), numbers.begin(), numbers.end());
  return {flat.sent.size() - numbers.size(), flat.sent.size()};
}

// Written by hand, since this is the hot path and base64 needs no escapes.
void append_matrix(std::string& text, const Matrix& matrix, Wire wire) {
  text += R"({"rows":)" + std::to_string(matrix.rows);
  if (wire.flat != nullptr) {
    const auto [first, last] = send_flat(matrix.data, *wire.flat);
    text += R"(,"data at":[)" + std::to_string(first) + ',' + std::to_string(last) + "]}";
  } else if (wire.compact && matrix.data.size() >= fewest_numbers_in_a_file) {
    text += R"(,"file":")" + share_numbers(matrix.data) + "\"}";
  } else {
    text += R"(,"data":")" + encode_numbers(matrix.data) + "\"}";
  }
}

Json convention_to_json(const Convention& convention) {
  constexpr std::array fills{"nothing", "nan", "zero"};
  constexpr std::array sequences{"alone", "before_another", "after_another", "two_steps",
                                 "written_input"};
  return {{"sequence", sequences[static_cast<int>(convention.sequence)]},
          {"written", convention.written},
          {"seed_layout",
           convention.broadcast ? Json("broadcast") : layout_to_json(convention.direction_layout)},
          {"twice", convention.twice},
          {"drops_zero_seeds", convention.drops_zero_cotangents},
          {"fill", fills[static_cast<int>(convention.fill)]}};
}

}  // namespace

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
    hello.has_reference = message.value("reference", false);
    hello.compact = message.value("compact", false);
    hello.can_skip_optimising = message.value("drafts", false);
    // Few frameworks implement a third derivative.
    hello.traits = {.costly_calls = true,
                    .highest_order = 2,
                    .layouts = message.value("layouts", false),
                    .vmap = message.value("vmap", false),
                    .traces_each_shape = message.value("traces_each_shape", false),
                    .integer_dtype = read_dtype_name(message.value("integer_dtype", "i64"))};
    hello.traits.rules = message.value("rules", hello.traits.rules);
    const Json compiles = message.value("compiles", Json(false));
    if (compiles.is_object()) {
      for (const auto& item : compiles.items())
        hello.traits.compilers.push_back({item.key(), item.value().get<double>()});
    } else if (compiles.get<bool>()) {
      hello.traits.compilers.emplace_back();
    }
    for (const Json& op : message.at("ops")) {
      hello.ops.push_back({op.at("name").get<std::string>(), op.value("family", ""),
                           op.value("differences", true),
                           op.value("signatures", std::vector<std::string>())});
      if (op.contains("source")) op["source"].get_to(hello.target.sources[hello.ops.back().name]);
    }
    return hello;
  });
}

std::string bind_request(const Case& c, bool unoptimised, bool reference, Wire wire) {
  Case bare = c;
  for (Input& input : bare.inputs) input.tensor.data.clear();
  Json json = case_to_json(bare);
  // A case file's short decimals are exact only once rounded to their dtype, which a wide query
  // does not do.
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    const std::vector<double>& data = c.inputs[i].tensor.data;
    if (wire.flat != nullptr) {
      json["inputs"][i]["data at"] = send_flat(data, *wire.flat);
    } else {
      json["inputs"][i]["data"] = encode_numbers(data);
    }
  }
  return json_line({{"request", "bind"},
                    {"draft", unoptimised},
                    {"reference", reference},
                    {"case", std::move(json)}});
}

std::string restart_request(bool unoptimised) {
  return json_line({{"request", "restart"}, {"draft", unoptimised}});
}

std::string values_request() { return "{\"request\":\"values\"}\n"; }

Values read_values(std::string_view line, Wire wire) {
  return reading([&] {
    const Json message = read_message(line);
    Values values{status_of(message), message.value("message", "")};
    if (values.status != Status::ok) return values;
    for (const Json& tensor : message.at("tensors"))
      values.tensors.push_back(read_tensor(tensor, wire));
    values.constant = message.value("constant", std::vector<int>());
    values.names = message.value("names", std::vector<std::string>());
    values.complex = message.value("complex", std::vector<int>());
    values.inner = read_dtype_name(message.value("inner", "f64"));
    values.left_out = message.value("left_out", std::map<std::string, std::string>());
    values.unmet = message.value("unmet", std::map<std::string, std::string>());
    std::tie(values.ops, values.elements) = message.value("work", std::pair(0.0, 0.0));
    values.recompiled = message.value("recompiled", 0);
    return values;
  });
}

std::string evaluate_request(const Query& query, Wire wire, bool at_the_point) {
  std::string text = R"({"request":"evaluate",)";
  if (!wire.compact || !at_the_point) {
    text += R"("points":)";
    append_matrix(text, *query.points, wire);
    text += ',';
  }
  text += R"("levels":[)";
  for (const Level& level : query.levels) {
    if (&level != query.levels.data()) text += ',';
    text += R"({"mode":")" + std::string(name(level.mode)) + R"(","seeds":)";
    append_matrix(text, *level.directions, wire);
    text += '}';
  }
  text += ']';
  if (query.wide) text += R"(,"wide":true)";
  if (query.batched) text += R"(,"batched":true)";
  if (query.watches_range) text += R"(,"watches_range":true)";
  if (query.differences) text += R"(,"differences":true)";
  if (query.convention != nullptr)
    text += R"(,"convention":)" + convention_to_json(*query.convention).dump();
  if (query.convention != nullptr && query.convention->other_point != nullptr) {
    text += R"(,"other_point":)";
    append_matrix(text, *query.convention->other_point, wire);
  }
  if (const Noise* noise = query.noise) {
    const Json fields{{"unit", noise->unit},
                      {"least_normal", noise->least_normal},
                      {"subnormal", noise->subnormal},
                      {"seed", noise->seed}};
    text += R"(,"noise":)" + fields.dump();
  }
  if (const double seconds = Deadline::seconds_left();
      std::isfinite(seconds) && !Deadline::is_counted())
    text += R"(,"seconds":)" + Json(seconds).dump();
  return text += "}\n";
}

Answer read_answer(std::string_view line, int rows, Wire wire) {
  return reading([&] {
    const Json message = read_message(line);
    Answer answer{status_of(message), message.value("message", "")};
    answer.misshapen = message.value("misshapen", false);
    if (answer.status != Status::ok || answer.misshapen) return answer;
    answer.results.data = numbers_at(message, "results", wire);
    const auto count = static_cast<int>(answer.results.data.size());
    answer.results.rows = rows;
    answer.results.cols = rows == 0 ? 0 : count / rows;
    if (rows * answer.results.cols != count) reject("the results do not fill their rows");
    answer.misuse = message.value("misuse", "");
    answer.overwritten = message.value("overwritten", std::vector<std::string>());
    answer.overflowed = message.value("overflowed", false);
    answer.peak = message.value("peak", 0.0);
    std::tie(answer.rule_ops, answer.rule_elements) =
        message.value("rule_work", std::pair(0.0, 0.0));
    if (message.contains("primal")) answer.primal = numbers_at(message, "primal", wire);
    return answer;
  });
}

std::string script_request(const Case& c, const ScriptSubject& subject, int attempt, bool run) {
  Json lists = Json::array();
  for (const std::vector<Mode>& nesting : subject.nestings) {
    Json& list = lists.emplace_back(Json::array());
    for (const Mode mode : nesting) list.push_back(name(mode));
  }
  Json request{{"request", "script"},        {"nestings", lists},
               {"comment", subject.comment}, {"verdict", subject.verdict},
               {"detail", subject.detail},   {"convention", subject.convention},
               {"by_vmap", subject.by_vmap}, {"seed_factor", subject.cotangent_factor},
               {"attempt", attempt},         {"run", run}};
  if (const auto& entry = subject.entry) {
    request["entry"] = {{"output", entry->output},
                        {"inputs", entry->inputs},
                        {"got", number_to_json(entry->got)},
                        {"expected", number_to_json(entry->expected)},
                        {"in_f64", entry->in_f64}};
  }
  const auto needs_its_case = [](const Input& input) {
    constexpr int most_printed_elements = 2000;
    return input.role != Role{} || follows_its_recipe(input) || is_folded(input) ||
           input.tensor.shape.size() > most_printed_elements;
  };
  const bool has_options = c.program[0].op == call_op && !c.program[0].attrs.empty();
  if (has_options || std::ranges::any_of(c.inputs, needs_its_case))
    request["stored"] = case_to_json(c);
  return json_line(request);
}

std::string read_script(std::string_view line) {
  return reading([&] { return read_message(line).value("script", ""); });
}

}  // namespace jacfuzz
