#include "search/coverage.h"

#include <algorithm>

#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr std::int64_t most_needed = 10;
constexpr std::int64_t runs_for_each_needed = 16;
// Where nearly all evidence decides nothing, the few passes are the cases with nothing to show.
constexpr std::int64_t most_inconclusive_for_each = 9;

constexpr std::array<Modes, 3> each_mode{Modes{.reverse = true}, Modes{.forward = true},
                                         Modes{.vmap = true}};

std::int64_t needed(const Ledger& ledger) {
  return std::clamp<std::int64_t>(ledger.runs / runs_for_each_needed, 1, most_needed);
}

bool is_enough(const Ledger& ledger, const Ledger::Passes& passes) {
  return passes.passed >= needed(ledger) &&
         passes.inconclusive <= most_inconclusive_for_each * passes.passed;
}

void count(Ledger::Passes& passes, bool passed, const Judgement& judgement) {
  ++passes.tried;
  passes.passed += passed ? 1 : 0;
  passes.inconclusive += !passed && judgement.verdict == Verdict::inconclusive ? 1 : 0;
  if (!passed && judgement.verdict != Verdict::ok &&
      (!judgement.detail.empty() || passes.why.view().empty()))
    passes.why = std::string(name(judgement.verdict)) +
                 (judgement.detail.empty() ? "" : ": " + judgement.detail);
}

void note_left_out(Ledger& ledger, const std::string& what, const std::string& why) {
  for (Ledger::LeftOut& row : ledger.left_out) {
    if (row.what.view() == what) return;
    if (!row.what.view().empty()) continue;
    row.what = what;
    row.why = why;
    return;
  }
}

std::string order_name(int order) { return "order " + std::to_string(order); }

std::string causes(const Ledger& ledger) {
  std::string text;
  for (std::size_t v = 0; v < verdict_names.size(); ++v) {
    if (ledger.verdicts[v] == 0) continue;
    const std::string_view detail = ledger.details[v].view();
    text += "\n  " + std::to_string(ledger.verdicts[v]) + " " + std::string(verdict_names[v]) +
            (detail.empty() ? "" : ": " + printable(detail));
  }
  return text;
}

}  // namespace

void count_coverage(Ledger& ledger, const Generator& generator, const Case& c,
                    const Judgement& judgement) {
  const std::vector<int> sizes =
      judgement.verdict == Verdict::ok ? generator.sizes_of(c) : std::vector<int>();
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (sizes[k] > ledger.sizes[k].largest) ledger.sizes[k].name = generator.size_names()[k];
    ledger.sizes[k].largest = std::max(ledger.sizes[k].largest, sizes[k]);
  }
  const Checked& checked = judgement.checked;
  for (std::size_t k = 0; k < each_mode.size(); ++k) {
    if (!each_mode[k].vmap || !c.vmap.empty())
      count(ledger.modes[k], (checked.passed & each_mode[k]).any(), judgement);
  }
  for (int order = 1; order <= c.order; ++order)
    count(ledger.orders[order - 1], checked.orders >= order, judgement);
  for (std::size_t k = 0; k < float_dtypes.size(); ++k) {
    const auto has_it = [&](const Input& input) { return input.tensor.dtype == float_dtypes[k]; };
    if (std::ranges::any_of(c.inputs, has_it))
      count(ledger.dtypes[k], checked.passed.any(), judgement);
  }
  for (const auto& [what, why] : checked.left_out) note_left_out(ledger, what, why);
}

Coverage coverage_of(const Ledger& ledger) {
  Coverage coverage;
  for (const Ledger::Size& size : ledger.sizes) {
    if (size.largest > 0) coverage.sizes.emplace(size.name.view(), size.largest);
  }
  for (const Ledger::LeftOut& row : ledger.left_out) {
    if (!row.what.view().empty()) coverage.left_out.emplace(row.what.view(), row.why.view());
  }
  const auto add = [&](const std::string& what, const Ledger::Passes& passes) {
    if (passes.passed > 0) coverage.passes[what] = passes.passed;
    if (is_enough(ledger, passes)) {
      // It is checked, if not in every case.
      if (auto node = coverage.left_out.extract(what))
        coverage.left_out[what + " in some cases"] = node.mapped();
      return true;
    }
    if (passes.tried > 0) {
      const std::string_view why = passes.why.view();
      coverage.left_out.emplace(what, std::to_string(passes.passed) + " of " +
                                          counted(passes.tried, "case") + " passed" +
                                          (why.empty() ? "" : " (" + std::string(why) + ")"));
    }
    return false;
  };
  for (std::size_t k = 0; k < each_mode.size(); ++k) {
    const std::string mode = each_mode[k].names()[0];
    if (add(mode, ledger.modes[k])) coverage.modes.push_back(mode);
  }
  for (int order = 1; order <= max_order; ++order) {
    if (add(order_name(order), ledger.orders[order - 1])) coverage.orders.push_back(order);
  }
  for (std::size_t k = 0; k < float_dtypes.size(); ++k) {
    const std::string dtype(name(float_dtypes[k]));
    if (add(dtype, ledger.dtypes[k])) coverage.dtypes.push_back(dtype);
  }
  return coverage;
}

std::string shortfall(const Ledger& ledger, const Demands& demands, const std::string& function) {
  const Coverage coverage = coverage_of(ledger);
  const std::string run = " in " + counted(ledger.runs, "run") + " of " + function;
  if (coverage.passes.empty() &&
      coverage.left_out.count("reverse") + coverage.left_out.count("forward") > 0 &&
      ledger.verdicts[static_cast<int>(Verdict::unsupported)] == 0)
    return "nothing was checked" + run + ". Does the signature describe what it takes?" +
           causes(ledger);

  std::vector<std::string> missing;
  const auto demand = [&](bool met, const std::string& what, const std::string& phrase) {
    if (met) return;
    const auto why = coverage.left_out.find(what);
    missing.push_back(
        (coverage.passes.contains(what) ? "too little" : "nothing") + (" was checked " + phrase) +
        ": " + (why == coverage.left_out.end() ? "no case reached it" : printable(why->second)));
  };
  for (const std::string& mode : demands.modes.names())
    demand(std::ranges::count(coverage.modes, mode) > 0, mode,
           mode == "vmap" ? "under vmap" : "in " + mode + " mode");
  for (int order = 2; order <= demands.order; ++order)
    demand(std::ranges::count(coverage.orders, order) > 0, order_name(order),
           "at " + order_name(order));
  for (const DType dtype : demands.dtypes) {
    const std::string text(name(dtype));
    demand(std::ranges::count(coverage.dtypes, text) > 0, text, "in " + text);
  }
  if (missing.empty() && coverage.dtypes.empty())
    missing.emplace_back("too little was checked in any one dtype");
  if (ledger.cut_short)
    missing.emplace_back(
        "the clock ended the run before its likeliest cases were checked; allow more `seconds`, or "
        "state `runs`");
  if (missing.empty()) return {};
  return join(missing, "; ") + ". The verdicts" + run + ":" + causes(ledger);
}

}  // namespace jacfuzz
