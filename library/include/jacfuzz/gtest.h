// Assertions for GoogleTest's EXPECT_TRUE and ASSERT_TRUE.
#pragma once

#include <gtest/gtest.h>

#include <iostream>

#include "jacfuzz/jacfuzz.h"
#include "jacfuzz/objective.h"

namespace jacfuzz {

// Fuzzes until the first error, whose message shows the minimal input. A run that checks nothing
// fails too. Warnings go to std::cerr, one line for each.
inline testing::AssertionResult gradients_hold(const BlackBox& f, std::string_view signature,
                                               FuzzOptions options = {}) {
  options.fail_fast = true;
  try {
    const FuzzResult result = fuzz(f, signature, options);
    for (const CheckResult& warning : result.warnings)
      std::cerr << "jacfuzz: warning: " << warning.summary << '\n';
    return testing::AssertionResult(result.errors.empty()) << "\n" << result;
  } catch (const BadInput& error) {
    return testing::AssertionFailure() << error.what();
  }
}

// Only the verdict `ok` passes, so a point that decides nothing does not.
inline testing::AssertionResult is_ok(const CheckResult& result) {
  return testing::AssertionResult(result.ok()) << "\n" << result;
}

}  // namespace jacfuzz
