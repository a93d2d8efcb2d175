#include "campaign/target_choice.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "faults/faults.h"
#include "support/text.h"
#include "target/engine/engine_target.h"
#include "target/pipe/function_table.h"
#include "target/pipe/worker.h"

namespace jacfuzz {

void TargetChoice::validate() const {
  std::vector<std::string> targets = framework_names();
  targets.insert(targets.begin(), "engine");
  if (std::ranges::find(targets, name) == targets.end()) {
    throw BadInput("--target: " + unknown_name("target", name, targets));
  }
  if (!functions.empty()) {
    if (is_engine()) throw BadInput("--functions: name the table's framework with --target");
    read_function_table(functions);
  }
  if (fault.empty()) return;
  if (!is_engine()) throw BadInput("--fault: a fault can be planted only in the engine");
  if (find_fault(fault) == nullptr) {
    std::vector<std::string> faults;
    for (const Fault& known : all_faults()) faults.push_back(known.name);
    throw BadInput("--fault: " + unknown_name("fault", fault, faults));
  }
}

std::unique_ptr<Target> TargetChoice::open(const Catalogue& catalogue,
                                           std::function<bool()> stop) const {
  validate();
  if (!is_engine()) {
    return make_framework_target({name, python, hang_seconds(), std::move(stop),
                                  functions.empty() ? "" : std::filesystem::absolute(functions)});
  }
  if (fault.empty()) return make_engine_target(catalogue);
  return make_engine_target(with_fault(catalogue, *find_fault(fault)), fault);
}

std::vector<OpInfo> offered_ops(const Target& target, const Catalogue& catalogue) {
  std::vector<OpInfo> ops;
  for (const Catalogue::Entry& entry : catalogue.entries()) {
    const auto found = std::ranges::find(target.ops(), entry.op->name, &OpInfo::name);
    if (found != target.ops().end()) ops.push_back({found->name, entry.family, found->differences});
  }
  std::ranges::copy_if(target.ops(), std::back_inserter(ops),
                       [](const OpInfo& op) { return !op.signatures.empty(); });
  return ops;
}

}  // namespace jacfuzz
