// Making a case costs far less than checking it, so a campaign checks the most novel of several.
#pragma once

#include <functional>
#include <vector>

#include "generate/features.h"

namespace jacfuzz {

class Novelty {
 public:
  // The candidate whose traits have been chosen least often, for what its check will cost.
  Case choose(int candidates, const std::function<Case()>& make);

 private:
  std::vector<int> chosen_ = std::vector<int>(feature_count);
};

}  // namespace jacfuzz
