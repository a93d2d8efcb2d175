// Judging a suspicion in full costs hundreds of calls. If one kind of suspicion keeps ending the
// same way, a campaign judges ever fewer of them.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "oracle/decide/verdict.h"

namespace jacfuzz {

class Backoff {
 public:
  bool worth_judging(const Case& c, const Suspicion& suspicion);
  void settled(const Case& c, const Suspicion& suspicion, const Judgement& judgement);

 private:
  struct History {
    int errors = 0;
    int false_alarms = 0;
    int skipped = 0;  // Since the last that was judged.
  };
  std::map<std::pair<std::string, int>, History> histories_;
};

}  // namespace jacfuzz
