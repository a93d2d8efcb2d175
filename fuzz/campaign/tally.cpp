#include "campaign/tally.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace jacfuzz {
namespace {

void add(VerdictCounts& sum, const VerdictCounts& part) {
  std::ranges::transform(sum, part, sum.begin(), std::plus<>());
}

}  // namespace

VerdictCounts sum_verdicts(std::span<const Ledger* const> ledgers) {
  VerdictCounts sum{};
  for (const Ledger* ledger : ledgers) add(sum, ledger->verdicts);
  return sum;
}

std::vector<OpReach> sum_reach(std::span<const Ledger* const> ledgers,
                               const std::vector<std::string>& scope) {
  std::map<std::string_view, Ledger::OpRow> sums;
  for (const std::string& op : scope) sums[op] = {};
  for (const Ledger* ledger : ledgers) {
    for (const Ledger::OpRow& row : ledger->ops()) {
      // The body of a control-flow step may use ops from outside the scope.
      const auto found = sums.find(row.name.view());
      if (found == sums.end()) continue;
      Ledger::OpRow& sum = found->second;
      add(sum.verdicts, row.verdicts);
      sum.dtypes |= row.dtypes;
      sum.orders |= row.orders;
    }
  }
  const auto has = [](unsigned bits, auto bit) {
    return (bits >> static_cast<unsigned>(bit) & 1U) != 0;
  };
  std::vector<OpReach> reach;
  for (const auto& [op, sum] : sums) {
    OpReach& row = reach.emplace_back(OpReach{std::string(op), sum.verdicts});
    for (const DType dtype : float_dtypes) {
      if (has(sum.dtypes, dtype)) row.dtypes.push_back(dtype);
    }
    for (int order = 1; order <= max_order; ++order) {
      if (has(sum.orders, order)) row.orders.push_back(order);
    }
  }
  return reach;
}

Json verdicts_to_json(const VerdictCounts& verdicts) {
  Json json = Json::object();
  for (std::size_t v = 0; v < verdicts.size(); ++v) {
    if (verdicts[v] > 0) json[std::string(verdict_names[v])] = verdicts[v];
  }
  return json;
}

}  // namespace jacfuzz
