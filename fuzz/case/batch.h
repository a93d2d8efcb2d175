// The items of a case that is mapped over a batch.
#pragma once

#include <span>

#include "case/case.h"

namespace jacfuzz {

// The length of the mapped axes.
int batch_size(const Case& c);
// One item of a mapped case, without the vmap.
Case slice_of(const Case& c, int item);
// The case that maps over these, which differ only in their data. Inputs that differ are mapped;
// if none does, all float inputs are.
Case stacked(std::span<const Case> items);

}  // namespace jacfuzz
