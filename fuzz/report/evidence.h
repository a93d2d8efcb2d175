// The numbers behind a judgement, gathered for its report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/decide/verdict.h"
#include "report/pattern.h"

namespace jacfuzz {

struct Mismatch {
  int count = 0;  // The entries in which some mode is off.
  int total = 0;
  double max_abs = 0;  // Infinite if a mode is not finite there.
  double max_rel = 0;

  struct Entry {
    Mode mode;
    int row;
    int column;
    Element output;  // Its name is empty for a random cotangent.
    // One for each order; empty for a random tangent.
    std::vector<Element> inputs;
    double got;
    double expected;
    std::vector<Element> tied;  // Inputs that move together with the last one.
    bool in_f64 = false;        // `got` comes from the same rules in f64, for a low-precision case.
    bool of_a_value = false;    // It is an element of a result, and has no inputs.
    // Flat: of the output, of an input for each order, and of those tied to the last. Empty if any
    // is along a random direction.
    std::vector<int> positions;
  };
  std::optional<Entry> worst;
  std::string pattern;  // A sentence on what the mistake looks like, if the numbers allow one.
};

struct Evidence {
  std::vector<Tensor> values;
  // A row for each output element and a column for each input element. Absent for a mode that
  // gave no answer; an undecided entry of `numeric` is NaN.
  std::optional<Matrix> reverse;
  std::optional<Matrix> forward;
  std::optional<Matrix> numeric;
  // If set, the Jacobian was too large, and entry (a, b) of each matrix above is instead
  // cotangent a * Jacobian * tangent b, for random directions that follow from the case's
  // probe_seed.
  bool directional = false;
  bool mixes_items = false;  // A batch of directions gives the right results in the wrong order.
  Mismatch mismatch;
};

// At the judgement's order if that is a finding, and otherwise at order 1. Calls no mode that the
// judgement says has crashed or hung.
Evidence gather_evidence(Target& target, const Case& c, const Judgement& judgement);

}  // namespace jacfuzz
