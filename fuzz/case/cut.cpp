#include "case/cut.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "case/axes.h"
#include "case/limits.h"
#include "support/text.h"

namespace jacfuzz {

int sample_count(const Case& c) {
  std::optional<int> count;
  for (const Input& input : c.inputs) {
    if (input.role.weight) continue;
    const int own = input.tensor.shape.rank() > 0 ? input.tensor.shape[0] : 0;
    if (count.value_or(own) != own) return 0;
    count = own;
  }
  return count.value_or(0);
}

MicroBatches micro_batches_of(const Cut& cut) {
  MicroBatches parts;
  int first = 0;
  for (const int size : cut.sizes) {
    std::vector<int>& part = parts.emplace_back(size);
    std::iota(part.begin(), part.end(), std::exchange(first, first + size));
  }
  return parts;
}

Case with_micro_batches(Case c, const MicroBatches& parts) {
  Cut cut = c.cut.value_or(Cut{});
  cut.sizes.clear();
  std::vector<int> samples;
  for (const std::vector<int>& part : parts) {
    cut.sizes.push_back(static_cast<int>(part.size()));
    samples.insert(samples.end(), part.begin(), part.end());
  }
  c.cut = std::move(cut);
  for (Input& input : c.inputs) {
    if (!input.role.weight) input.tensor = items_along(input.tensor, 0, samples);
  }
  return c;
}

Case uncut(Case c) {
  c.cut.reset();
  return c;
}

std::string in_words(const Cut& cut) {
  const auto of_shard = [&](int shard) {
    const int count = cut.parts_of_a_rank();
    const int last = cut.sizes[(shard + 1) * count - 1];
    if (count == 1) return std::to_string(last) + (last == 1 ? " sample" : " samples");
    std::vector<std::string> sizes;
    for (int k = 0; k + 1 < count; ++k)
      sizes.push_back(std::to_string(cut.sizes[shard * count + k]));
    return "micro-batches of " + join(sizes, ", ") + " and " + std::to_string(last) + " samples";
  };
  if (cut.ranks == 1) return of_shard(0);
  if (cut.replicated) return of_shard(0) + " on all " + std::to_string(cut.ranks) + " ranks";
  std::vector<std::string> shards;
  shards.reserve(cut.ranks);
  for (int rank = 0; rank < cut.ranks; ++rank)
    shards.push_back(of_shard(rank) + " on rank " + std::to_string(rank));
  return join(shards, ", and ");
}

Json cut_to_json(const Cut& cut) {
  std::vector<int> ids;
  for (int part = 0; part < cut.parts(); ++part) ids.insert(ids.end(), cut.sizes[part], part);
  return {{"segment_ids", ids}, {"ranks", cut.ranks}, {"replicated", cut.replicated}};
}

Cut read_cut(const Field& field, int samples) {
  field.allow_only({"segment_ids", "ranks", "replicated"});
  Cut cut;
  if (const auto ranks = field.find("ranks"))
    cut.ranks = static_cast<int>(ranks->integer(1, max_ranks));
  if (const auto replicated = field.find("replicated")) cut.replicated = replicated->flag();
  const Field ids = field.at("segment_ids");
  for (const Field& id : ids.items(max_case_elements)) {
    if (id.integer(std::max(cut.parts() - 1, 0), cut.parts()) == cut.parts())
      cut.sizes.push_back(0);
    ++cut.sizes.back();
  }
  if (samples == 0 || std::reduce(cut.sizes.begin(), cut.sizes.end()) != samples)
    ids.fail("expected one for each sample along the first axis of every argument");
  if (cut.parts() % cut.shards() != 0) ids.fail("each rank needs the same number of micro-batches");
  return cut;
}

}  // namespace jacfuzz
