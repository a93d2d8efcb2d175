#include "search/obligations.h"

#include <algorithm>

#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

constexpr std::int64_t most_needed = 10;
constexpr std::int64_t runs_for_each_needed = 16;
// If nearly all cases are inconclusive, the few that pass are those with trivial derivatives.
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

void note(std::span<Ledger::LeftOut> rows, const std::string& what, const std::string& why) {
  for (Ledger::LeftOut& row : rows) {
    if (row.what.view() == what) return;
    if (!row.what.view().empty()) continue;
    row.what = what;
    row.why = why;
    return;
  }
}

void count_sizes(Ledger& ledger, const Generator& generator, const Case& c,
                 const Judgement& judgement) {
  const bool large = c.inputs[0].recipe && judgement.verdict != Verdict::out_of_domain;
  if (!large && judgement.verdict != Verdict::ok) return;
  const std::vector<int> lengths = generator.sizes_of(c);
  for (std::size_t k = 0; k < lengths.size(); ++k) {
    Ledger::Size& size = ledger.sizes[k];
    if (size.name.view().empty()) size.name = generator.size_names(c)[k];
    if (judgement.verdict == Verdict::ok) size.largest = std::max(size.largest, lengths[k]);
    if (!large || lengths[k] < std::ranges::max(lengths)) continue;
    const bool decided = is_decided(judgement.verdict);
    size.large.count(decided, judgement);
    int& longest = decided ? size.longest_decided : size.longest_undecided;
    longest = std::max(longest, lengths[k]);
    size.unsupported = size.unsupported || judgement.verdict == Verdict::unsupported;
  }
}

void count_inputs(Ledger& ledger, const Case& c, const Judgement& judgement) {
  for (const std::string& input : c.wrt) {
    auto* row = std::ranges::find_if(ledger.inputs, [&](const Ledger::InputRow& each) {
      return each.passes.tried == 0 ||
             each.name.view() == std::string_view(input).substr(0, sizeof each.name - 1);
    });
    if (row == ledger.inputs.end()) return;
    row->name = input;
    row->passes.count(judgement.checked.passed.any(), judgement);
  }
}

std::string cause_of(const Ledger::Passes& passes) { return printable(passes.why.view()); }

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

// The obligations beside the modes, orders and dtypes that are not met, each with its remedy.
std::vector<std::string> unmet_parts(const Ledger& ledger, const Demands& demands) {
  std::vector<std::string> unmet;
  if (demands.example && ledger.example.tried > 0 && ledger.example.passed == 0) {
    unmet.push_back("the example itself was not checked (" + cause_of(ledger.example) +
                    "); to go without it, pass ignore=[\"example\"]");
  }
  for (const auto& [input, passes] : ledger.inputs) {
    if (passes.tried == 0 || passes.passed > 0) continue;
    const std::string text = printable(input.view().substr(0, input.view().find(folded_suffix)));
    unmet.push_back("no case that differentiates " + text + " has passed (" + cause_of(passes) +
                    "); to leave it out, " +
                    (demands.from_python ? "pass ignore=[\"" + text + "\"]"
                                         : "mark it as `fixed` in the signature"));
  }
  for (const Ledger::Size& size : ledger.sizes) {
    const int decided = std::max(size.longest_decided, size.largest);
    // A size that was run, and that its precision cannot resolve, is left out.
    if (size.longest_undecided <= decided || !size.unsupported) continue;
    const std::string name(size.name.view());
    unmet.push_back(name + " = " + std::to_string(size.longest_undecided) + " was not checked (" +
                    cause_of(size.large) + "); to do without such sizes, add \"" + name +
                    " in 1.." + std::to_string(std::max(decided, 16)) + "\" to the signature");
  }
  return unmet;
}

}  // namespace

void count_coverage(Ledger& ledger, const Generator& generator, const Case& c,
                    const Judgement& judgement) {
  if (!c.inputs.empty()) count_sizes(ledger, generator, c, judgement);
  // The example answers for itself, and its inputs may have other names.
  if (!has_a_folded_argument(c)) count_inputs(ledger, c, judgement);
  const Checked& checked = judgement.checked;
  for (std::size_t k = 0; k < each_mode.size(); ++k) {
    if (!each_mode[k].vmap || !c.vmap.empty())
      ledger.modes[k].count((checked.passed & each_mode[k]).any(), judgement);
  }
  for (int order = 1; order <= c.order; ++order)
    ledger.orders[order - 1].count(checked.orders >= order, judgement);
  for (std::size_t k = 0; k < float_dtypes.size(); ++k) {
    const auto has_it = [&](const Input& input) { return input.tensor.dtype == float_dtypes[k]; };
    if (std::ranges::any_of(c.inputs, has_it))
      ledger.dtypes[k].count(checked.passed.any(), judgement);
  }
  for (const auto& [what, why] : checked.left_out) note(ledger.left_out, what, why);
  for (const auto& [what, why] : checked.unmet) note(ledger.unmet, what, why);
}

Coverage coverage_of(const Ledger& ledger) {
  Coverage coverage;
  for (const Ledger::Size& size : ledger.sizes) {
    if (size.largest > 0) coverage.sizes.emplace(size.name.view(), size.largest);
    if (size.longest_undecided > 2 * size.longest_decided) {
      coverage.left_out.emplace(
          std::string(size.name.view()) + " = " + std::to_string(size.longest_undecided),
          size.large.why.view());
    }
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
  // An error, even an accepted one, may leave no case that passes.
  if (ledger.has_found_an_error) return {};
  const Coverage coverage = coverage_of(ledger);
  const std::string run = " in " + counted(ledger.runs, "run") + " of " + function;
  if (coverage.passes.empty() &&
      coverage.left_out.count("reverse") + coverage.left_out.count("forward") > 0 &&
      ledger.verdicts[static_cast<int>(Verdict::unsupported)] == 0)
    return "nothing was checked" + run +
           (ledger.example.tried > 0 ? ", not even the example:" : ". These are the causes:") +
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
  if (demands.from_python && coverage.modes == std::vector<std::string>{"forward"} &&
      demands.modes.reverse)
    missing.emplace_back("if it has only forward mode, pass modes=[\"forward\"]");
  if (missing.empty() && coverage.dtypes.empty())
    missing.emplace_back("too little was checked in any one dtype");
  if (missing.empty()) missing = unmet_parts(ledger, demands);
  if (const std::string_view owed = ledger.cut_short.view(); !owed.empty()) {
    missing.push_back("the clock ended the run before it had checked " + std::string(owed) +
                      "; allow more `seconds`, or state `runs`");
  }
  const std::string verdicts = missing.empty() ? "" : ". The verdicts" + run + ":" + causes(ledger);
  for (const auto& [what, why] : ledger.unmet) {
    if (!what.view().empty())
      missing.push_back(printable(what.view()) + " was not checked: " + printable(why.view()));
  }
  if (missing.empty() && !demands.unmet_variation.empty())
    return "nothing was checked with " + printable(demands.unmet_variation);
  return join(missing, "; ") + verdicts;
}

}  // namespace jacfuzz
