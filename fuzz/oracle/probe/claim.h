// What a mode says that the Jacobian is.
#pragma once

#include <vector>

#include "oracle/probe/subject.h"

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

// The answer to unit directions, with `results` arranged as the block's entries.
Answer claim(const Subject& subject, Mode mode, const Block& block, const Query& how = {});

// At each point, the row or column of the Jacobian that holds a partial derivative. NaN if the mode
// fails. `varies_directions` gives each a direction that rounds in another way, and scales the
// answer back.
Matrix answers_at(const Subject& subject, const Partial& partial, const Matrix& points,
                  bool varies_directions = false);
// Only the partial derivative itself.
std::vector<double> entries_at(const Subject& subject, const Partial& partial, const Matrix& points,
                               bool varies_directions = false);

// Whether the value that a mode computed on its way is not that of the plain call.
bool primal_differs(const Subject& subject, const Answer& answer);
// Of values that are as many, and not none.
Witness largest_difference(Mode mode, std::span<const double> plain, std::span<const double> other);
// Of one entry of an answer to a random direction.
Witness witness_along_a_direction(Mode mode, int entry, double got, double expected);
// Where two answers to the same query differ by far more than any order of summing explains.
std::optional<Witness> gross_difference(const Subject& subject, Mode mode, const Answer& first,
                                        const Answer& second);

}  // namespace jacfuzz
