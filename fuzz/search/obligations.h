// A run on a user's function passes only if it has met each of its obligations, by cases that could
// have refuted it: the modes, orders and dtypes that were asked for, each input, each size and the
// example.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "generate/generator.h"
#include "search/ledger.h"

namespace jacfuzz {

// What the user has asked for. Each of these needs cases that passed.
struct Demands {
  Modes modes;
  int order = 1;
  std::vector<DType> dtypes;
  bool example = false;
  std::string unmet_variation;  // One that was asked for and not checked, with the reason.
  bool from_python = false;     // Messages name the options as that package has them.
};

// Each of the lists has only what enough cases have passed in.
struct Coverage {
  std::vector<std::string> modes;
  std::vector<int> orders;
  std::vector<std::string> dtypes;
  std::map<std::string, std::int64_t> passes;   // For each mode, order and dtype that had any.
  std::map<std::string, int> sizes;             // The largest value of each that has passed.
  std::map<std::string, std::string> left_out;  // What, and why.
};

void count_coverage(Ledger& ledger, const Generator& generator, const Case& c,
                    const Judgement& judgement);
Coverage coverage_of(const Ledger& ledger);

// Why a run has not passed. Empty if it has, or if it has found an error.
std::string shortfall(const Ledger& ledger, const Demands& demands, const std::string& function);

}  // namespace jacfuzz
