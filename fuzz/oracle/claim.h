// What a mode says that the Jacobian is.
#pragma once

#include <vector>

#include "oracle/subject.h"

namespace jacfuzz {

// A part of the Jacobian. Its matrices have a row for each input and a column for each output, so
// that a row is what one tangent or one finite difference gives.
struct Block {
  std::vector<int> inputs;
  std::vector<int> outputs;
  bool whole = true;  // Nothing finite is left out.

  int rows() const { return static_cast<int>(inputs.size()); }
  int cols() const { return static_cast<int>(outputs.size()); }
};

// Leaves out the inputs and outputs that are not finite.
Block block_of(const Subject& subject, Range inputs, Range outputs);
inline Block whole_block(const Subject& subject) {
  return block_of(subject, {0, subject.inputs()}, {0, subject.outputs()});
}

Matrix unit_vectors(std::span<const int> positions, int length);

// The answer to unit seeds, with `results` arranged as the block's entries.
Answer claim(const Subject& subject, Mode mode, const Block& block, Arithmetic arithmetic = {});

}  // namespace jacfuzz
