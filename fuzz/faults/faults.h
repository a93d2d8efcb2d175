// Planted faults: known-wrong rules that prove that the fuzzer finds what it claims to.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "jacfuzz/op.h"
#include "oracle/decide/verdict.h"

namespace jacfuzz {

struct Fault {
  std::string name;
  std::string op;
  std::string mechanism;
  std::string trigger;  // Empty if nearly any input shows the fault.
  Verdict verdict = Verdict::wrong_gradient;
  Modes modes;
  int order = 1;
  // Changes a copy of the op.
  std::function<void(Op&)> plant;
};

const std::vector<Fault>& all_faults();
// Null if there is none.
const Fault* find_fault(std::string_view name);
Catalogue with_fault(const Catalogue& catalogue, const Fault& fault);

}  // namespace jacfuzz
