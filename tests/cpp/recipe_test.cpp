#include "case/recipe.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "generate/signature_generator.h"

namespace jacfuzz {
namespace {

Case case_of_input(const std::string& fields) {
  return case_from_json(
      parse_json(R"({"inputs": [{"name": "x", "dtype": "f32", )" + fields +
                 R"(}], "program": [{"out": "y", "op": "sin", "args": ["x"]}]})"));
}

// Stored cases rely on these.
TEST(Recipe, GivesTheSameNumbersInEveryRelease) {
  using enum Recipe::Kind;
  EXPECT_EQ(make_data({normal, 7}, DType::f64, {2, 2}).back(), 0.006587841781049319);
  EXPECT_EQ(make_data({uniform, 7, 1, 2}, DType::f64, {3}).back(), 1.7498075202049737);
  EXPECT_EQ(make_data({integer, 7, -5, 1000}, DType::i64, {3}).back(), 369);
}

TEST(Recipe, AShorterAxisKeepsItsValues) {
  const std::vector<double> wide = make_data({}, DType::f64, {2, 3});
  EXPECT_EQ(make_data({}, DType::f64, {2, 1}), (std::vector{wide[0], wide[3]}));
}

TEST(Recipe, StandsForTheDataOnlyWhileItIsTrue) {
  Case c = case_of_input(
      R"("shape": [30000], "recipe": {"kind": "positive", "seed": 1, "offset": 0, "scale": 1, "rounded_to": "bf16"})");
  EXPECT_LT(case_to_json(c).dump().size(), 400);
  EXPECT_EQ(case_from_json(case_to_json(c)).point(), c.point());
  c.inputs[0].tensor.data[5] = -1;
  EXPECT_TRUE(case_to_json(c)["inputs"][0].contains("base64"));
  EXPECT_EQ(case_from_json(case_to_json(c)).point(), c.point());
}

TEST(Recipe, BadNumbersAreRefused) {
  EXPECT_THROW(case_of_input(R"("shape": [2], "base64": "AAAAAAAA8D8=")"), BadInput);
  EXPECT_THROW(case_of_input(R"("shape": [1], "base64": "AAAAAAAA8D8=", "data": [1])"), BadInput);
  EXPECT_THROW(case_of_input(R"("shape": [1], "recipe": {"kind": "normal"})"), BadInput);
}

TEST(Recipe, ASizeKeepsToItsLimitsAndIndicesFollow) {
  const auto generator = make_signature_generator(
      parse_signature_of_tensors(
          "d multiple of 16, x: float[n d] in 1..2, i: int[n] in 0..d-1, n in 2..9"),
      {});
  Random random(1);
  for (int draw = 0; draw < 50; ++draw) {
    const std::optional<Case> c = generator->resized(generator->draw(random), 0, 1000);
    ASSERT_TRUE(c && generator->admits(*c));
    const Shape shape = c.value_or(Case{}).inputs[0].tensor.shape;
    EXPECT_TRUE(shape[0] >= 2 && shape[0] <= 9 && shape[1] == 992);
  }
  for (const char* bad :
       {"x: float[n], m in 1..2", "x: float[n], n in 3..2", "x: float[n], n in 1..7 multiple of 8",
        "x: float[n], n multiple of 0", "x: float[n], n in 1..1,000"})
    EXPECT_THROW(parse_signature_of_tensors(bad), BadInput) << bad;
}

}  // namespace
}  // namespace jacfuzz
