// Finds out what a finding needs, by taking each thing away in turn.
#pragma once

#include <functional>
#include <memory>

#include "generate/generator.h"
#include "minimise/minimise.h"
#include "report/trigger.h"

namespace jacfuzz {

// Makes a generator of fresh calls of an op. Null if there is none.
using CallsOf = std::function<std::unique_ptr<Generator>(const std::string& op)>;

struct TriggerOptions {
  // Only fresh calls can show that a shape, an option or an index matters. Without them that is
  // taken over from `recorded`, the triggers that the case's report had.
  CallsOf calls_of;
  Triggers recorded;
  std::function<void()> on_experiment;  // For a watchdog.
};

Triggers find_triggers(Target& target, const Finding& finding, const TriggerOptions& options = {});

// Those of zeros, ties, dtype and layout that the case has at all, whether they matter or not.
Triggers traits_of(const Case& c);

}  // namespace jacfuzz
