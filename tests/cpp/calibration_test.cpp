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
  for (const Calibration::Spoiled& kind : tally.spoiled) EXPECT_GE(2 * kind.caught, kind.cases);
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
