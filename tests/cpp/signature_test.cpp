#include "generate/signature.h"

#include <gtest/gtest.h>

#include <set>

#include "generate/signature_generator.h"

namespace jacfuzz {
namespace {

std::vector<Case> draws(std::string_view text, const SignatureOptions& options = {}) {
  const auto generator = make_signature_generator(parse_signature(text), options);
  Random random(1);
  std::vector<Case> cases;
  for (int i = 0; i < 500; ++i) {
    cases.push_back(i % 2 == 0 ? generator->draw(random) : generator->mutate(cases.back(), random));
    EXPECT_TRUE(generator->admits(cases.back())) << text << " at draw " << i;
  }
  return cases;
}

std::string complaint(std::string_view text) {
  try {
    make_signature_generator(parse_signature(text), {});
  } catch (const BadInput& error) {
    return error.what();
  }
  return "";
}

TEST(Signature, SizesAndRangesHold) {
  std::set<int> lengths;
  std::set<double> ids;
  for (const Case& c : draws("x: float[n d], i: int[2*n+1, 3] in -1..n-1, p: f16[] in 0.1..0.7")) {
    const int n = c.inputs[0].tensor.shape[0];
    lengths.insert(n);
    EXPECT_EQ(c.inputs[1].tensor.shape, (Shape{2 * n + 1, 3}));
    for (const double id : c.inputs[1].tensor.data) ids.insert(id < n ? std::min(id, 2.0) : 99);
    const Tensor& p = c.inputs[2].tensor;
    EXPECT_EQ(p.dtype, DType::f16);
    EXPECT_TRUE(p.shape.rank() == 0 && p.data[0] >= 0.1 && p.data[0] <= 0.7);
  }
  EXPECT_EQ(ids, (std::set<double>{-1, 0, 1, 2}));
  EXPECT_EQ(*lengths.begin(), 1);
  EXPECT_GT(*lengths.rbegin(), 5);
}

TEST(Signature, EmptySizesComeOnlyWhenAllowedAndPossible) {
  int empty = 0;
  for (const Case& c : draws("x: float[n], i: int[m] in 0..n-1", {.min_size = 0})) {
    if (!c.inputs[0].tensor.data.empty()) continue;
    ++empty;
    EXPECT_TRUE(c.inputs[1].tensor.data.empty());
  }
  EXPECT_GT(empty, 0);
  for (const Case& c : draws("x: float[n-10], y: float[n]")) {
    EXPECT_GE(c.inputs[1].tensor.shape[0], 11);
  }
}

TEST(Signature, VariesWhatACheckDependsOn) {
  std::set<std::vector<std::string>> wrts;
  std::set<Layout> layouts;
  std::set<std::size_t> mapped;
  for (const Case& c : draws("x: float[n d], w: float[d]", {.vmap = true, .layouts = true})) {
    wrts.insert(c.wrt);
    layouts.insert(c.seed_layout);
    mapped.insert(c.vmap.size());
    EXPECT_EQ(c.inputs[0].tensor.dtype, c.inputs[1].tensor.dtype);
  }
  EXPECT_EQ(wrts.size(), 3);
  EXPECT_EQ(layouts.size(), 3);
  EXPECT_EQ(mapped.size(), 3);
}

TEST(Signature, ReusesShapesButNotValuesOnRequest) {
  const std::string text = "x: float[n d], i: int[m] in 0..n-1";
  const std::vector<Case> cases = draws(text, {.reuse_shapes = true});
  std::size_t new_shapes = 0;
  std::size_t new_values = 0;
  for (std::size_t i = 2; i < cases.size(); i += 2) {  // The cases between are mutations.
    new_shapes += cases[i].inputs[0].tensor.shape == cases[i - 1].inputs[0].tensor.shape ? 0 : 1;
    new_values += cases[i].point() == cases[i - 1].point() ? 0 : 1;
  }
  EXPECT_GT(new_shapes, 5);
  EXPECT_LT(new_shapes, 25);
  EXPECT_GT(new_values, 225);
}

TEST(Signature, AdmitsNothingOutsideIt) {
  const std::string text = "x: float[n] in 1..2, y: float[n]";
  const auto generator = make_signature_generator(parse_signature(text), {});
  const auto admits_after = [&](const auto& change) {
    Case c = draws(text)[0];
    change(c);
    return generator->admits(c);
  };
  EXPECT_TRUE(admits_after([](Case& c) { c.inputs[0].tensor.data[0] = 2; }));
  EXPECT_FALSE(admits_after([](Case& c) { c.inputs[0].tensor.data[0] = 0; }));
  EXPECT_FALSE(admits_after([](Case& c) { c.inputs[1].tensor.shape[0] += 1; }));
  EXPECT_FALSE(admits_after([](Case& c) { c.inputs[1].tensor.dtype = DType::f16; }));
  EXPECT_FALSE(admits_after([](Case& c) { c.order = 2; }));
}

TEST(Signature, ErrorsNameThePlaceAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> errors{
      {"", "column 1: expected a parameter"},
      {"x float[n]", "column 3: expected ':'"},
      {"x: flot[n]", "column 4: unknown type 'flot'"},
      {"x: float", "column 9: expected a shape"},
      {"x: float[n", "column 11: expected ']'"},
      {"x: float[1.5]", "column 10: a size must be a whole number"},
      {"x: float[n] y: float[n]", "column 13: expected a comma"},
      {"x: float[n], x: float[n]", "column 14: two parameters are named 'x'"},
      {"x: float[n], i: int[n] in 0..m", "column 30: no shape has the size 'm'"},
      {"x: float[n], i: int[n] in 3..0", "the range of 'i' is empty"},
      {"x: float[n], i: int[n] in n..0", "no sizes fit"},
      {"x: float[n], m: bool[n] in 0..1", "a bool takes no range"},
      {"x: float[100000 100000]", "too large"},
      {"i: int[n]", "nothing to differentiate"}};
  for (const auto& [text, expected] : errors) {
    EXPECT_NE(complaint(text).find(expected), std::string::npos) << complaint(text);
  }
}

TEST(Signature, DamagedTextIsRejectedOrGivesCasesThatFit) {
  const std::string original = "x: float[n d 2] in -1.5..inf, i: i32[2*n-1] in -d..n+1, m: bool[]";
  Random random(2);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string text = original;
    for (int edits = random.between(1, 3); edits > 0; --edits) {
      const char letter = random.chance(0.9) ? random.pick(original) : char(random.below(256));
      text.replace(random.below(text.size()), random.below(3), random.below(2), letter);
    }
    if (!complaint(text).empty()) continue;
    ++accepted;
    const auto generator = make_signature_generator(parse_signature(text), {});
    EXPECT_TRUE(generator->admits(generator->draw(random))) << text;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace jacfuzz
