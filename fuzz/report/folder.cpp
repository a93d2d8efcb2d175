#include "report/folder.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "case/case_file.h"
#include "case/json_text.h"
#include "report/baseline.h"
#include "support/files.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

Report finding_in(const fs::path& file, Json document) {
  try {
    Report report(std::move(document));
    if (!is_finding(report.verdict())) {
      throw BadInput("verdict: " + std::string(name(report.verdict())) + " is not a finding");
    }
    report.path = file;
    return report;
  } catch (const BadInput& error) {
    throw BadInput(file.string() + ": " + error.what());
  }
}

class Loader {
 public:
  void add(const fs::path& path) {
    std::error_code error;
    if (fs::is_directory(path, error)) {
      add_folder(path);
    } else {
      add_file(path);
    }
  }

  LoadedReports finish() && {
    for (auto& [fingerprint, report] : by_fingerprint_) {
      loaded_.findings.push_back(std::move(report));
    }
    sort_findings(loaded_.findings);
    return std::move(loaded_);
  }

 private:
  void add_folder(const fs::path& folder) {
    for (const fs::path& file : list_files(folder, loaded_.problems)) {
      if (has_json_extension(file)) add_file(file);
    }
  }

  void add_file(const fs::path& file) {
    try {
      Json document = read_json_file(file);
      if (is_baseline(document)) return;
      const Report report = finding_in(file, std::move(document));
      const auto [kept, added] = by_fingerprint_.try_emplace(report.fingerprint(), report);
      if (!added) kept->second = merge_reports(kept->second, report);
    } catch (const BadInput& error) {
      loaded_.problems.emplace_back(error.what());
    }
  }

  std::map<std::string, Report> by_fingerprint_;
  LoadedReports loaded_;
};

}  // namespace

SavedReport save_report(const fs::path& folder, const Report& report) {
  make_folder(folder);
  const FolderLock lock(folder);
  // Merging with itself puts the fields in the order that every later merge gives them.
  SavedReport saved{merge_reports(report, report)};
  fs::path file = folder / file_name(report);
  const std::string stem = file.stem().string();
  std::optional<Report> stored;
  // A file that cannot be merged keeps its place, and the report takes the next number.
  for (int next = 2; fs::exists(fs::symlink_status(file)); ++next) {
    try {
      stored = finding_in(file, read_json_file(file));
      if (stored->fingerprint() == report.fingerprint()) break;
    } catch (const BadInput& error) {
      saved.problems.emplace_back(error.what());
    }
    stored.reset();
    file = folder / (stem + "." + std::to_string(next) + ".json");
  }

  saved.first = !stored;
  if (stored) saved.report = merge_reports(*stored, report);
  saved.report.path = file;
  const std::string text = format_json(saved.report.json());
  if (!stored || text != format_json(stored->json())) write_atomically(file, text);
  return saved;
}

LoadedReports load_reports(std::span<const fs::path> paths) {
  Loader loader;
  for (const fs::path& path : paths) loader.add(path);
  return std::move(loader).finish();
}

}  // namespace jacfuzz
