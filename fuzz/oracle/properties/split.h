// The gradient of a training step must not depend on how its batch or its model is split.
#pragma once

#include "oracle/decide/verdict.h"

namespace jacfuzz {

// In place of a calling convention, in the findings of this property.
inline constexpr std::string_view split_convention = "split";

// What a step has left as the gradients: a tensor for each weight, for one rank after another.
// Where a rank does not hold an entry, it has that of a rank which does. With several ranks, a last
// tensor says for each entry which rank it came from.
struct Gradients {
  Values values;
  int ranks = 1;

  int weights() const { return static_cast<int>(values.tensors.size() - (ranks > 1)) / ranks; }
  const std::vector<double>& of(int rank, int weight) const {
    return values.tensors[rank * weights() + weight].data;
  }
};

Gradients gradients_of(Target& target, const Case& c);

// Holds the gradient under the case's cut against that of the whole batch on one rank.
Judgement judge_split(Target& target, const Case& c);

}  // namespace jacfuzz
