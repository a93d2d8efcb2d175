// The sums of the jobs' ledgers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "case/json_text.h"
#include "search/ledger.h"

namespace jacfuzz {

VerdictCounts sum_verdicts(std::span<const Ledger* const> ledgers);
// A row for each op in scope, and for any other that a case named. Sorted by name.
std::vector<OpReach> sum_reach(std::span<const Ledger* const> ledgers,
                               const std::vector<std::string>& scope);

// {verdict: count}, for those that occurred.
Json verdicts_to_json(const VerdictCounts& verdicts);

}  // namespace jacfuzz
