// The triage page. Its markup, style and scripts are in page/.
#pragma once

#include <string>

#include "report/baseline.h"
#include "report/folder.h"

namespace jacfuzz {

// One file that needs no network.
std::string triage_html(const LoadedReports& reports, const Baseline& baseline);

}  // namespace jacfuzz
