// Batches for a training step, each with a cut into micro-batches.
#pragma once

#include <memory>

#include "generate/generator.h"

namespace jacfuzz {

struct CutOptions {
  int micro_batches = 4;  // The most that a rank gets.
  int ranks = 1;
  bool replicated = false;
  bool equal_sizes = false;
  bool few_shapes = false;  // The framework compiles the step for each.
};

// The first size of the calls' signature has to count the samples.
std::unique_ptr<Generator> with_cuts(std::unique_ptr<Generator> calls, CutOptions options);
// A cut into micro-batches that are as equal as they can be. Empty if the options allow none.
std::optional<Cut> even_cut(int samples, const CutOptions& options);

}  // namespace jacfuzz
