#include "report/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "case/limits.h"
#include "report/naming.h"
#include "report/reading.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

// The largest count that every JSON reader keeps exactly.
constexpr std::int64_t max_hits = std::int64_t{1} << 53;

Verdict read_verdict(const Field& field) {
  const std::string& text = field.text();
  const auto* found = std::ranges::find(verdict_names, text);
  if (found == verdict_names.end()) {
    field.fail(unknown_name("verdict", text, {verdict_names.begin(), verdict_names.end()}));
  }
  return static_cast<Verdict>(found - verdict_names.begin());
}

Mode read_mode(const Field& field) {
  for (const Mode mode : both_modes) {
    if (field.text() == name(mode)) return mode;
  }
  field.fail("unknown mode " + in_quotes(field.text()));
}

Modes read_modes(const Field& field) {
  Modes modes;
  for (const Field& item : field.items(max_list_length)) {
    (item.text() == "vmap" ? modes.vmap : modes[read_mode(item)]) = true;
  }
  return modes;
}

int read_count(const Field& field) { return static_cast<int>(field.integer(0, INT32_MAX)); }

double read_number(const Field& field) { return number_from_json(field.json(), field.place()); }

Element read_element(const Field& field) {
  if (field.json().is_null()) return {};
  Element element{field.at("name").text(), {}};
  for (const Field& item : field.at("index").items(Shape::max_rank)) {
    element.index.push_back(read_count(item));
  }
  return element;
}

Mismatch::Entry read_entry(const Field& field) {
  Mismatch::Entry entry{.mode = read_mode(field.at("mode")),
                        .row = read_count(field.at("row")),
                        .column = read_count(field.at("column")),
                        .got = read_number(field.at("got")),
                        .expected = read_number(field.at("expected"))};
  if (const auto output = field.find("output")) entry.output = read_element(*output);
  for (const Field& item : field.at("inputs").items(max_order)) {
    entry.inputs.push_back(read_element(item));
  }
  if (const auto tied = field.find("tied")) {
    for (const Field& item : tied->items(max_case_elements))
      entry.tied.push_back(read_element(item));
  }
  if (const auto in_f64 = field.find("in_f64")) entry.in_f64 = in_f64->flag();
  if (const auto of_a_value = field.find("of_a_value")) entry.of_a_value = of_a_value->flag();
  return entry;
}

Mismatch read_mismatch(const Field& field) {
  Mismatch mismatch{read_count(field.at("count")), read_count(field.at("total")),
                    read_number(field.at("max_abs")), read_number(field.at("max_rel"))};
  if (const auto worst = field.find("worst")) mismatch.worst = read_entry(*worst);
  return mismatch;
}

Hits read_hits(const Field& field) {
  Hits hits;
  for (const auto& [id, count] : field.members(max_json_values)) {
    hits[id] = count.integer(0, max_hits);
  }
  return hits;
}

}  // namespace

struct Report::Data {
  Json document;
  Case subject;
  Judgement judgement;  // With the user's function in place of `call`.
  std::string fingerprint;
  std::string fingerprint_by_name;
  Triggers triggers;
  std::string summary;
  TargetInfo target;
  Mismatch mismatch;
  Hits hits;
};

Report::Report(Json document) {
  const Field top(document, "");
  if (top.find("program")) throw BadInput("this is a case, not a report; `replay` checks it");
  require_format(top, report_format);

  auto data = std::make_shared<Data>();
  Judgement& judgement = data->judgement;
  judgement.verdict = read_verdict(top.at("verdict"));
  judgement.modes = read_modes(top.at("modes"));
  judgement.order = static_cast<int>(top.at("order").integer(1, max_order));
  judgement.op = text_or_empty(top, top.find("function") ? "function" : "op");
  data->fingerprint = top.at("fingerprint").text();
  if (data->fingerprint.empty()) top.at("fingerprint").fail("is empty");
  data->fingerprint_by_name = data->fingerprint;
  // Beside a fingerprint of the scheme v1, fields of these names are a user's own.
  if (!data->fingerprint.starts_with("v1-")) {
    if (const auto other = top.find("fingerprint_by_name"))
      data->fingerprint_by_name = other->text();
    if (const auto flaky = top.find("flaky")) judgement.flaky = flaky->flag();
    if (const auto beyond = top.find("beyond_ordinary")) judgement.beyond_ordinary = beyond->flag();
    if (const auto only_in_a_variation = top.find("only_in_a_variation"))
      judgement.only_in_a_variation = only_in_a_variation->flag();
    if (const auto trigger = top.find("trigger"))
      data->triggers = Triggers::named(trigger->names());
  }
  data->summary = top.at("summary").text();
  const Field target = top.at("target");
  data->target = {target.at("name").text(), text_or_empty(target, "version"),
                  text_or_empty(target, "fault"), text_or_empty(target, "functions")};
  data->subject = case_from_json(top.at("case").json(), "case");
  if (const auto mismatch = top.find("mismatch")) data->mismatch = read_mismatch(*mismatch);
  if (const auto hits = top.find("hits")) data->hits = read_hits(*hits);
  data->document = std::move(document);
  data_ = std::move(data);
}

const Json& Report::json() const { return data_->document; }
const Case& Report::subject() const { return data_->subject; }
Verdict Report::verdict() const { return data_->judgement.verdict; }
bool Report::is_error() const { return jacfuzz::is_error(data_->judgement); }
std::string_view Report::severity() const { return jacfuzz::severity(data_->judgement); }
Triggers Report::triggers() const { return data_->triggers; }
std::string Report::first_scheme_fingerprint() const {
  return "v1-" + symptom(target().name, data_->judgement);
}
Modes Report::modes() const { return data_->judgement.modes; }
int Report::order() const { return data_->judgement.order; }
const std::string& Report::blamed() const { return data_->judgement.op; }
const std::string& Report::fingerprint() const { return data_->fingerprint; }
const std::string& Report::fingerprint_by_name() const { return data_->fingerprint_by_name; }
const std::string& Report::summary() const { return data_->summary; }
const TargetInfo& Report::target() const { return data_->target; }
const Mismatch& Report::mismatch() const { return data_->mismatch; }
const Hits& Report::hits() const { return data_->hits; }

std::int64_t Report::total_hits() const {
  std::int64_t total = 0;
  for (const auto& [id, count] : hits()) total = std::min(total + count, max_hits);
  return total;
}

Report Report::with_hits(const Hits& hits) const {
  auto data = std::make_shared<Data>(*data_);
  data->hits = hits;
  data->document["hits"] = hits;
  Report copy = *this;
  copy.data_ = std::move(data);
  return copy;
}

std::string file_name(const Report& report) {
  const Judgement judgement{.verdict = report.verdict(),
                            .modes = report.modes(),
                            .order = report.order(),
                            .op = report.blamed()};
  return report_file_name(report.target().name, judgement, report.fingerprint());
}

std::string replay_command(const Report& report) {
  return replay_command(report.path.empty() ? file_name(report) : report.path.string(),
                        report.subject(), report.target());
}

}  // namespace jacfuzz
