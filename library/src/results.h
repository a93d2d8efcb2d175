// Reports as the library's callers see them.
#pragma once

#include "jacfuzz/black_box.h"
#include "report/report.h"

namespace jacfuzz {

CheckResult to_result(const BlackBox& f, const Report& report);

// Throws BadInput unless both are finite and not negative.
Tolerance to_tolerance(double rtol, double atol);

}  // namespace jacfuzz
