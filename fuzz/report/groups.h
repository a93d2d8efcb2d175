// Folds findings that are likely to be one fault.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/report.h"

namespace jacfuzz {

struct Group {
  std::string id;                    // From the fingerprint of its first finding.
  std::vector<std::size_t> members;  // Positions among the findings, ascending.
};

// In the order of their first members.
std::vector<Group> group_findings(std::span<const Report> findings);
// The id of each finding's group.
std::vector<std::string> group_ids(std::span<const Group> groups);

}  // namespace jacfuzz
