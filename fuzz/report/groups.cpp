#include "report/groups.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <regex>

#include "case/json_text.h"
#include "report/fingerprint.h"
#include "report/harm.h"
#include "support/text.h"
#include "target/pipe/function_table.h"
#include "target/pipe/sources.h"

namespace jacfuzz {
namespace {

// The same for all the names that a framework's table lists together.
std::string plain_name(const Report& report) {
  static const auto first_names = [] {
    std::map<std::pair<std::string, std::string>, std::string> names;
    for (const auto& [framework, source] : python_modules()) {
      if (framework.starts_with("jacfuzz.")) continue;
      for (const std::vector<std::string>& same : read_aliases(source)) {
        for (const std::string& name : same) names[{std::string(framework), name}] = same[0];
      }
    }
    return names;
  }();
  std::string op = report.blamed();
  if (report.json().contains("function")) return op;
  // An engine's op with a last underscore is that op in place.
  if (op.ends_with('_') && op.find('.') == std::string::npos) op.pop_back();
  const auto found = first_names.find({report.target().name, op});
  return found != first_names.end() ? found->second : op;
}

// Numbers among the options follow the shapes. The others choose a code path.
std::string choices_of(const Case& c) {
  std::string text;
  for (const Step& step : c.program) {
    const Json attrs = attrs_to_json(step.attrs);
    for (const auto& item : attrs.items()) {
      if (item.value().is_string() || item.value().is_boolean())
        text += item.key() + item.value().dump();
    }
  }
  return text;
}

// Without the sizes, the dtypes and the node that met the cause.
std::string without_particulars(const std::string& message) {
  static const std::regex sizes(
      R"(\[[^\]]*\]+|\b[0-9]+\b|\{\{.*\}\}|Function \w+|Half|Float|Double|Long|Int\b|Char|Byte)");
  return std::regex_replace(message.substr(0, 400), sizes, "");
}

// Round numbers agree by chance.
bool has_distinctive_numbers(const Report& report) {
  const Case& c = report.subject();
  const auto& worst = report.mismatch().worst;
  return worst && c.program.size() == 1 && c.program[0].op == report.blamed() &&
         (report.mismatch().total >= 4 || std::fmod(worst->expected, 0.125) != 0);
}

// Overflow shows in a low-precision dtype as it does at extremes. The minimiser keeps f64 if it
// can.
bool needs_its_range(const Report& report, Oddity oddity) {
  const auto is_single = [](const Input& input) { return input.tensor.dtype == DType::f32; };
  return oddity == Oddity::extreme || oddity == Oddity::half ||
         (report.verdict() == Verdict::nonfinite_gradient && oddity != Oddity::mixed_dtypes &&
          (report.triggers().has(Trigger::range) ||
           std::ranges::any_of(report.subject().inputs, is_single)));
}

// As when a family of functions has no rule at all.
bool is_zero_anywhere(const Report& report, Oddity oddity) {
  const auto& worst = report.mismatch().worst;
  return report.verdict() == Verdict::wrong_gradient && report.order() == 1 &&
         oddity == Oddity::none && report.modes() == every_mode && worst && worst->got == 0 &&
         report.subject().point_size() == 1 && report.subject().inputs.size() == 1 &&
         report.triggers().empty();
}

// Two findings that share a key are taken for one fault.
class Keys {
 public:
  explicit Keys(const Report& report)
      : report_(report),
        oddity_(oddity_of(report)),
        of_range_(needs_its_range(report, oddity_)),
        at_a_point_(!of_range_ && (oddity_ == Oddity::zero || oddity_ == Oddity::singular)),
        call_(report.blamed() + choices_of(report.subject())) {
    if (report.blamed().empty()) return;
    add_those_of_aliases();
    if (!is_fatal(report.verdict()) && !report.json().contains("convention"))
      add_those_of_other_modes();
  }

  const std::vector<std::string>& own() const { return own_; }

 private:
  std::string key(std::vector<std::string> parts) const {
    parts.insert(parts.end(), {report_.target().name, std::string(report_.severity())});
    return join(parts, "\n");
  }
  void add(std::vector<std::string> parts) { own_.push_back(key(std::move(parts))); }
  std::string verdict() const { return std::string(name(report_.verdict())); }
  std::string order() const { return std::to_string(report_.order()); }
  std::string symptom() const { return verdict() + order() + join(report_.modes().names(), ","); }
  std::string circumstance() const {
    return of_range_ ? "range" : std::to_string(at_a_point_ ? 0 : static_cast<int>(oddity_));
  }
  std::string alias(const std::string& name) const {
    return key({"alias", name, symptom(), circumstance()});
  }

  void add_those_of_aliases() {
    const std::string& op = report_.blamed();
    own_.push_back(alias(plain_name(report_)));
    if (report_.json().contains("function")) return;
    if (report_.verdict() == Verdict::exception) {
      const std::string gist = without_particulars(report_.json().value("detail", ""));
      // Any op can get its sizes wrong, each in a way of its own.
      const bool of_sizes = oddity_ == Oddity::empty || gist.find("size") != std::string::npos;
      add({"message", gist, order(), report_.order() > 1 ? "" : symptom(),
           of_sizes ? plain_name(report_) : ""});
    }
    if (std::ranges::count(op, '.') > 1 && is_zero_anywhere(report_, oddity_))
      add({"family", op.substr(0, op.rfind('.'))});
    if (!has_distinctive_numbers(report_)) return;
    std::vector<std::string> parts{
        "numbers", symptom(), report_.json().value("values", Json()).dump(),
        Json{report_.mismatch().worst->got, report_.mismatch().worst->expected}.dump()};
    for (const Input& input : report_.subject().inputs)
      parts.push_back(Json(input.tensor.data).dump());
    add(std::move(parts));
  }

  // Rules are written in each other, so one that is wrong spoils other modes and orders.
  void add_those_of_other_modes() {
    const Case& c = report_.subject();
    const bool raises = report_.verdict() == Verdict::exception;
    const bool by_vmap = report_.modes().vmap;
    const bool of_a_value = report_.verdict() == Verdict::wrong_value;
    if (of_range_ && !raises && !by_vmap) add({"range", plain_name(report_)});
    if (at_a_point_ && ((!raises && !by_vmap) || oddity_ == Oddity::singular))
      add({"point", call_});
    if (oddity_ == Oddity::none && !of_range_ && !raises && !by_vmap) {
      for (const std::string& mode : report_.modes().names()) add({"mode", call_, verdict(), mode});
    }
    // A batch of directions goes through the op's own batching rule, and a wrong shape may raise or
    // not.
    if (by_vmap && (of_a_value || (!raises && c.vmap.empty()))) add({"batch", plain_name(report_)});
    if (by_vmap && !c.vmap.empty() && (of_a_value ? !report_.mismatch().worst : raises))
      add({"batch shape", plain_name(report_)});
  }

  const Report& report_;
  Oddity oddity_;
  bool of_range_;
  bool at_a_point_;
  std::string call_;
  std::vector<std::string> own_;
};

}  // namespace

std::vector<Group> group_findings(std::span<const Report> findings) {
  // Each points to an earlier finding of its group, or to itself.
  std::vector<std::size_t> earlier(findings.size());
  std::iota(earlier.begin(), earlier.end(), 0);
  const auto first_of = [&](std::size_t k) {
    while (earlier[k] != k) k = earlier[k] = earlier[earlier[k]];
    return k;
  };
  const auto unite = [&](std::size_t a, std::size_t b) {
    const auto [first, second] = std::minmax({first_of(a), first_of(b)});
    earlier[second] = first;
  };
  const std::vector<Keys> keys(findings.begin(), findings.end());
  std::map<std::string, std::size_t> holders;
  for (std::size_t k = 0; k < findings.size(); ++k) {
    for (const std::string& key : keys[k].own())
      unite(k, holders.try_emplace(key, k).first->second);
  }
  std::vector<Group> groups;
  std::vector<std::size_t> positions(findings.size());
  for (std::size_t k = 0; k < findings.size(); ++k) {
    if (first_of(k) == k) {
      positions[k] = groups.size();
      groups.push_back({"g-" + to_hex(stable_hash(findings[k].fingerprint())).substr(0, 10)});
    }
    groups[positions[first_of(k)]].members.push_back(k);
  }
  return groups;
}

std::vector<std::string> group_ids(std::span<const Group> groups) {
  std::vector<std::string> ids;
  for (const Group& group : groups) {
    ids.resize(std::max(ids.size(), group.members.back() + 1));
    for (const std::size_t k : group.members) ids[k] = group.id;
  }
  return ids;
}

}  // namespace jacfuzz
