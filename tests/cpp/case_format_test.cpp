#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "case/case_bytes.h"
#include "case/case_json.h"
#include "case/validate.h"
#include "generate/catalogue_generator.h"
#include "jacfuzz/catalogue.h"
#include "support/text.h"

namespace jacfuzz {
namespace {

// Has every field that a case can have.
constexpr std::string_view full_case = R"({
  "format": 1,
  "inputs": [
    {"name": "x", "dtype": "f64", "shape": [2], "data": [-0.0, 5e-324], "layout": "strided"},
    {"name": "h", "dtype": "f16", "shape": [1, 2], "data": ["nan", "-inf"]},
    {"name": "i", "dtype": "i64", "shape": [], "data": [-9007199254740992]},
    {"name": "m", "dtype": "bool", "shape": [2], "data": [true, false]}
  ],
  "program": [
    {"out": ["a", "b"], "op": "some.op", "args": ["x", "h"],
     "attrs": {"n": null, "f": true, "i": -3, "r": 0.5, "s": "same", "l": [1, -2], "e": "inf"},
     "bodies": [{"params": ["p"], "program": [{"out": "q", "op": "sin", "args": ["p"]}],
                 "outputs": ["q", "p"]}]}
  ],
  "outputs": ["b"], "wrt": ["h", "x"], "order": 2, "vmap": {"x": 0, "h": 1},
  "batched_seeds": true, "probe_seed": 4294967295, "seed_layout": "transposed",
  "tolerance": {"relative": 0.001, "absolute": 1e-09}
})";

Case read(std::string_view text) { return case_from_json(parse_json(text)); }
std::string write(const Case& c) { return format_json(case_to_json(c)); }

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

std::string damaged(std::string bytes, Random& random) {
  for (int edits = random.between(1, 3); edits > 0 && !bytes.empty(); --edits) {
    const int at = random.below(bytes.size());
    switch (random.below(5)) {
      case 0:
        bytes[at] = static_cast<char>(random.bits());
        break;
      case 1:
        bytes[at] = static_cast<char>(bytes[at] + 1);
        break;
      case 2:
        bytes.erase(at, random.between(1, 8));
        break;
      case 3:
        bytes.insert(at, bytes.substr(random.below(bytes.size()), random.between(1, 24)));
        break;
      default:
        bytes.insert(at, random.pick({"-", "9999999999", "NaN", "[", "null", "1e99", "\xFF\xFF"}));
    }
  }
  return bytes;
}

TEST(CaseFormat, EveryFieldSurvivesBothFormats) {
  const Case c = read(full_case);
  EXPECT_EQ(case_to_json(c), parse_json(full_case));
  EXPECT_EQ(write(decode_case(encode_case(c))), write(c));
  EXPECT_TRUE(std::signbit(read(write(c)).inputs[0].tensor.data[0]));
}

TEST(CaseFormat, CompiledCasesAndNarrowIntegersSurviveBothFormats) {
  const std::string text =
      R"({"compiled": true, "program": [{"out": "y", "op": "add", "args": ["x", "i"]}],
    "inputs": [{"name": "x", "dtype": "f64", "shape": [], "data": [1]},
               {"name": "i", "dtype": "uint8", "shape": [], "data": [)";
  const Case c = read(write(decode_case(encode_case(read(text + "255]}]}")))));
  EXPECT_TRUE(c.compiled && !c.batched_directions);
  EXPECT_EQ(c.inputs[1].tensor.dtype, DType::u8);
  EXPECT_THROW(read(text + "256]}]}"), BadInput);
}

TEST(CaseFormat, VersionOneOfTheBinaryFormatStaysReadable) {
  const std::string stored = from_hex(
      "894a465a01"  // Magic and version.
      "010178020102"
      "0000c03f000000c0"
      "00"  // x: f32[2] = 1.5, -2; contiguous.
      "01"
      "010179"
      "0373756d"
      "010178"  // y = sum(x)
      "01"
      "0461786973"
      "0201"
      "00"  // axis = -1; no bodies.
      "00"
      "010178"
      "02"
      "00"
      "00"
      "07"
      "00"  // wrt x; order 2; probe_seed 7.
      "00000000000000000000000000000000");
  const Case expected = read(R"({
    "inputs": [{"name": "x", "dtype": "f32", "shape": [2], "data": [1.5, -2]}],
    "program": [{"out": "y", "op": "sum", "args": ["x"], "attrs": {"axis": -1}}],
    "order": 2, "probe_seed": 7})");
  EXPECT_EQ(write(decode_case(stored)), write(expected));
  EXPECT_EQ(encode_case(expected), stored);
}

TEST(CaseFormat, AnyDoubleSurvivesBitForBit) {
  Random random(1);
  Tensor tensor{DType::f64, {5000}};
  while (tensor.data.size() < 5000) {
    const auto x = std::bit_cast<double>(random.bits());
    if (!std::isnan(x)) tensor.data.push_back(x);
  }
  EXPECT_EQ(tensor_from_json(parse_json(format_json(tensor_to_json(tensor)))).data, tensor.data);
}

TEST(CaseFormat, DataIsRoundedToItsDtype) {
  const Tensor tensor =
      tensor_from_json(parse_json(R"({"dtype": "float16", "shape": [3], "data": [0.1, 1e5, -0]})"));
  EXPECT_EQ(tensor.data[0], 0.0999755859375);
  EXPECT_TRUE(std::isinf(tensor.data[1]));
  EXPECT_TRUE(std::signbit(tensor.data[2]));
}

TEST(CaseFormat, BareWordsInStringsStayText) {
  EXPECT_EQ(parse_json(R"(["a \" NaN", NaN, -Infinity])"), Json({"a \" NaN", "nan", "-inf"}));
}

TEST(CaseFormat, GeneratedCasesAreWellFormedAndSurviveBothFormats) {
  const auto generator = make_catalogue_generator(builtin_catalogue(), {.layouts = true});
  Random random(2);
  Case c = generator->draw(random);
  for (int i = 0; i < 3000; ++i) {
    c = i % 4 == 0 ? generator->draw(random) : generator->mutate(c, random);
    const std::string text = write(c);
    SCOPED_TRACE(text);
    ASSERT_TRUE(check_ops(c, builtin_catalogue()));
    ASSERT_EQ(write(read(text)), text);
    ASSERT_EQ(write(decode_case(encode_case(c))), text);
  }
}

// Each must be refused with BadInput, or be a case that can be saved and read again.
void read_damaged_copies(const std::string& original, Case (*reader)(std::string_view)) {
  Random random(3);
  int accepted = 0;
  for (int i = 0; i < 20000; ++i) {
    Case c;
    try {
      c = reader(damaged(original, random));
    } catch (const BadInput&) {
      continue;
    }
    ++accepted;
    ASSERT_EQ(write(decode_case(encode_case(c))), write(c));
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 15000);
}

TEST(CaseFormat, DamagedJsonIsRefusedOrRead) { read_damaged_copies(write(read(full_case)), read); }

TEST(CaseFormat, DamagedBytesAreRefusedOrRead) {
  const std::string bytes = encode_case(read(full_case));
  read_damaged_copies(bytes, decode_case);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(decode_case_unchecked(bytes.substr(0, size)));
  }
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> names{"softmax", "sin", "segment_max"};
  EXPECT_EQ(did_you_mean("sfotmax", names), "; did you mean \"softmax\"?");
  EXPECT_EQ(did_you_mean("Segment-Max", names), "; did you mean \"segment_max\"?");
  EXPECT_EQ(did_you_mean("cholesky", names), "");
}

TEST(Text, QuotesWhatAShellWouldRead) {
  EXPECT_EQ(shell_quote("out/a-1.json"), "out/a-1.json");
  EXPECT_EQ(shell_quote("it's $HOME"), R"('it'\''s $HOME')");
  EXPECT_EQ(shell_quote(""), "''");
}

}  // namespace
}  // namespace jacfuzz
