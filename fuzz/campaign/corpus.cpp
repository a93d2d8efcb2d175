#include "campaign/corpus.h"

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>

#include "case/case_bytes.h"
#include "case/limits.h"
#include "search/guidance.h"
#include "support/files.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

namespace fs = std::filesystem;

std::string input_name(std::string_view bytes, Verdict verdict) {
  return std::string(name(verdict)) + "-" + to_hex(stable_hash(bytes));
}

// An input that another tool named is taken for `ok`.
Verdict verdict_in_name(const fs::path& path) {
  const std::string file = path.filename().string();
  const auto* found = std::ranges::find(verdict_names, file.substr(0, file.find('-')));
  return found == verdict_names.end() ? Verdict::ok
                                      : static_cast<Verdict>(found - verdict_names.begin());
}

}  // namespace

void save_input(const fs::path& corpus, std::string_view bytes, Verdict verdict) {
  const fs::path path = corpus / input_name(bytes, verdict);
  std::error_code absent;
  if (fs::file_size(path, absent) != bytes.size()) write_atomically(path, bytes);
}

std::size_t merge_inputs(const fs::path& corpus, std::span<const fs::path> inputs,
                         std::vector<std::string>& problems) {
  // Smallest first, each with the files that hold it.
  std::map<std::tuple<std::size_t, std::string, Verdict>, std::vector<fs::path>> copies;
  for (const fs::path& path : inputs) {
    std::string place;
    try {
      const std::string bytes = read_file(path, max_file_bytes);
      place = path.string() + ": ";
      decode_case(bytes);
      copies[{bytes.size(), bytes, verdict_in_name(path)}].push_back(path);
    } catch (const BadInput& error) {
      problems.push_back(place + error.what());
    }
  }

  const auto seen = std::make_unique<SeenFeatures>();
  std::size_t kept = 0;
  std::vector<fs::path> spare;
  for (const auto& [key, paths] : copies) {
    const auto& [size, bytes, verdict] = key;
    const Case c = decode_case(bytes);
    const bool keep = seen->add(c, {.verdict = verdict, .order = c.order});
    if (keep) {
      save_input(corpus, bytes, verdict);
      ++kept;
    }
    for (const fs::path& path : paths) {
      if (!keep || path.filename() != input_name(bytes, verdict)) spare.push_back(path);
    }
  }
  // Last, so that a merge that is cut short loses nothing.
  for (const fs::path& path : spare) {
    std::error_code elsewhere;
    if (fs::equivalent(fs::absolute(path).parent_path(), corpus, elsewhere)) fs::remove(path);
  }
  return kept;
}

}  // namespace jacfuzz
