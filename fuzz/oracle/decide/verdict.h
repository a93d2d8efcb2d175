// What the oracle can conclude about a case.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/target.h"

namespace jacfuzz {

// Errors come first, in their order of precedence.
enum class Verdict : std::uint8_t {
  wrong_gradient,
  nonfinite_gradient,
  wrong_value,
  exception,
  wrong_at_kink,
  crash,
  timeout,
  precision_loss,
  kink,
  out_of_domain,
  unsupported,
  inconclusive,
  ok,
};

inline constexpr auto verdict_names = std::to_array<std::string_view>(
    {"wrong_gradient", "nonfinite_gradient", "wrong_value", "exception", "wrong_at_kink", "crash",
     "timeout", "precision_loss", "kink", "out_of_domain", "unsupported", "inconclusive", "ok"});

constexpr std::string_view name(Verdict v) { return verdict_names[static_cast<int>(v)]; }
constexpr bool is_error(Verdict v) { return v <= Verdict::timeout; }
constexpr bool is_finding(Verdict v) { return v <= Verdict::precision_loss; }
constexpr bool is_fatal(Verdict v) { return v == Verdict::crash || v == Verdict::timeout; }
// Whether a derivative was held against its reference.
constexpr bool is_decided(Verdict v) { return v <= Verdict::kink || v == Verdict::ok; }
constexpr std::string_view severity(Verdict v) {
  if (is_error(v)) return "error";
  return is_finding(v) ? "warning" : "none";
}

struct Modes {
  bool reverse = false;
  bool forward = false;
  bool vmap = false;

  bool& operator[](Mode mode) { return mode == Mode::reverse ? reverse : forward; }
  bool operator[](Mode mode) const { return mode == Mode::reverse ? reverse : forward; }
  bool any() const { return reverse || forward || vmap; }
  bool operator==(const Modes&) const = default;
  Modes operator|(Modes other) const {
    return {reverse || other.reverse, forward || other.forward, vmap || other.vmap};
  }
  Modes operator&(Modes other) const {
    return {reverse && other.reverse, forward && other.forward, vmap && other.vmap};
  }
  std::vector<std::string> names() const {
    std::vector<std::string> names;
    if (reverse) names.emplace_back("reverse");
    if (forward) names.emplace_back("forward");
    if (vmap) names.emplace_back("vmap");
    return names;
  }
};

inline constexpr Modes every_mode{.reverse = true, .forward = true};

// Modes applied one to another, outermost first.
using Nesting = std::vector<Mode>;

// What a judgement has really checked.
struct Checked {
  Modes passed;    // The modes whose first derivative matched a reference sharp enough to fail it.
  int orders = 0;  // The highest order up to which some mode has passed at every order.
  bool has_slopes = false;  // The last derivative that passed is not zero.
  // The precision of the values from which the reference was computed.
  DType precision = DType::f64;
  std::map<std::string, std::string> left_out;  // The reason for each thing not checked.
  std::map<std::string, std::string> unmet;     // The same, for what keeps a run from passing.
};

// Stands for a random cotangent or tangent, where a witness names no single output or input.
inline constexpr int along_a_direction = -1;

// The wrong entry that proves a finding. Its positions count the flattened inputs and outputs of
// the function that was differentiated last.
struct Witness {
  Mode mode;
  int output;
  std::vector<int> inputs;  // Several if they move together, and none for a value.
  double got;
  double expected;      // NaN where there is no derivative.
  bool in_f64 = false;  // `got` comes from the same rules in f64, for a low-precision case.

  double error() const { return std::abs(got - expected); }
};

// What a screening suspects, before the costly work of judging it.
struct Suspicion {
  Modes modes;
  int order = 1;
  bool raised = false;
  bool nonfinite = false;
  bool sizeable = false;            // The claimed or the true slopes are not negligible.
  bool low_precision_only = false;  // The mode is right in f64.
  bool extreme = false;  // The inputs are so large or small that rounding is the likelier cause.
};

struct Judgement {
  Verdict verdict = Verdict::ok;
  Modes modes;                    // Who is at fault.
  int order = 1;                  // Where the check ended: the lowest order that was not `ok`.
  std::vector<Nesting> nestings;  // Those that failed.
  bool modes_differ = false;      // The modes choose different slopes at a kink.
  bool by_a_neighbour = false;    // The point is singular, and the error was proved beside it.
  bool formula_is_right = false;  // For `precision_loss`: the same rules are right in MPFR.
  bool right_in_f64 = false;      // The derivative is right in f64, where other rules may run.
  bool intermittent = false;      // It shows in only some of many identical calls.
  // Each of the next three turns an error into a warning.
  bool flaky = false;            // It was seen only once.
  bool beyond_ordinary = false;  // It needs magnitudes that the user's signature did not ask for.
  // It is an exception, or a NaN at one value, in a call that differs from the user's example.
  bool only_in_a_variation = false;
  std::string op;                   // The op to blame, if any.
  std::string detail;               // An exception's text, or why nothing was decided.
  std::string_view excuse;          // The measurement that explains a mismatch.
  std::string_view convention;      // The calling convention that is broken, if that is the fault.
  double cotangent_factor = 1;      // The factor that this convention puts on the cotangent.
  bool by_the_reference = false;    // The truth came from the user's plain implementation.
  bool reference_at_fault = false;  // Finite differences show that one to be wrong.
  // What to check, if the user has given a Jacobian and not the rule of a mode.
  std::string advice;
  bool has_weights = false;
  bool may_have_no_rule = false;   // The user may have written no derivative at all.
  std::string cut;                 // The split of the batch, in words.
  std::string wrong_part;          // Such as "dw".
  std::vector<std::string> notes;  // Sentences on where the fault is, and what it needs.
  Checked checked;
  std::optional<Witness> witness;
  std::optional<Suspicion> suspicion;             // Set if a screening has left the case open.
  std::optional<std::pair<Shape, Shape>> shapes;  // A result's actual and expected shapes.
  // A part of the case that shows the finding alone: a step, an emitted op or a vmap slice.
  std::optional<Case> culprit;
};

inline bool is_error(const Judgement& judgement) {
  return is_error(judgement.verdict) && !judgement.flaky && !judgement.beyond_ordinary &&
         !judgement.only_in_a_variation;
}
inline std::string_view severity(const Judgement& judgement) {
  return is_finding(judgement.verdict) && !is_error(judgement) ? "warning"
                                                               : severity(judgement.verdict);
}

// The note of an intermittent finding.
inline std::string how_often(std::int64_t seen, std::int64_t of, const std::string& what) {
  return "It comes and goes, as after a race: it showed in " + std::to_string(seen) + " of " +
         std::to_string(of) + " " + what;
}

inline Judgement inconclusive(std::string detail) {
  return {.verdict = Verdict::inconclusive, .detail = std::move(detail)};
}

}  // namespace jacfuzz
