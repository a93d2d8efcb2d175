// The target that the command line names.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jacfuzz/op.h"
#include "target/target.h"

namespace jacfuzz {

struct TargetChoice {
  std::string name = "engine";
  std::string fault;
  bool named = false;  // By the user, and not by default.
  std::string python;
  std::string functions;  // A user's table.
  std::optional<double> timeout;

  bool is_engine() const { return name == "engine"; }
  // The seconds after which a call has hung. A framework may have to compile first.
  double hang_seconds() const { return timeout.value_or(is_engine() ? 10 : 30); }
  // Throws BadInput for an unknown target or fault. Starts nothing.
  void validate() const;
  // While `stop` returns true, a framework's calls end at once.
  std::unique_ptr<Target> open(const Catalogue& catalogue, std::function<bool()> stop = {}) const;
};

// What a campaign can generate for: the ops that both have, in the catalogue's order and with its
// families, and then the functions that the target describes.
std::vector<OpInfo> offered_ops(const Target& target, const Catalogue& catalogue);

}  // namespace jacfuzz
