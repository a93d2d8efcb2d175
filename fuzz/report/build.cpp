// Writes a judgement and its evidence as a report.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "report/fingerprint.h"
#include "report/naming.h"
#include "report/report.h"
#include "report/summary.h"

namespace jacfuzz {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json matrix_to_json(const std::optional<Matrix>& matrix, bool nan_is_undecided) {
  if (!matrix) return nullptr;
  Json rows = Json::array();
  for (int i = 0; i < matrix->rows; ++i) {
    Json& row = rows.emplace_back(Json::array());
    for (const double x : matrix->row(i)) {
      row.push_back(nan_is_undecided && std::isnan(x) ? Json() : number_to_json(x));
    }
  }
  return rows;
}

Json element_to_json(const Element& element) {
  if (element.name.empty()) return nullptr;
  return {{"name", element.name}, {"index", element.index}};
}

Json mismatch_to_json(const Mismatch& mismatch) {
  Json worst;
  if (const auto& entry = mismatch.worst) {
    Json inputs = Json::array();
    for (const auto& input : entry->inputs) inputs.push_back(element_to_json(input));
    worst = {{"mode", name(entry->mode)},
             {"row", entry->row},
             {"column", entry->column},
             {"output", element_to_json(entry->output)},
             {"inputs", inputs},
             {"got", number_to_json(entry->got)},
             {"expected", number_to_json(entry->expected)}};
    for (const auto& input : entry->tied) worst["tied"].push_back(element_to_json(input));
    if (entry->in_f64) worst["in_f64"] = true;
    if (entry->of_a_value) worst["of_a_value"] = true;
  }
  return {{"count", mismatch.count},
          {"total", mismatch.total},
          {"max_abs", number_to_json(mismatch.max_abs)},
          {"max_rel", number_to_json(mismatch.max_rel)},
          {"worst", worst}};
}

Json nestings_to_json(const std::vector<Nesting>& nestings) {
  Json list = Json::array();
  for (const Nesting& nesting : nestings) {
    Json& modes = list.emplace_back(Json::array());
    for (const Mode mode : nesting) modes.push_back(name(mode));
  }
  return list;
}

void add_evidence(Json& report, const Evidence& evidence) {
  Json& values = report["values"] = Json::array();
  for (const Tensor& value : evidence.values) values.push_back(tensor_to_json(value));
  report[evidence.directional ? "directions" : "jacobians"] = {
      {"reverse", matrix_to_json(evidence.reverse, false)},
      {"forward", matrix_to_json(evidence.forward, false)},
      {"numeric", matrix_to_json(evidence.numeric, true)}};
  report["mismatch"] = mismatch_to_json(evidence.mismatch);
}

// A mode or an order is decided if it has passed, or is at fault.
Json checked_to_json(const Case& c, const Judgement& judgement) {
  const Checked& checked = judgement.checked;
  const bool finding = is_finding(judgement.verdict) && !judgement.flaky;
  const Modes modes = checked.passed | (finding ? judgement.modes : Modes{});
  const int highest = std::max(checked.orders, finding ? judgement.order : 0);
  Json json{{"modes", modes.names()}, {"orders", Json::array()}, {"dtypes", Json::array()}};
  for (int order = 1; order <= highest; ++order) json["orders"].push_back(order);
  for (const DType dtype : float_dtypes) {
    const auto has_it = [&](const std::string& input) {
      return c.find_input(input)->tensor.dtype == dtype;
    };
    if (highest > 0 && std::ranges::any_of(c.wrt, has_it)) json["dtypes"].push_back(name(dtype));
  }
  if (highest > 0) json["precision"] = name(checked.precision);

  std::map<std::string, std::string> left_out = checked.left_out;
  const std::string why = std::string(name(judgement.verdict)) +
                          (judgement.detail.empty() || finding ? "" : ": " + judgement.detail);
  for (const Mode mode : both_modes) {
    if (!modes[mode]) left_out.emplace(name(mode), why);
  }
  for (int order = std::max(highest, 1) + 1; order <= c.order; ++order)
    left_out.emplace("order " + std::to_string(order), why);
  for (const Input& input : c.inputs) {
    if (is_float(input.tensor.dtype) && !c.is_differentiated(input))
      left_out.emplace("input " + input.name, "it is a constant of the case");
  }
  json["left_out"] = left_out;
  return json;
}

Judgement naming_the_function(Judgement judgement, const ReportContext& context) {
  if (!context.function.name.empty()) judgement.op = context.function.name;
  return judgement;
}

// The failed nestings or, where the judgement lists none, each failed mode nested in itself. The
// plain call is a nesting of no modes.
std::vector<Nesting> nestings_to_show(const Judgement& judgement, const Mismatch& mismatch) {
  std::vector<Nesting> nestings = judgement.nestings;
  const bool neither = !judgement.modes.reverse && !judgement.modes.forward;
  if (nestings.empty() && neither && !(mismatch.worst && !mismatch.worst->of_a_value))
    nestings.emplace_back();
  for (const Mode mode : both_modes) {
    if (judgement.nestings.empty() && (judgement.modes[mode] || (neither && judgement.modes.vmap)))
      nestings.emplace_back(judgement.order, mode);
  }
  std::ranges::sort(nestings, {}, [&](const Nesting& nesting) {
    return std::pair(!nesting.empty() && (!mismatch.worst || nesting[0] != mismatch.worst->mode),
                     nesting);
  });
  return nestings;
}

ScriptSubject script_subject(const Judgement& judgement, const Mismatch& mismatch) {
  ScriptSubject subject{summarise(judgement, mismatch),
                        std::string(name(judgement.verdict)),
                        judgement.detail,
                        std::string(judgement.convention),
                        judgement.modes.vmap,
                        nestings_to_show(judgement, mismatch)};
  subject.cotangent_factor = judgement.cotangent_factor;
  if (const auto& worst = mismatch.worst; worst && !worst->positions.empty()) {
    subject.entry = {worst->positions[0],
                     {worst->positions.begin() + 1, worst->positions.end()},
                     worst->got,
                     worst->expected,
                     worst->in_f64};
  }
  return subject;
}

// For any verdict.
void add_got_and_expected(Json& json, const Judgement& judgement, const Mismatch& mismatch) {
  if (const auto& worst = mismatch.worst) {
    json["got"] = number_text(worst->got);
    json["expected"] =
        std::isnan(worst->expected) ? "a finite number" : number_text(worst->expected);
  } else if (const auto& shapes = judgement.shapes) {
    json["got"] = "the shape " + to_string(shapes->first);
    json["expected"] = "the shape " + to_string(shapes->second);
  } else if (is_error(judgement.verdict)) {
    const bool finite = judgement.verdict != Verdict::nonfinite_gradient;
    json["got"] = finite || !judgement.detail.empty() ? judgement.detail : "NaN or infinity";
    json["expected"] = !judgement.modes.any() ? "a result, or an exception"
                       : judgement.modes.vmap ? "what a plain loop gives"
                                              : "a finite derivative, as the plain call works";
  }
}

}  // namespace

Report make_report(const TargetInfo& target, const Case& c, const Judgement& judgement,
                   const Evidence& evidence, const ReportContext& context,
                   const std::string& script) {
  const Judgement named = naming_the_function(judgement, context);
  const std::string id = fingerprint(target.name, judgement, context.triggers, context.function);
  Json report{{"format", report_format},
              {"verdict", name(judgement.verdict)},
              {"severity", severity(judgement)},
              {"modes", judgement.modes.names()},
              {"order", judgement.order}};
  if (judgement.order > 1) report["nestings"] = nestings_to_json(judgement.nestings);
  report["modes_differ"] = judgement.modes_differ;
  report["op"] = text_or_null(judgement.op);
  if (!context.function.name.empty()) report["function"] = context.function.name;
  report["fingerprint"] = id;
  if (const auto& [function, identity, origin] = context.function; !origin.empty()) {
    report["fingerprint_by_name"] =
        fingerprint(target.name, judgement, context.triggers, {function, identity});
  }
  report["hits"] = context.hits;
  report["summary"] = summarise(named, evidence.mismatch);
  if (!judgement.detail.empty()) report["detail"] = judgement.detail;
  report["target"] = {{"name", target.name}, {"version", target.version}};
  if (!target.fault.empty()) report["target"]["fault"] = target.fault;
  if (!target.functions.empty()) report["target"]["functions"] = target.functions;
  if (const auto source = target.sources.find(judgement.op); source != target.sources.end())
    report["source"] = {{"file", source->second.first}, {"line", source->second.second}};
  if (is_finding(judgement.verdict)) report["trigger"] = context.triggers.names();
  if (!judgement.convention.empty()) report["convention"] = judgement.convention;
  if (judgement.reference_at_fault) report["reference_at_fault"] = true;
  if (judgement.flaky) report["flaky"] = true;
  if (judgement.beyond_ordinary) report["beyond_ordinary"] = true;
  if (judgement.only_in_a_variation) report["only_in_a_variation"] = true;
  if (!judgement.excuse.empty() && !is_error(judgement.verdict))
    report["defence"] = judgement.excuse;
  report["checked"] = checked_to_json(c, judgement);
  // Without its folder, the command stays right wherever the report is copied or merged to.
  const std::string file =
      context.source.empty() ? report_file_name(target.name, named, id) : context.source.string();
  report["replay"] = text_or_null(replay_command(file, c, target));
  report["case"] = case_to_json(c);
  add_evidence(report, evidence);
  add_got_and_expected(report["mismatch"], judgement, evidence.mismatch);
  if (!script.empty()) report["script"] = script;

  Report built(std::move(report));
  built.path = context.source;
  return built;
}

Report make_report(Target& target, const Case& c, const Judgement& given,
                   const ReportContext& context) {
  const Evidence evidence = gather_evidence(target, c, given);
  Judgement judgement = given;
  judgement.has_weights = std::ranges::any_of(c.inputs, &Role::weight, &Input::role);
  judgement.may_have_no_rule =
      (!context.function.name.empty() || !target.info().functions.empty()) &&
      target.traits().costly_calls;
  if (evidence.mixes_items)
    judgement.notes.emplace_back("The results are right, but belong to other items of the batch");
  if (const auto rules = target.traits().rules; judgement.order <= std::ssize(rules)) {
    const auto& [reverse, forward] = rules[judgement.order - 1];
    judgement.advice = "check " + (judgement.modes.reverse ? reverse : forward);
  } else if (judgement.modes.reverse != judgement.modes.forward && judgement.order == 1) {
    const Mode mode = judgement.modes.reverse ? Mode::reverse : Mode::forward;
    const auto& worst = evidence.mismatch.worst;
    const auto whole = [&](const std::optional<Matrix>& m) {
      return m && !evidence.directional ? &*m : nullptr;
    };
    const WrongEntry entry{worst ? worst->row : 0, worst ? worst->column : 0,
                           whole(mode == Mode::reverse ? evidence.reverse : evidence.forward),
                           whole(evidence.numeric)};
    judgement.advice =
        target.advice(c, mode, worst && !worst->positions.empty() ? &entry : nullptr);
  }
  if (context.triggers.has(Trigger::compiled))
    judgement.notes.emplace_back("It shows only when the function is compiled");
  std::string script;
  if (is_finding(judgement.verdict))
    script = target.script(
        c, script_subject(naming_the_function(judgement, context), evidence.mismatch));
  return make_report(target.info(), c, judgement, evidence, context, script);
}

}  // namespace jacfuzz
