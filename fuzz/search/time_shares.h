// A few of a framework's functions take a hundred times as long to compile or run as the rest.
// They must not take the campaign's time from them.
#pragma once

#include <map>
#include <string>

namespace jacfuzz {

class TimeShares {
 public:
  void charge(const std::string& op, double seconds);
  // Never true of all the ops that were charged.
  bool has_used_its_share(const std::string& op) const;

 private:
  std::map<std::string, double> spent_;
  double total_ = 0;
};

}  // namespace jacfuzz
