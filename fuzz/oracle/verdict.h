// What the oracle can conclude about a case.
#pragma once

#include <array>
#include <cstdint>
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
  crash,
  timeout,
  precision_loss,
  kink,
  out_of_domain,
  unsupported,
  inconclusive,
  ok,
};

inline constexpr std::array<std::string_view, 12> verdict_names{
    "wrong_gradient", "nonfinite_gradient",
    "wrong_value",    "exception",
    "crash",          "timeout",
    "precision_loss", "kink",
    "out_of_domain",  "unsupported",
    "inconclusive",   "ok"};

constexpr std::string_view name(Verdict v) { return verdict_names[static_cast<int>(v)]; }
constexpr bool is_error(Verdict v) { return v <= Verdict::timeout; }
constexpr bool is_finding(Verdict v) { return v <= Verdict::precision_loss; }
// Whether a derivative was held against its reference. A run without such a case is never green.
constexpr bool is_decided(Verdict v) { return v <= Verdict::kink || v == Verdict::ok; }
constexpr std::string_view severity(Verdict v) {
  if (is_error(v)) return "error";
  return is_finding(v) ? "warning" : "none";
}

// Who is at fault.
struct Modes {
  bool reverse = false;
  bool forward = false;
  bool vmap = false;

  bool& operator[](Mode mode) { return mode == Mode::reverse ? reverse : forward; }
  bool operator[](Mode mode) const { return mode == Mode::reverse ? reverse : forward; }
  bool any() const { return reverse || forward || vmap; }
  bool operator==(const Modes&) const = default;
  std::vector<std::string> names() const {
    std::vector<std::string> names;
    if (reverse) names.emplace_back("reverse");
    if (forward) names.emplace_back("forward");
    if (vmap) names.emplace_back("vmap");
    return names;
  }
};

// Modes applied one to another, outermost first.
using Nesting = std::vector<Mode>;

struct Judgement {
  Verdict verdict = Verdict::ok;
  Modes modes;
  int order = 1;                  // Where the check ended: the lowest order that was not `ok`.
  std::vector<Nesting> nestings;  // Those that failed.
  bool modes_differ = false;      // At a kink.
  bool by_a_neighbour = false;    // The point is singular, and the error rests on one beside it.
  std::string op;                 // The op to blame, if any.
  std::string detail;             // An exception's text, or why nothing was decided.
  // A part of the case that shows the finding alone: a step, an emitted op or a vmap slice.
  std::optional<Case> culprit;
};

inline Judgement inconclusive(std::string detail) {
  return {.verdict = Verdict::inconclusive, .detail = std::move(detail)};
}

}  // namespace jacfuzz
