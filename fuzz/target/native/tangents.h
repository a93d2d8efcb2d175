// Gives the calls that a generator makes the tangents of their arguments. See chart.h.
#pragma once

#include <memory>

#include "generate/generator.h"
#include "jacfuzz/black_box.h"

namespace jacfuzz {

// The function must outlive the result.
std::unique_ptr<Generator> with_tangents(const BlackBox& f, std::unique_ptr<Generator> calls);

}  // namespace jacfuzz
