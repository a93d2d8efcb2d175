#include "report/harm.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "minimise/triggers.h"
#include "oracle/decide/tolerances.h"

namespace jacfuzz {
namespace {

bool has_extreme_values(const Case& c) {
  return std::ranges::any_of(c.inputs, [](const Input& input) {
    return is_float(input.tensor.dtype) && !input.role.weight &&
           !std::ranges::all_of(input.tensor.data, [](double x) { return noise::is_ordinary(x); });
  });
}

bool is_in_half(const Case& c) {
  return std::ranges::any_of(c.inputs, [](const Input& input) {
    return is_float(input.tensor.dtype) && noise::is_half(input.tensor.dtype);
  });
}

// Indices and masks are i64, i32 or bool, so a narrower integer stands in a float's place.
bool has_mixed_dtypes(const Case& c) {
  std::set<DType> dtypes;
  for (const Input& input : c.inputs) {
    const DType dtype = input.tensor.dtype;
    if (is_float(dtype) || dtype == DType::i8 || dtype == DType::u8) dtypes.insert(dtype);
  }
  return dtypes.size() > 1;
}

bool is_square(const Input& input) {
  const Shape& shape = input.tensor.shape;
  return shape.rank() >= 2 && shape.back() == shape[shape.rank() - 2];
}

}  // namespace

Oddity oddity_of(const Report& report) {
  const Case& c = report.subject();
  if (std::ranges::any_of(c.inputs, [](const Input& input) { return input.tensor.data.empty(); }))
    return Oddity::empty;
  if (has_mixed_dtypes(c)) return Oddity::mixed_dtypes;
  if (has_extreme_values(c)) return Oddity::extreme;
  if (is_in_half(c)) return Oddity::half;
  // Without recorded triggers, what the minimiser has left is taken to be needed.
  const bool recorded = !report.fingerprint().starts_with("v1-");
  const Triggers triggers = recorded ? report.triggers() : traits_of(c);
  const bool all_zero = std::ranges::all_of(c.point(), [](double x) { return x == 0; });
  if ((triggers.has(Trigger::singular) || (triggers.has(Trigger::zero) && all_zero)) &&
      std::ranges::any_of(c.inputs, is_square))
    return Oddity::singular;
  return triggers.has(Trigger::zero) ? Oddity::zero : Oddity::none;
}

Harm harm_of(const Report& report) {
  if (!report.is_error()) return Harm::warning;
  const Verdict verdict = report.verdict();
  if (is_fatal(verdict)) return Harm::crash;
  if (verdict == Verdict::exception) return Harm::exception;
  const auto& worst = report.mismatch().worst;
  const bool finite =
      verdict != Verdict::nonfinite_gradient && (!worst || std::isfinite(worst->got));
  if (has_extreme_values(report.subject()))
    return finite ? Harm::silent_at_extremes : Harm::nonfinite_at_extremes;
  if (finite) return Harm::silent;
  return is_in_half(report.subject()) ? Harm::nonfinite_in_half : Harm::nonfinite;
}

void sort_findings(std::vector<Report>& findings) {
  // Few programs mix dtypes or pass an empty tensor, while many meet a zero.
  constexpr std::array rarity{0, 3, 3, 2, 2, 1, 1};
  const auto key = [&](const Report& report) {
    const Modes modes = report.modes();
    return std::tuple(harm_of(report), report.order(),
                      rarity.at(static_cast<int>(oddity_of(report))), modes.vmap, report.blamed(),
                      !modes.reverse, !modes.forward, report.verdict(), report.fingerprint());
  };
  std::vector<std::pair<decltype(key(findings[0])), Report>> keyed;
  keyed.reserve(findings.size());
  for (Report& report : findings) keyed.emplace_back(key(report), report);
  std::sort(keyed.begin(), keyed.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  for (std::size_t k = 0; k < keyed.size(); ++k) findings[k] = std::move(keyed[k].second);
}

}  // namespace jacfuzz
