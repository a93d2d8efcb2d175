// Keeps a campaign on a slow target from settling the same suspicion over and over.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "oracle/oracle.h"

namespace jacfuzz {

class Backoff {
 public:
  // True until the suspicion has been confirmed ten times for one of the case's ops, and then ever
  // more rarely.
  bool worth_settling(const Case& c, const Suspicion& suspicion);
  void confirmed(const std::string& op, const Suspicion& suspicion);

 private:
  struct History {
    int confirmed = 0;
    int skipped = 0;  // Since it was last settled.
  };
  std::map<std::pair<std::string, int>, History> histories_;
};

}  // namespace jacfuzz
