// Counts the work of an adapter, in the seconds that it takes on a usual machine.
#pragma once

#include <set>
#include <string>

#include "target/pipe/messages.h"

namespace jacfuzz {

class WorkCounter {
 public:
  // For a query about the case that has `plain` as its values.
  // It is `compiled` if the framework runs it as one program.
  void count(const Hello& hello, bool compiled, const Case& c, const Values& plain,
             const Query& query, int rows);
  // Adds what the answer to such a query says about a costly derivative rule.
  static void count_rule(const Hello& hello, bool compiled, const Answer& answer, int rows);

 private:
  std::set<std::string> traced_;
};

}  // namespace jacfuzz
