#include "report/summary.h"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "oracle/properties/split.h"
#include "report/terminal.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

std::string element_name(const Element& element, const char* unnamed) {
  if (element.name.empty()) return unnamed;
  std::vector<std::string> index;
  index.reserve(element.index.size());
  for (const int i : element.index) index.push_back(std::to_string(i));
  return index.empty() ? element.name : element.name + "[" + join(index, ", ") + "]";
}

// Such as " in reverse and forward mode", or " under vmap".
std::string in_modes(Modes modes) {
  const bool vmap = std::exchange(modes.vmap, false);
  std::string text = modes.any() ? " in " + join(modes.names(), " and ") + " mode" : "";
  if (vmap) text += modes.any() ? " and under vmap" : " under vmap";
  return text;
}

// Above the first order a mode may fail over one inner mode and be right over the other.
std::string in_nestings(const Judgement& judgement) {
  if (judgement.order == 1 || judgement.nestings.empty() || judgement.modes.vmap)
    return in_modes(judgement.modes);
  if (judgement.nestings.size() == std::size_t{1} << static_cast<unsigned>(judgement.order))
    return " in every nesting of the modes";
  std::vector<std::string> nestings;
  for (const Nesting& nesting : judgement.nestings) {
    std::vector<std::string> modes;
    for (const Mode mode : nesting) modes.emplace_back(name(mode));
    nestings.push_back(join(modes, " over "));
  }
  return " in " + join(nestings, " and in ") + " mode";
}

std::string worst_entry(const Mismatch& mismatch) {
  if (!mismatch.worst) return {};
  const Mismatch::Entry& worst = *mismatch.worst;
  int digits = 6;
  while (digits < 17 && number_text(worst.got, digits) == number_text(worst.expected, digits)) {
    ++digits;
  }
  std::string text = (worst.in_f64 ? ": computed in f64, " : ": ") + entry_name(worst) + " is " +
                     number_text(worst.got, digits);
  if (!std::isnan(worst.expected)) text += " instead of " + number_text(worst.expected, digits);
  return text;
}

std::string rules_to_check(const Judgement& judgement) {
  if (!judgement.advice.empty()) return "; " + judgement.advice;
  if (judgement.beyond_ordinary) return {};
  if (judgement.has_weights) return {};  // A model is seldom one op with rules of its own.
  if (judgement.may_have_no_rule)
    return "; look inside it for a custom derivative, a detached term or a faulty op";
  if (judgement.op.empty()) return "; no op fails alone, so check the transform";
  // Above order 1, the fault may lie in any rule that the outer mode differentiates.
  if (judgement.order > 1) return "; check that its rules can themselves be differentiated";
  std::vector<std::string> rules;
  if (judgement.modes.reverse) rules.emplace_back("vjp");
  if (judgement.modes.forward) rules.emplace_back("jvp");
  if (judgement.modes.vmap) rules.emplace_back("batching");
  if (rules.empty()) return {};
  return "; check its " + join(rules, " and ") + (rules.size() > 1 ? " rules" : " rule");
}

// The detail's first line, shortened. The report has all of it.
std::string cause(const std::string& detail) {
  constexpr std::size_t max_length = 160;
  const std::size_t start = detail.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) return {};
  std::string line = detail.substr(start, detail.find_first_of("\r\n", start) - start);
  if (line.size() > max_length) {
    std::size_t end = max_length;
    while (end > 0 && (static_cast<unsigned char>(line[end]) & 0xC0U) == 0x80U) --end;
    line = line.substr(0, end) + "…";
  }
  if (line.ends_with('.')) line.pop_back();
  return ": " + line;
}

// Only what was shown: a formula is right if the very same rules are right without rounding.
std::string loss_of_precision(const Judgement& judgement, const std::string& what,
                              const std::string& shown) {
  if (judgement.formula_is_right) {
    return "Rounding ruins the " + what + shown +
           "; the formula is right, and needs a more stable form or a wider dtype";
  }
  std::string text = "The " + what + " is inaccurate" + shown + "; rounding could explain that";
  if (!judgement.excuse.empty() && !judgement.detail.empty()) text += ", since " + judgement.detail;
  return judgement.right_in_f64 ? text + ", and it is right in f64" : text;
}

std::string caveat(const Judgement& judgement) {
  if (judgement.flaky) return ". This is flaky: it did not recur when the case was checked again";
  if (!judgement.beyond_ordinary) return {};
  return ". It is only a warning, since it needs a magnitude above 1e4 or below 1e-6. If such "
         "values can occur, state their range in a signature";
}

std::string of_a_split(const Judgement& judgement, const Mismatch& mismatch) {
  if (!mismatch.worst)
    return judgement.op + " fails with " + judgement.cut + cause(judgement.detail);
  return "The gradient of " + judgement.op + " depends on how the work is split. With " +
         judgement.cut + ", the gradient of " + worst_entry(mismatch).substr(2);
}

std::string clauses(const Judgement& judgement, const Mismatch& mismatch) {
  const std::string subject = judgement.op.empty() ? "the program" : judgement.op;
  const std::array<std::string, max_order> ordinals{"", "second ", "third "};
  const std::string derivative = ordinals.at(judgement.order - 1) + "derivative of " + subject;
  const std::string modes = judgement.advice.empty() ? in_nestings(judgement) : "";
  const std::string why = cause(judgement.detail);
  const std::string shown = mismatch.worst ? worst_entry(mismatch) : why;
  const bool differentiating = judgement.modes.any();
  const std::string doing = differentiating ? "Taking the " + derivative : "Running " + subject;
  if (judgement.reference_at_fault) {
    return "The reference of " + subject +
           " is itself at fault: finite differences refute its own " +
           ordinals.at(judgement.order - 1) + "derivative" + shown;
  }
  if (judgement.convention == split_convention) return of_a_split(judgement, mismatch);
  if (!judgement.convention.empty())
    return subject + " breaks a calling convention" + why +
           (judgement.witness ? " (" + worst_entry(mismatch).substr(mismatch.worst ? 2 : 0) + ")"
                              : "");
  if (judgement.verdict == Verdict::wrong_value && judgement.by_the_reference) {
    const auto& worst = mismatch.worst;
    return "The value of " + subject + " differs from that of the reference" +
           (worst && judgement.witness
                ? ": " + element_name(worst->output, "") + " is " + number_text(worst->got, 6) +
                      " instead of " + number_text(worst->expected, 6)
                : why);
  }
  switch (judgement.verdict) {
    case Verdict::wrong_gradient:
      return "The " + derivative + " is wrong" + modes + shown +
             (judgement.right_in_f64 ? ", though it is right in f64" : "") +
             rules_to_check(judgement);
    case Verdict::wrong_at_kink:
      return "No " + derivative + " exists at this input, but " +
             (mismatch.worst && std::isfinite(mismatch.worst->got)
                  ? "one along its ties does, and that is wrong"
                  : "all slopes around it are bounded, and the answer is not finite") +
             modes + shown + rules_to_check(judgement);
    case Verdict::nonfinite_gradient:
      return "The " + derivative + " exists but is not finite" + modes + shown +
             rules_to_check(judgement);
    case Verdict::wrong_value:
      return "The value of " + subject + modes + " differs from that of the plain call" + shown;
    case Verdict::exception:
      return doing + " raises" + modes + ", though the plain call works" + why;
    case Verdict::crash:
      return doing + " crashes the target" + modes + why;
    case Verdict::timeout:
      return doing + " hangs the target" + modes + why;
    case Verdict::precision_loss:
      return loss_of_precision(judgement, derivative + modes, shown);
    case Verdict::kink:
      return "No " + derivative + " exists at this input" +
             (judgement.modes_differ ? ", and the modes choose different values" : "");
    case Verdict::out_of_domain:
      return "The input is outside the domain of " + subject + why;
    case Verdict::unsupported:
      return "The target cannot check this case" + why;
    case Verdict::inconclusive:
      return "The evidence decides nothing about the " + derivative + why;
    case Verdict::ok:
      break;
  }
  const Modes passed = judgement.checked.passed;
  return "The derivative of " + subject + " agrees with the reference" + in_modes(passed);
}

}  // namespace

std::string number_text(double x, int digits) {
  if (std::isnan(x)) return "nan";
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  char* const last = first + buffer.size();
  return {first, digits == 0
                     ? std::to_chars(first, last, x).ptr
                     : std::to_chars(first, last, x, std::chars_format::general, digits).ptr};
}

std::string entry_name(const Mismatch::Entry& entry) {
  if (entry.of_a_value) return element_name(entry.output, "a result");
  const std::size_t order = entry.inputs.size();
  std::string text = order > 1 ? "d" + std::to_string(order) + " " : "d ";
  text += element_name(entry.output, "(a weighted sum of the outputs)") + " /";
  for (const auto& input : entry.inputs)
    text += " d " + element_name(input, "(a random direction)");
  if (!entry.tied.empty()) {
    const std::size_t others = entry.tied.size() - 1;
    text += ", moving with " + element_name(entry.tied[0], "") +
            (others > 0 ? " and " + std::to_string(others) + " more," : ",");
  }
  return order == 0 ? text + " d (a random direction)" : text;
}

std::string summarise(const Judgement& judgement, const Mismatch& mismatch) {
  std::string notes;
  if (!mismatch.pattern.empty() && judgement.advice.find(", which ") == std::string::npos)
    notes = ". " + mismatch.pattern;
  for (const std::string& note : judgement.notes) notes += ". " + note;
  const std::string sentence = printable(clauses(judgement, mismatch) + notes + caveat(judgement));
  return sentence.ends_with("…") ? sentence : sentence + ".";
}

}  // namespace jacfuzz
