// Edits of a case whose batch is cut into micro-batches.
#pragma once

#include "case/case.h"
#include "case/field.h"

namespace jacfuzz {

inline constexpr int max_ranks = 16;

// For each micro-batch, the positions of its samples in the batch.
using MicroBatches = std::vector<std::vector<int>>;

// The length of the first axis that all arguments share, or 0 if they share none.
int sample_count(const Case& c);
MicroBatches micro_batches_of(const Cut& cut);
// The case with these micro-batches, which may leave samples out or repeat them.
Case with_micro_batches(Case c, const MicroBatches& parts);
// The same samples as one batch on one rank.
Case uncut(Case c);
// Such as "micro-batches of 2 and 1 samples".
std::string in_words(const Cut& cut);

Json cut_to_json(const Cut& cut);
Cut read_cut(const Field& field, int samples);

}  // namespace jacfuzz
