// Many of a framework's calls take a mixture of dtypes only by accident: for a scalar, an empty
// tensor or a single element, or with a value that is not the promoted call's.
#pragma once

#include <map>
#include <string>

#include "generate/generator.h"
#include "target/target.h"

namespace jacfuzz {

class Mixtures {
 public:
  // Asks the target once for each function and list of dtypes.
  bool is_an_accident(Target& target, const Generator& generator, const Case& c);

 private:
  std::map<std::string, bool> accidents_;
};

}  // namespace jacfuzz
