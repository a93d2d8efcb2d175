// The counts of a campaign.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "case/limits.h"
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

  // Of one obligation, such as a mode, a dtype or an input.
  struct Passes {
    std::int64_t tried;
    std::int64_t passed;
    std::int64_t inconclusive;
    ShortText<256> why;  // The last case did not pass.

    void count(bool has_passed, const Judgement& judgement) {
      ++tried;
      passed += has_passed ? 1 : 0;
      inconclusive += !has_passed && judgement.verdict == Verdict::inconclusive ? 1 : 0;
      if (has_passed || judgement.verdict == Verdict::ok) return;
      const std::string verdict(jacfuzz::name(judgement.verdict));
      if (!judgement.detail.empty()) why = verdict + ": " + judgement.detail;
      if (why.view().empty()) why = verdict;
    }
  };
  struct InputRow {
    ShortText<128> name;
    Passes passes;
  };
  struct Size {
    ShortText<64> name;
    int largest;  // That has passed.
    // These count the large cases in which this was the longest size, if the function accepted
    // them: how many were decided, and the longest decided and undecided lengths.
    Passes large;
    int longest_decided;
    int longest_undecided;
    bool unsupported;  // The target has declined one.
  };
  struct LeftOut {
    ShortText<128> what;
    ShortText<512> why;
  };

  std::int64_t runs;
  bool has_found_an_error;
  VerdictCounts verdicts;
  // For each verdict that decides nothing, the oracle's reason for the last such case.
  std::array<ShortText<640>, verdict_names.size()> details;
  std::array<Passes, 3> modes;  // Reverse, forward and vmap.
  std::array<Passes, max_order> orders;
  std::array<Passes, float_dtypes.size()> dtypes;
  Passes compiled;  // Here any decided case counts as passed.
  Passes example;   // And so it does here.
  std::array<InputRow, max_case_inputs> inputs;
  std::array<LeftOut, 32> left_out;
  std::array<LeftOut, 32> unmet;  // The obligations that the target says it cannot meet.
  std::array<Size, 128> sizes;
  ShortText<64> cut_short;  // What was still unchecked when `seconds` ran out.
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
