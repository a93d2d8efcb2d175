#include "report/baseline.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "case/limits.h"
#include "report/reading.h"
#include "report/terminal.h"
#include "support/files.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

constexpr int baseline_format = 1;
constexpr const char* unreviewed = "Not reviewed yet.";

// Pasted text often brings spaces along.
std::string trimmed(const Field& field) {
  constexpr const char* spaces = " \t\r\n";
  const std::string& text = field.text();
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == std::string::npos) field.fail("is empty");
  return text.substr(first, text.find_last_not_of(spaces) + 1 - first);
}

Baseline baseline_in(const fs::path& file, const Json& document) {
  try {
    const Field top(document, "");
    if (!top.find("known")) {
      if (top.find("format")) require_format(top, baseline_format);
      top.fail(
          "no baseline, as the field \"known\" is missing; `triage --write-baseline` writes one");
    }
    require_format(top, baseline_format);
    Baseline baseline;
    for (const Field& item : top.at("known").items(max_json_values)) {
      const Baseline::Entry entry{trimmed(item.at("fingerprint")), trimmed(item.at("reason")),
                                  text_or_empty(item, "finding")};
      // Joining two branches can repeat an entry, which does no harm.
      baseline.entries.emplace(entry.fingerprint, entry);
    }
    return baseline;
  } catch (const BadInput& error) {
    throw BadInput(file.string() + ": " + error.what());
  }
}

}  // namespace

const Baseline::Entry* Baseline::find(const std::string& fingerprint) const {
  const auto found = entries.find(fingerprint);
  return found == entries.end() ? nullptr : &found->second;
}

std::vector<Baseline::Entry> Baseline::not_met(std::span<const Report> reports) const {
  std::set<std::string_view> met;
  for (const Report& report : reports) met.insert(report.fingerprint());
  std::vector<Entry> missing;
  for (const auto& [fingerprint, entry] : entries) {
    if (!met.contains(fingerprint)) missing.push_back(entry);
  }
  return missing;
}

Baseline read_baseline(const fs::path& file) { return baseline_in(file, read_json_file(file)); }

Baseline write_baseline(const fs::path& file, std::span<const Report> findings,
                        const Baseline& known) {
  Json document{{"format", baseline_format}, {"known", Json::array()}};
  if (fs::is_regular_file(file) && !fs::is_empty(file)) document = read_json_file(file);
  const Baseline before = baseline_in(file, document);
  for (const Report& finding : findings) {
    if (before.find(finding.fingerprint()) != nullptr) continue;
    const Baseline::Entry* entry = known.find(finding.fingerprint());
    document["known"].push_back({{"fingerprint", finding.fingerprint()},
                                 {"finding", finding.target().name + ": " + title(finding)},
                                 {"reason", entry != nullptr ? entry->reason : unreviewed}});
  }
  write_atomically(file, format_json(document));
  return baseline_in(file, document);
}

bool is_baseline(const Json& document) {
  return document.is_object() && document.contains("known") && !document.contains("case") &&
         !document.contains("program");
}

bool Policy::fails(Verdict verdict, const std::string& fingerprint) const {
  const bool grave = fail_on == FailOn::warning ? is_finding(verdict) : is_error(verdict);
  return grave && baseline.find(fingerprint) == nullptr;
}

int Policy::exit_code(std::span<const Report> reports, bool trouble) const {
  if (trouble) return 2;
  return std::ranges::any_of(reports, [this](const Report& r) { return fails(r); }) ? 1 : 0;
}

}  // namespace jacfuzz
