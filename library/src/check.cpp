// Checks of one point.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "blame/diagnose.h"
#include "case/case_file.h"
#include "case/json_text.h"
#include "case/validate.h"
#include "minimise/triggers.h"
#include "results.h"
#include "runner.h"
#include "target/native/chart.h"
#include "target/native/parameters.h"

namespace jacfuzz {
namespace {

CheckResult check_case(const BlackBox& f, const Case& c, const CheckOptions& options,
                       Triggers recorded = {}) {
  BlackBoxTarget target(f);
  target.bind(c);  // Refuses a case that does not fit, before anything runs.
  const ReportContext context{.function = {f.name}, .triggers = {Trigger::call}};
  const auto check_on = [&](Target& stand_in, const Case& /*died_on*/, const Emit& emit) {
    const Judgement judgement = diagnose(stand_in, c);
    if (target.misuse) std::rethrow_exception(target.misuse);
    const Triggers triggers = find_triggers(stand_in, {c, judgement}, {.recorded = recorded});
    emit(make_report(stand_in, c, judgement, {.function = context.function, .triggers = triggers}));
  };
  const Checks checks{.run = [&](const Emit& emit) { check_on(target, c, emit); },
                      .retry = check_on,
                      .record_death =
                          [&](const Case& /*died_on*/, const Judgement& death, const Emit& emit) {
                            emit(make_report(target.info(), c, death, {}, context));
                          }};
  CheckResult result =
      to_result(f, run_checks(target, checks, options.isolate, options.timeout).at(0));
  return result.ok() && f.gradient ? check_case(*f.gradient, c, options, recorded) : result;
}

}  // namespace

CheckResult check_tensors(const BlackBox& f, Tensors args, const CheckOptions& options) {
  check_rules(f);
  for (std::size_t i = 0; i < std::min(args.size(), f.value.parameters.size()); ++i) {
    // Converts as a call would, but never a float to an integer.
    const DType dtype = f.value.parameters[i].dtype;
    if (is_float(dtype)) round_to(dtype, args[i].data);
    if (is_float(dtype) || (is_integer(dtype) && is_integer(args[i].dtype))) args[i].dtype = dtype;
  }
  check_arguments(f.value, args, f.name);

  Case c{.program = {{.out = {"out"}, .op = std::string(call_op)}},
         .tolerance = to_tolerance(options.rtol, options.atol)};
  for (Tensor& arg : args) {
    const std::string name = "arg" + std::to_string(c.inputs.size() + 1);
    c.program[0].args.push_back(name);
    const std::size_t position = c.inputs.size();
    if (is_float(arg.dtype) && std::ranges::count(options.fixed, position) == 0)
      c.wrt.push_back(name);
    const bool is_a_pose = f.value.parameters[position].spelling == "Eigen::Isometry";
    c.inputs.push_back({.name = name,
                        .tensor = std::move(arg),
                        .role = {.set = is_a_pose ? Set::pose : Set::any}});
  }
  for (const int position : options.fixed)
    require(position >= 0 && position < std::ssize(args),
            "`fixed` names an argument that there is not; they count from 0");
  check_structure(c);
  return check_case(f, with_tangents(f, std::move(c)), options);
}

CheckResult replay(const BlackBox& f, const std::filesystem::path& report,
                   const CheckOptions& options) {
  check_rules(f);
  Case c = read_case_file(report);
  if (options.rtol != 0 || options.atol != 0)
    c.tolerance = to_tolerance(options.rtol, options.atol);
  try {
    const Json document = is_input_file(report) ? Json() : read_json_file(report);
    return check_case(f, c, options,
                      document.contains("verdict") ? Report(document).triggers() : Triggers());
  } catch (const BadInput& error) {
    throw BadInput(report.string() + ": " + error.what());
  }
}

}  // namespace jacfuzz
