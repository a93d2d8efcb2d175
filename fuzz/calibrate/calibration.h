// Holds the oracle's verdicts on a black box against what MPFR says of the same function.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "calibrate/disguise.h"

namespace jacfuzz {

std::span<const Disguise> all_disguises();

// The first three are gross: no case may pass with one of them. The last four hold only in a region
// around one input's value.
enum class Mistake : std::uint8_t {
  doubled,
  zeroed,
  negated,
  factor,
  one_row,
  one_entry,
  mask,       // The derivative is zero within a band.
  threshold,  // It is halved, doubled or zero beyond a magnitude.
  clamp,      // The rule clamps its input.
  leak,       // One entry gets an extra slope on one side of zero.
};
inline constexpr auto spoiling_names =
    std::to_array<std::string_view>({"doubled", "zeroed", "negated", "factor", "one row",
                                     "one entry", "mask", "threshold", "clamp", "leak"});
inline constexpr int gross_spoilings = 3;

struct Calibration {
  struct Spoiled {
    std::int64_t cases = 0;
    std::int64_t passed = 0;
    std::int64_t caught = 0;  // With an error. A warning does not count.
  };

  std::int64_t cases = 0;
  std::int64_t false_errors = 0;
  // Where rounding has ruined the value itself, the black box computes another function than MPFR
  // does, such as a constant one. An error may be true of that, so these are counted apart.
  std::int64_t errors_on_ruined_values = 0;
  std::int64_t smooth = 0;
  std::int64_t decided = 0;  // Of the smooth ones: `ok` or `precision_loss`.
  std::int64_t ok = 0;
  std::array<Spoiled, spoiling_names.size()> spoiled;
  std::map<std::string, std::int64_t>
      excuses;  // How often each explained a mismatch of sound rules.

  std::int64_t gross_passes() const;
};

struct CalibrationOptions {
  std::uint64_t seed = 1;
  std::int64_t first = 0;  // Each case follows from the seed and its number alone.
  std::int64_t cases = 1000;
  // Told of each false error, undecided smooth case and spoiled rule that is not caught.
  std::function<void(std::int64_t number, std::string_view what, const Case& c, const Judgement&)>
      on_miss;
};

// On single ops and programs with ordinary input, up to the second order. Cases are judged in turn
// as `check` does and as `fuzz` does, and each smooth one again with a spoiled rule.
Calibration calibrate(const Disguise& disguise, const CalibrationOptions& options);

// The share of smooth cases that must be decided.
double share_to_decide(const Disguise& disguise);

}  // namespace jacfuzz
