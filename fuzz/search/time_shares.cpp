#include "search/time_shares.h"

namespace jacfuzz {

void TimeShares::charge(const std::string& op, double seconds) {
  spent_[op] += seconds;
  total_ += seconds;
}

bool TimeShares::has_used_its_share(const std::string& op) const {
  constexpr double most_shares = 3;
  constexpr double free_seconds = 0.5;
  const auto found = spent_.find(op);
  return found != spent_.end() &&
         found->second > free_seconds + most_shares * total_ / static_cast<double>(spent_.size());
}

}  // namespace jacfuzz
