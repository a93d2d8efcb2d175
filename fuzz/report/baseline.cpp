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
    Baseline baseline{.file = file};
    for (const Field& item : top.at("known").items(max_json_values)) {
      baseline.add({trimmed(item.at("fingerprint")), trimmed(item.at("reason")),
                    text_or_empty(item, "finding")});
    }
    return baseline;
  } catch (const BadInput& error) {
    throw BadInput(file.string() + ": " + error.what());
  }
}

bool is_of_the_first_scheme(std::string_view fingerprint) { return fingerprint.starts_with("v1-"); }

bool accepts(std::string_view entry, const Report& report) {
  return covers(entry, report.fingerprint()) || covers(entry, report.fingerprint_by_name()) ||
         entry == report.first_scheme_fingerprint();
}

Json entry_for(const Report& finding, Json entry) {
  entry["fingerprint"] = finding.fingerprint();
  entry["finding"] = finding.target().name + ": " + title(finding);
  if (!is_of_the_first_scheme(finding.fingerprint())) entry["trigger"] = finding.triggers().names();
  return entry;
}

Json document_in(const fs::path& file) {
  if (fs::is_regular_file(file) && !fs::is_empty(file)) return read_json_file(file);
  return {{"format", baseline_format}, {"known", Json::array()}};
}

Json upgraded(const Json& entries, std::span<const Report> findings) {
  Json list = Json::array();
  for (const Json& entry : entries) {
    const std::string fingerprint = trimmed(Field(entry["fingerprint"], "fingerprint"));
    const std::size_t before = list.size();
    for (const Report& finding : findings) {
      const bool outdated = is_of_the_first_scheme(fingerprint) ||
                            symptom_in(fingerprint) != symptom_in(finding.fingerprint());
      if (outdated && !is_of_the_first_scheme(finding.fingerprint()) &&
          accepts(fingerprint, finding))
        list.push_back(entry_for(finding, entry));
    }
    if (list.size() == before) list.push_back(entry);
  }
  return list;
}

}  // namespace

void Baseline::add(const Entry& entry) {
  // Joining two branches can repeat an entry, which does no harm.
  const Entry* same = find(entry.fingerprint);
  if (same == nullptr || same->fingerprint != entry.fingerprint)
    entries.emplace(symptom_in(entry.fingerprint), entry);
}

const Baseline::Entry* Baseline::find(std::string_view fingerprint) const {
  const Entry* found = nullptr;
  const auto [first, last] = entries.equal_range(symptom_in(fingerprint));
  for (auto item = first; item != last; ++item) {
    const Entry& entry = item->second;
    if (entry.fingerprint == fingerprint) return &entry;
    if (found == nullptr && covers(entry.fingerprint, fingerprint)) found = &entry;
  }
  return found;
}

const Baseline::Entry* Baseline::find(const Report& report) const {
  if (const Entry* entry = find(report.fingerprint())) return entry;
  if (const Entry* entry = find(report.fingerprint_by_name())) return entry;
  // The scheme v1 knew a lambda by its name alone.
  const std::string earlier = report.first_scheme_fingerprint();
  const Entry* entry = find(earlier);
  return entry != nullptr && entry->fingerprint == earlier ? entry : nullptr;
}

std::vector<Baseline::Entry> Baseline::not_met(std::span<const Report> reports) const {
  std::set<const Entry*> met;
  for (const Report& report : reports) {
    met.insert(find(report));
    const auto [first, last] = entries.equal_range(symptom_in(report.fingerprint()));
    for (auto item = first; item != last; ++item) {
      if (accepts(item->second.fingerprint, report)) met.insert(&item->second);
    }
  }
  std::vector<Entry> missing;
  for (const auto& [symptom, entry] : entries) {
    if (!met.contains(&entry)) missing.push_back(entry);
  }
  return missing;
}

Baseline read_baseline(const fs::path& file) {
  if (!fs::exists(file)) {
    throw BadInput(printable(file.string()) +
                   ": there is no such baseline; `triage --write-baseline FILE` writes one");
  }
  return baseline_in(file, read_json_file(file));
}

Baseline write_baseline(const fs::path& file, std::span<const Report> findings,
                        const Baseline& known, const std::string& reason) {
  const fs::path folder = fs::weakly_canonical(fs::absolute(file)).parent_path();
  make_folder(folder);
  const FolderLock lock(folder);
  Json document = document_in(file);
  baseline_in(file, document);
  document["known"] = upgraded(document["known"], findings);
  const Baseline before = baseline_in(file, document);
  for (const Report& finding : findings) {
    if (before.find(finding) != nullptr) continue;
    const Baseline::Entry* entry = known.find(finding);
    Json& added = document["known"].emplace_back(entry_for(finding, Json::object()));
    added["reason"] = entry != nullptr ? entry->reason : unreviewed;
  }
  for (Json& entry : document["known"]) {
    const auto is_its = [&](const Report& finding) {
      return entry["fingerprint"] == finding.fingerprint();
    };
    if (!reason.empty() && std::ranges::any_of(findings, is_its)) entry["reason"] = reason;
  }
  write_atomically(file, format_json(document));
  return baseline_in(file, document);
}

std::string baseline_text(const fs::path& file) { return format_json(document_in(file)); }

Json baseline_entry(const Report& finding) { return entry_for(finding, Json::object()); }

bool is_baseline(const Json& document) {
  return document.is_object() && document.contains("known") && !document.contains("case") &&
         !document.contains("program");
}

bool Policy::fails(const Report& report) const {
  const bool grave = fail_on == FailOn::warning ? is_finding(report.verdict()) : report.is_error();
  return grave && baseline.find(report) == nullptr;
}

int Policy::exit_code(std::span<const Report> reports, bool trouble) const {
  if (trouble) return 2;
  return std::ranges::any_of(reports, [this](const Report& r) { return fails(r); }) ? 1 : 0;
}

}  // namespace jacfuzz
