// The program behind scripts/bench-oracle.
#include <iostream>
#include <nlohmann/json.hpp>

#include "calibrate/calibration.h"
#include "case/case_json.h"

namespace {

using namespace jacfuzz;

Json to_json(const Disguise& disguise, const Calibration& tally) {
  Json spoiled = Json::object();
  for (std::size_t kind = 0; kind < spoiling_names.size(); ++kind) {
    const auto [cases, passed, caught] = tally.spoiled[kind];
    spoiled[spoiling_names[kind]] = {{"cases", cases},
                                     {"passed", passed},
                                     {"caught", caught},
                                     {"gross", kind < gross_spoilings}};
  }
  return {{"setting", disguise.name},
          {"cases", tally.cases},
          {"false_errors", tally.false_errors},
          {"errors_on_ruined_values", tally.errors_on_ruined_values},
          {"smooth", tally.smooth},
          {"decided", tally.decided},
          {"ok", tally.ok},
          {"to_decide", share_to_decide(disguise)},
          {"spoiled", spoiled},
          {"excuses", tally.excuses}};
}

void print_miss(std::int64_t number, std::string_view what, const Case& c,
                const Judgement& judgement) {
  Json miss{{"miss", what},
            {"number", number},
            {"verdict", name(judgement.verdict)},
            {"order", judgement.order},
            {"precision", name(judgement.checked.precision)},
            {"excuse", judgement.excuse},
            {"detail", judgement.detail}};
  if (const auto& witness = judgement.witness) {
    miss["entry"] = {name(witness->mode), witness->output, witness->inputs,
                     number_to_json(witness->got), number_to_json(witness->expected)};
  }
  miss["case"] = case_to_json(c);
  std::cout << miss.dump() << '\n';
}

}  // namespace

// Without arguments, lists the settings. With SETTING SEED FIRST CASES, prints a line of JSON for
// each miss, and then one with the counts.
int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  for (const Disguise& disguise : all_disguises()) {
    if (args.empty()) std::cout << disguise.name << '\n';
    if (args.size() != 4 || args[0] != disguise.name) continue;
    const CalibrationOptions options{std::stoull(args[1]), std::stoll(args[2]), std::stoll(args[3]),
                                     print_miss};
    std::cout << to_json(disguise, calibrate(disguise, options)).dump() << '\n';
    return 0;
  }
  return args.empty() ? 0 : 2;
}
