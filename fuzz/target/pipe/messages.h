// The messages of the pipe protocol (docs/protocol.md). Each writer gives one line, with its
// newline. Each reader throws BadInput if the adapter's line is not what the protocol says.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "case/json_text.h"
#include "target/pipe/bulk.h"
#include "target/target.h"

namespace jacfuzz {

inline constexpr int protocol_version = 1;

// An adapter's first message.
struct Hello {
  TargetInfo target;
  TargetTraits traits;
  bool can_skip_optimising = false;
  bool has_reference = false;
  bool compact = false;  // It takes numbers in files, and knows the point of its case.
  std::vector<OpInfo> ops;
};

// Any message of an adapter. Throws its "error", if it has one.
Json read_message(std::string_view line);

Hello read_hello(const Json& message);

std::string bind_request(const Case& c, bool unoptimised, bool reference, Wire wire);
std::string restart_request(bool unoptimised);

std::string values_request();
Values read_values(std::string_view line, Wire wire = {});

// `at_the_point`: the query's only point is that of the case.
std::string evaluate_request(const Query& query, Wire wire, bool at_the_point);
// The results have `rows` rows, of whatever length the adapter gave.
Answer read_answer(std::string_view line, int rows, Wire wire = {});

// An adapter tries its scripts itself, unless they are to kill it. Then `attempt` picks one.
std::string script_request(const Case& c, const ScriptSubject& subject, int attempt, bool run);
std::string read_script(std::string_view line);

}  // namespace jacfuzz
