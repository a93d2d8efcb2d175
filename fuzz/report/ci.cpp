#include "report/ci.h"

#include <algorithm>
#include <numeric>

#include "support/text.h"

namespace jacfuzz {

std::int64_t all_cases(const VerdictCounts& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
}

std::int64_t decided_cases(const VerdictCounts& counts) {
  std::int64_t decided = 0;
  for (std::size_t v = 0; v < counts.size(); ++v) {
    if (is_decided(static_cast<Verdict>(v))) decided += counts[v];
  }
  return decided;
}

std::string describe(const VerdictCounts& counts) {
  std::vector<std::size_t> verdicts(counts.size());
  std::iota(verdicts.begin(), verdicts.end(), 0);
  std::sort(verdicts.begin(), verdicts.end(), [&counts](std::size_t a, std::size_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : a < b;
  });
  std::vector<std::string> parts;
  for (const std::size_t v : verdicts) {
    if (counts[v] == 0) break;
    parts.push_back(std::to_string(counts[v]) + " " + std::string(verdict_names[v]));
  }
  return parts.empty() ? "no cases" : join(parts, ", ");
}

}  // namespace jacfuzz
