#include "oracle/claim.h"

#include "oracle/combine.h"

namespace jacfuzz {
namespace {

std::vector<int> finite_positions(std::span<const double> values, Range range) {
  std::vector<int> positions;
  positions.reserve(range.last - range.first);
  for (int k = range.first; k < range.last; ++k) {
    if (std::isfinite(values[k])) positions.push_back(k);
  }
  return positions;
}

}  // namespace

Block block_of(const Subject& subject, Range inputs, Range outputs) {
  return {finite_positions(subject.point(), inputs), finite_positions(subject.value(), outputs),
          inputs.last - inputs.first == subject.inputs() &&
              outputs.last - outputs.first == subject.outputs()};
}

Matrix unit_vectors(std::span<const int> positions, int length) {
  Matrix vectors(static_cast<int>(positions.size()), length);
  for (int row = 0; row < vectors.rows; ++row) vectors(row, positions[row]) = 1;
  return vectors;
}

Answer claim(const Subject& subject, Mode mode, const Block& block, Arithmetic arithmetic) {
  const bool forward = mode == Mode::forward;
  const Matrix seeds = forward ? unit_vectors(block.inputs, subject.inputs())
                               : unit_vectors(block.outputs, subject.outputs());
  Answer answer = subject.derivative(mode, seeds, arithmetic);
  if (!usable(answer) || (forward && block.cols() == subject.outputs())) return answer;
  Matrix entries(block.rows(), block.cols());
  for (int row = 0; row < entries.rows; ++row) {
    for (int col = 0; col < entries.cols; ++col) {
      entries(row, col) = forward ? answer.results(row, block.outputs[col])
                                  : answer.results(col, block.inputs[row]);
    }
  }
  answer.results = std::move(entries);
  return answer;
}

}  // namespace jacfuzz
