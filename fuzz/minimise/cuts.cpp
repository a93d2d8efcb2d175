#include "case/cut.h"
#include "minimise/split.h"

namespace jacfuzz {
namespace {

// The largest steps come first. All ranks keep the same number of micro-batches.
std::vector<MicroBatches> smaller_cuts(const Cut& cut) {
  const MicroBatches parts = micro_batches_of(cut);
  const int each = cut.parts_of_a_rank();
  std::vector<MicroBatches> found;
  for (const bool merges : {false, true}) {
    for (int gone = each - 1; gone >= (merges ? 1 : 0) && each > 1; --gone) {
      MicroBatches& kept = found.emplace_back();
      for (int k = 0; k < cut.parts(); ++k) {
        if (k % each != gone) {
          kept.push_back(parts[k]);
        } else if (merges) {
          kept.back().insert(kept.back().end(), parts[k].begin(), parts[k].end());
        }
      }
    }
  }
  for (int gone = 0; cut.is_even() && cut.sizes[0] > 1 && gone < cut.sizes[0]; ++gone) {
    for (std::vector<int>& part : found.emplace_back(parts)) part.erase(part.begin() + gone);
  }
  for (int k = 0; k < cut.parts(); ++k) {
    for (int gone = 0; cut.sizes[k] > 1 && gone < cut.sizes[k]; ++gone) {
      std::vector<int>& part = found.emplace_back(parts)[k];
      part.erase(part.begin() + gone);
    }
  }
  return found;
}

}  // namespace

Finding minimise_cut(Target& target, const Generator& generator, Finding finding) {
  int checks = 60;
  const auto holds = [&](const MicroBatches& parts) {
    Case c = with_micro_batches(finding.c, parts);
    return generator.admits(c) && --checks >= 0 && recurs_in(target, std::move(c), finding);
  };
  while (std::ranges::any_of(smaller_cuts(finding.c.cut.value_or(Cut{})), holds)) continue;
  return finding;
}

}  // namespace jacfuzz
