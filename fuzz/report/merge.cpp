// Joins two reports of one fingerprint. Every choice is a minimum or a maximum under a total order,
// which is what makes the result independent of the order of merging.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "case/json_text.h"
#include "report/report.h"

namespace jacfuzz {
namespace {

// In the order in which they are written.
constexpr std::array known_fields{"format",
                                  "verdict",
                                  "severity",
                                  "modes",
                                  "order",
                                  "nestings",
                                  "modes_differ",
                                  "op",
                                  "function",
                                  "fingerprint",
                                  "fingerprint_by_name",
                                  "hits",
                                  "summary",
                                  "detail",
                                  "target",
                                  "trigger",
                                  "convention",
                                  "reference_at_fault",
                                  "submodule",
                                  "flaky",
                                  "beyond_ordinary",
                                  "only_in_a_variation",
                                  "defence",
                                  "checked",
                                  "replay",
                                  "case",
                                  "values",
                                  "jacobians",
                                  "directions",
                                  "mismatch",
                                  "script"};

// Beside a fingerprint of the scheme v1, fields of these names are a user's own.
constexpr std::array later_fields{"trigger",
                                  "convention",
                                  "reference_at_fault",
                                  "submodule",
                                  "flaky",
                                  "beyond_ordinary",
                                  "defence",
                                  "checked",
                                  "fingerprint_by_name",
                                  "only_in_a_variation"};

bool is_known(const Json& report, const std::string& key) {
  const bool first_scheme = report["fingerprint"].get_ref<const std::string&>().starts_with("v1-");
  return std::ranges::count(known_fields, key) > 0 &&
         !(first_scheme && std::ranges::count(later_fields, key) > 0);
}

// Without the counts, which must not sway the choice of a case.
Json known_part(const Json& report) {
  Json part = Json::object();
  for (const std::string key : known_fields) {
    if (key == "hits") {
      part[key] = Json::object();
    } else if (report.contains(key) && is_known(report, key)) {
      part[key] = report[key];
    }
  }
  return part;
}

std::size_t count_steps(const std::vector<Step>& program) {
  std::size_t steps = program.size();
  for (const Step& step : program) {
    for (const Body& body : step.bodies) steps += count_steps(body.program);
  }
  return steps;
}

auto size_of(const Report& report) {
  const Case& c = report.subject();
  std::size_t elements = 0;
  for (const Input& input : c.inputs) elements += input.tensor.data.size();
  // A shorter text has rounder numbers and fewer options.
  const std::size_t length = format_json(report.json()["case"]).size();
  return std::tuple(count_steps(c.program), elements, c.order, length,
                    format_json(known_part(report.json())), report.path);
}

void add_unknown_fields(const Json& report, std::map<std::string, Json>& fields) {
  for (const auto& item : report.items()) {
    if (is_known(report, item.key())) continue;
    const auto [kept, added] = fields.emplace(item.key(), item.value());
    if (!added && format_json(item.value()) < format_json(kept->second)) {
      kept->second = item.value();
    }
  }
}

}  // namespace

Report merge_reports(const Report& a, const Report& b) {
  const Report& smaller = size_of(b) < size_of(a) ? b : a;
  Json document = known_part(smaller.json());

  Hits hits = a.hits();
  for (const auto& [id, count] : b.hits()) hits[id] = std::max(hits[id], count);
  document["hits"] = hits;

  std::map<std::string, Json> unknown;
  add_unknown_fields(a.json(), unknown);
  add_unknown_fields(b.json(), unknown);
  for (auto& [key, value] : unknown) document[key] = std::move(value);

  Report merged(std::move(document));
  merged.path = smaller.path;
  return merged;
}

}  // namespace jacfuzz
