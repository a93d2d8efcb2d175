// A seeded slice of scripts/bench-oracle.
#include "calibrate/calibration.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace jacfuzz {
namespace {

class EachSetting : public testing::TestWithParam<int> {};

TEST_P(EachSetting, MeetsTheTargetsOnASlice) {
  const Disguise& disguise = all_disguises()[GetParam()];
  const Calibration tally = calibrate(disguise, {.cases = 500});
  EXPECT_EQ(tally.false_errors, 0);
  EXPECT_EQ(tally.gross_passes(), 0);
  std::int64_t spoiled = 0;
  std::int64_t caught = 0;
  for (const Calibration::Spoiled& kind : tally.spoiled) {
    spoiled += kind.cases;
    caught += kind.caught;
  }
  // Where half precision is hidden, a slope of zero looks like a function's own steps.
  const bool hides_half =
      disguise.access == Disguise::Access::hidden && disguise.dtype == DType::bf16;
  EXPECT_GE(static_cast<double>(caught) / static_cast<double>(spoiled),
            hides_half ? 0.3 : share_to_decide(disguise) - 0.1);
  EXPECT_GE(static_cast<double>(tally.decided) / static_cast<double>(tally.smooth),
            share_to_decide(disguise));
}

INSTANTIATE_TEST_SUITE_P(, EachSetting, testing::Range(0, static_cast<int>(all_disguises().size())),
                         [](const auto& info) {
                           std::string name(all_disguises()[info.param].name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace jacfuzz
