// The counts of a campaign.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "report/ci.h"
#include "support/short_text.h"

namespace jacfuzz {

// Holds no pointer and starts as all zeros, so that it can lie in memory that outlives a crash.
struct Ledger {
  struct OpRow {
    ShortText<128> name;
    VerdictCounts verdicts;
    unsigned dtypes;  // A bit for each DType.
    unsigned orders;
  };
  struct FindingRow {
    ShortText<48> fingerprint;
    Verdict verdict;
    std::int64_t hits;
    std::int64_t first_run;  // From 1.
  };

  // Of one mode, order or dtype.
  struct Passes {
    std::int64_t tried;
    std::int64_t passed;
    std::int64_t inconclusive;
    ShortText<256> why;  // The last case did not pass.
  };
  struct Size {
    ShortText<64> name;
    int largest;  // That has passed.
  };
  struct LeftOut {
    ShortText<128> what;
    ShortText<256> why;
  };

  std::int64_t runs;
  VerdictCounts verdicts;
  // For each verdict that decides nothing, the oracle's reason for the last such case.
  std::array<ShortText<640>, verdict_names.size()> details;
  std::array<Passes, 3> modes;  // Reverse, forward and vmap.
  std::array<Passes, max_order> orders;
  std::array<Passes, float_dtypes.size()> dtypes;
  Passes compiled;  // Here any decided case counts as passed.
  std::array<LeftOut, 32> left_out;
  std::array<Size, 128> sizes;
  bool cut_short;  // The clock ended the run before it had done what a pass needs.
  // Generated cases that the target called malformed, or on which its adapter failed. They count as
  // `inconclusive`.
  std::int64_t malformed;
  ShortText<256> last_malformed;
  std::size_t op_count;
  std::size_t finding_count;
  std::array<OpRow, 8192> op_rows;
  std::array<FindingRow, 32768> finding_rows;

  std::span<const OpRow> ops() const { return {op_rows.data(), op_count}; }
  std::span<const FindingRow> findings() const { return {finding_rows.data(), finding_count}; }
};

}  // namespace jacfuzz
