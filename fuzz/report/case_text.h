// A case as a few lines for people to read.
#pragma once

#include <string>
#include <vector>

#include "case/case.h"

namespace jacfuzz {

// A line for each input and step, then one that says what is differentiated. A tensor shows at most
// `max_elements` of its elements. The lines are safe to print.
std::vector<std::string> case_lines(const Case& c, int max_elements);

}  // namespace jacfuzz
