#include "generate/signature.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "case/case_bytes.h"
#include "generate/signature_generator.h"
#include "target/pipe/function_table.h"
#include "target/pipe/sources.h"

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

std::string complaint(std::string_view text,
                      Signature (*parse)(std::string_view) = parse_signature_of_tensors) {
  try {
    make_signature_generator(parse(text), {});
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
  for (const Case& c : draws("x: float[n], y: float[n+k-1]", {.min_size = 0})) {
    EXPECT_GE(c.inputs[1].tensor.shape[0], c.inputs[0].tensor.shape[0]);
  }
}

TEST(Signature, VariesWhatACheckDependsOn) {
  std::set<std::vector<std::string>> wrts;
  std::set<Layout> layouts;
  std::set<std::size_t> mapped;
  for (const Case& c : draws("x: float[n d], w: float[d]", {.vmap = true, .layouts = true})) {
    wrts.insert(c.wrt);
    layouts.insert(c.direction_layout);
    mapped.insert(c.vmap.size());
    EXPECT_EQ(c.inputs[0].tensor.dtype, c.inputs[1].tensor.dtype);
  }
  EXPECT_EQ(wrts.size(), 3);
  EXPECT_EQ(layouts.size(), 3);
  EXPECT_EQ(mapped.size(), 3);
}

TEST(Signature, PassesOneTensorTwiceOnRequest) {
  const auto is_aliased = [](const Case& c) { return c.inputs.size() == 1; };
  EXPECT_GT(std::ranges::count_if(draws("x: float[n], y: float[n]", {.aliases = true}), is_aliased),
            10);
  EXPECT_EQ(std::ranges::count_if(draws("x: float[n], y: float[n]", {}), is_aliased), 0);
  EXPECT_EQ(std::ranges::count_if(
                draws("x: float[n] in 0..1, y: float[n] in 2..3", {.aliases = true}), is_aliased),
            0);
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
      {"x: float[1.5]", "column 10: a size is one whole number"},
      {"x: float[2..4]", "column 10: a size is one whole number"},
      {"x: float[n] in 0...1", "a range has two dots"},
      {"x: float[1,000]", "column 12: a number cannot start with 0"},
      {"x: float[2 1,500]", "separate all axes by spaces or all by commas"},
      {"x: float[n] in 0..1,500", "a number has no comma"},
      {"x: float[3 x 4]", "column 12: this x would be an axis"},
      {"x: float[n -1]", "a negative size or a difference"},
      {"x: f16[n] in 1e5..1e6", "does not fit its type"},
      {"x: float[n] in 0\u20261", "not ASCII"},
      {"x: float[n] y: float[n]", "column 13: expected a comma"},
      {"x: float[n], x: float[n]", "column 14: two parameters are named 'x'"},
      {"x: float[n], i: int[n] in 0..m", "column 30: no shape has the size 'm'"},
      {"x: float[n], i: int[n] in 3..0", "the range of 'i' is empty"},
      {"x: float[n], i: int[n] in n..0", "no sizes fit"},
      {"x: float[n], m: bool[n] in 0..2", "does not fit its type"},
      {"x: float[n], i: int[n] padded with 0 under m", "no int or bool parameter is named 'm'"},
      {"x: float[n], i: int[k] offsets", "a range from 0"},
      {"x: float[100000 100000]", "too large"},
      {"x: float[n], k: 1..3", "column 17: expected a type"},
      {"x: float[m n] symmetric", "column 15: this needs a square matrix"},
      {"x: float[*s] definite", "this needs a float matrix"},
      {"x: float[n] unique", "only an int can be unique"},
      {"x: float[n], i: u8[n] in -1..1", "does not fit its type"},
      {"x: float[n*n]", "cannot be multiplied by itself"},
      {"i: int[n]", "nothing to differentiate"}};
  for (const auto& [text, expected] : errors) {
    EXPECT_NE(complaint(text).find(expected), std::string::npos) << complaint(text);
  }
}

const SignatureOptions of_a_campaign{
    .min_size = 0, .order = 2, .vmap = true, .aliases = true, .in_a_campaign = true};

TEST(Signature, GroupsOfAxesAgreeAndAnAxisFollowsItsSize) {
  std::set<int> ranks;
  std::set<bool> from_end;
  for (const Case& c : draws("x: float[*a n *b], y: float[*a g*n+1 *b], dim: axis of n")) {
    const Shape& x = c.inputs[0].tensor.shape;
    const Shape& y = c.inputs[1].tensor.shape;
    const int dim = c.program[0].attrs.integer("dim");
    const int axis = normalise_axis(dim, x.rank());
    EXPECT_EQ(x.without(axis), y.without(axis));
    EXPECT_EQ((y[axis] - 1) % x[axis], 0);
    ranks.insert(x.rank());
    from_end.insert(dim < 0);
  }
  EXPECT_GE(ranks.size(), 4);
  EXPECT_EQ(from_end.size(), 2);
}

TEST(Signature, OptionsTakeEveryChoiceAndMayBeLeftOut) {
  std::set<Attr> seen;
  int omitted = 0;
  for (const Case& c : draws(R"(x: float[], p?: none|"fro"|1..2|0.5|(3, 4..5)|flag)")) {
    const Attrs& attrs = c.program[0].attrs;
    attrs.empty() ? void(++omitted) : void(seen.insert(attrs.begin()->second));
  }
  EXPECT_GT(omitted, 0);
  EXPECT_EQ(seen, (std::set<Attr>{Attr(), "fro", std::int64_t{1}, std::int64_t{2}, 0.5,
                                  Integers{3, 4}, Integers{3, 5}, false, true}));
}

TEST(Signature, ANullMarksATensorThatIsLeftOutBeforeAnother) {
  std::set<std::string> calls;
  for (const Case& c : draws("x: float[n], w?: float[n], b?: float[n] fixed")) {
    std::string call;
    for (const std::string& arg : c.program[0].args) call += arg;
    for (const Attrs::Entry& entry : c.program[0].attrs) call += " no " + entry.first;
    calls.insert(call);
    EXPECT_EQ(std::ranges::count(c.wrt, "b"), 0);
  }
  EXPECT_EQ(calls, (std::set<std::string>{"x", "xw", "xwb", "xb no w"}));
}

TEST(Signature, StructuresHold) {
  int singular = 0;
  for (const Case& c : draws("a: f64[2 2], p: f64[2 2] definite, l: f64[2 2] lower, "
                             "i: int[3] in 0..2 unique, s: f64[3] sorted")) {
    const auto data = [&](int k) { return c.inputs[k].tensor.data; };
    singular += data(0)[0] * data(0)[3] == data(0)[1] * data(0)[2] ? 1 : 0;
    EXPECT_EQ(data(1)[1], data(1)[2]);
    EXPECT_LT(std::abs(data(1)[1]), std::sqrt(data(1)[0]) * std::sqrt(data(1)[3]));
    EXPECT_EQ(data(2)[1], 0);
    EXPECT_TRUE(std::ranges::is_permutation(data(3), std::vector{0.0, 1.0, 2.0}));
    EXPECT_TRUE(std::ranges::is_sorted(data(4)));
  }
  EXPECT_GT(singular, 20);
}

TEST(Signature, ACampaignMixesDtypesAndPassesATensorTwice) {
  std::set<DType> constants;
  int aliased = 0;
  for (const Case& c : draws("x: float[*#s], y: float[*#s]", of_a_campaign)) {
    for (const Input& input : c.inputs) {
      if (std::ranges::count(c.wrt, input.name) == 0) constants.insert(input.tensor.dtype);
    }
    aliased += c.inputs.size() == 1 ? 1 : 0;
  }
  EXPECT_TRUE(constants.contains(DType::u8) && constants.contains(DType::f64));
  EXPECT_GT(aliased, 0);
}

TEST(Signature, ACampaignSoonTakesTheSecondDerivativeOfARoomyZeroMatrix) {
  const auto generator =
      make_signature_generator(parse_signature("a: float[*b n n]"), of_a_campaign);
  Random random(1);
  int zero_matrices = 0;
  for (int turn = 0; turn < 2; ++turn) {
    const Case c = generator->draw_as({.order = 2, .length = 4}, random);
    if (c.order < 2 || !(c.inputs[0].tensor.shape == Shape{4, 4})) continue;
    for (int k = 0; k < 100; ++k)
      zero_matrices += generator->vary(c, random).point() == std::vector<double>(16) ? 1 : 0;
  }
  EXPECT_GT(zero_matrices, 0);
}

TEST(Signature, ACampaignsFirstSecondDerivativeIsInEveryInputAndSoonAtATie) {
  const Signature signature = parse_signature("a: float[] in 3..9, b: float[] in 3..9");
  const auto generator = make_signature_generator(signature, of_a_campaign);
  Random random(1);
  int ties = 0;
  for (int k = 0; k < 200; ++k) {
    const Case c = generator->draw_as({.order = 2, .length = 3}, random);
    ASSERT_EQ(c.order, 2);
    ASSERT_EQ(c.wrt.size(), 2U);
    const std::vector<double> point = generator->vary(c, random).point();
    ties += point[0] == point[1] && point[0] > 3 && point[0] < 9 ? 1 : 0;
  }
  EXPECT_GT(ties, 15);
}

TEST(Signature, ACampaignVariesARealOptionWithTheValuesAndKeepsAWholeOne) {
  const auto generator = make_signature_generator(
      parse_signature("x: float[n], power: 1|2|0.5, copies: 1..3"), of_a_campaign);
  Random random(1);
  const Case c = generator->draw_as({.length = 3}, random);
  const Attrs& first = c.program[0].attrs;
  std::set<Attr> powers_at_zero;
  for (int k = 0; k < 200; ++k) {
    const Case varied = generator->vary(c, random);
    const Attrs& options = varied.program[0].attrs;
    ASSERT_EQ(*options.find("copies"), *first.find("copies"));
    if (std::ranges::count(varied.point(), 0) > 0) powers_at_zero.insert(*options.find("power"));
  }
  EXPECT_EQ(powers_at_zero.size(), 3U);
}

TEST(Signature, AnEmptyProductFitsAnyOtherFactor) {
  const auto generator =
      make_signature_generator(parse_signature("x: float[g*c], groups: g"), of_a_campaign);
  Random random(3);
  for (int k = 0; k < 300; ++k)
    EXPECT_TRUE(generator->admits(generator->draw_as({.empty = true}, random)));
}

TEST(Signature, EveryLineOfTheTablesGivesCasesThatFitIt) {
  Random random(3);
  int lines = 0;
  for (const PythonModule& table : python_modules()) {
    if (table.name.starts_with("jacfuzz.")) continue;
    for (const Json& line : read_function_table(table.source, "table")) {
      ++lines;
      SignatureOptions options = of_a_campaign;
      options.op = line["name"];
      const auto generator =
          make_signature_generator(parse_signature(line["signature"].get<std::string>()), options);
      const Case c = generator->draw(random);
      EXPECT_TRUE(generator->admits(decode_case(encode_case(c)))) << line;
      EXPECT_TRUE(generator->admits(generator->mutate(generator->vary(c, random), random))) << line;
    }
  }
  EXPECT_GT(lines, 1000);
}

TEST(Signature, DamagedTextIsRejectedOrGivesCasesThatFit) {
  const std::array<std::string, 2> originals{
      "x: float[n d 2] in -1.5..inf, i: i32[2*n-1] in -d..n+1, m: bool[]",
      R"(a: float[*b n n] definite, w?: float[*#b #n*k] fixed, o?: "s"|(1..k, *b)|axis of n|0.5..n)"};
  Random random(2);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    const std::string& original = random.pick(originals);
    std::string text = original;
    for (int edits = random.between(1, 3); edits > 0; --edits) {
      const char letter = random.chance(0.9) ? random.pick(original) : char(random.below(256));
      text.replace(random.below(text.size()), random.below(3), random.below(2), letter);
    }
    if (!complaint(text, parse_signature).empty()) continue;
    ++accepted;
    const auto generator = make_signature_generator(parse_signature(text), {});
    EXPECT_TRUE(generator->admits(generator->draw(random))) << text;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace jacfuzz
