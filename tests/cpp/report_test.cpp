#include "report/report.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "case/json_text.h"
#include "report/case_text.h"
#include "report/fingerprint.h"
#include "report/terminal.h"

namespace jacfuzz {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

Case square_case(int size) {
  return {.inputs = {{"x", {DType::f64, {size}, std::vector<double>(size, 1.5)}}},
          .program = {{{"y"}, "square", {"x"}}},
          .wrt = {"x"}};
}

Judgement wrong_forward() {
  return {.verdict = Verdict::wrong_gradient, .modes = {.forward = true}, .op = "square"};
}

Report report_of(int size, const Hits& hits, const Json& extra = Json::object()) {
  Json json = make_report({"engine", "1"}, square_case(size), wrong_forward(), {}, {hits}).json();
  json.update(extra);
  return Report(json);
}

// Users' baselines hold this value. If it must change, so must the prefix.
TEST(Fingerprint, StaysTheSameFromReleaseToRelease) {
  EXPECT_EQ(fingerprint("engine", wrong_forward(), {}), "v2-257c16580e4700");
  EXPECT_EQ(fingerprint("engine", wrong_forward(), {Trigger::tie, Trigger::layout}),
            "v2-257c16580e4722");
  EXPECT_EQ(report_of(1, {}).first_scheme_fingerprint(), "v1-257c16580e47");
}

TEST(Fingerprint, TellsErrorsApartByTargetOpVerdictModesAndOrder) {
  std::vector<Judgement> judgements(7, wrong_forward());
  judgements[1].op = "sqrt";
  judgements[2].verdict = Verdict::nonfinite_gradient;
  judgements[3].modes.reverse = true;
  judgements[4].modes.vmap = true;
  judgements[5].order = 2;
  judgements[6].op = "";
  std::set<std::string> seen{fingerprint("torch", judgements[0], {}),
                             fingerprint("engine", judgements[0], {}, {"my_square"})};
  for (const Judgement& judgement : judgements) seen.insert(fingerprint("engine", judgement, {}));
  EXPECT_EQ(seen.size(), 9);
}

TEST(Fingerprint, OfAWarningLeavesOutModesAndOrder) {
  const Judgement a{.verdict = Verdict::precision_loss, .modes = {.reverse = true}, .op = "tanh"};
  const Judgement b{.verdict = a.verdict, .modes = {.forward = true}, .order = 3, .op = a.op};
  const Report first = make_report({"engine", "1"}, square_case(1), a, {});
  const Report second = make_report({"engine", "2", "a-fault"}, square_case(5), b, {});
  EXPECT_EQ(first.fingerprint(), second.fingerprint());
  EXPECT_EQ(file_name(first), file_name(second));
}

TEST(Report, TellsUndecidedEntriesFromNonFiniteOnes) {
  Evidence evidence{.forward = Matrix(1, 3), .numeric = Matrix(1, 3)};
  evidence.forward->data = {not_a_number, -infinity, 2};
  evidence.numeric->data = {3, not_a_number, 2};
  const Json expected = Json::parse(
      R"({"reverse": null, "forward": [["nan", "-inf", 2]], "numeric": [[3, null, 2]]})");
  const Json full = make_report({"engine"}, square_case(3), wrong_forward(), evidence).json();
  EXPECT_EQ(full["jacobians"], expected);
  EXPECT_FALSE(full.contains("directions"));

  evidence.directional = true;
  const Json probed = make_report({"engine"}, square_case(3), wrong_forward(), evidence).json();
  EXPECT_EQ(probed["directions"], expected);
  EXPECT_FALSE(probed.contains("jacobians"));
}

TEST(Report, NamesTheWorstEntryWithEnoughDigitsToShowTheError) {
  Evidence evidence;
  evidence.mismatch = {
      1, 4, 1e-7, 1e-7,
      Mismatch::Entry{Mode::forward, 1, 1, {"y", {1}}, {{"x", {1}}}, 3.0000001, 3}};
  const Report report = make_report({"engine"}, square_case(2), wrong_forward(), evidence);
  EXPECT_EQ(report.summary(),
            "The derivative of square is wrong in forward mode: d y[1] / d x[1] is 3.0000001 "
            "instead of 3; check its jvp rule.");
  EXPECT_NE(describe(report).find("forward gives 3.0000001, expected 3 (off in 1 of 4)"),
            std::string::npos);
}

TEST(Report, ListsNestingsAboveOrderOne) {
  Judgement judgement = wrong_forward();
  EXPECT_FALSE(make_report({"engine"}, square_case(1), judgement, {}).json().contains("nestings"));
  judgement.order = 2;
  judgement.nestings = {{Mode::forward, Mode::reverse}};
  EXPECT_EQ(make_report({"engine"}, square_case(1), judgement, {}).json()["nestings"].dump(),
            R"([["forward","reverse"]])");
}

TEST(Report, OfAUsersFunctionHasItsNameAndNoReplayCommand) {
  Case c = square_case(1);
  Judgement judgement = wrong_forward();
  judgement.op = c.program[0].op = call_op;
  const Report report = make_report({"torch"}, c, judgement, {}, {.function = {"../f.<lambda>"}});
  EXPECT_EQ(report.blamed(), "../f.<lambda>");
  EXPECT_EQ(report.fingerprint(), fingerprint("torch", judgement, {}, {"../f.<lambda>"}));
  EXPECT_TRUE(report.json()["replay"].is_null());
  EXPECT_TRUE(file_name(report).starts_with("torch-_._f._lambda_-wrong_gradient-forward-"));
}

TEST(Merge, GivesOneResultInAnyOrderAndWhenRepeated) {
  const std::array reports{report_of(3, {{"a", 5}}, {{"ticket", 7}}),
                           report_of(1, {{"a", 2}, {"b", 1}}, {{"summary", "Other words."}}),
                           report_of(1, {{"c", 4}}, {{"owner", "me"}, {"ticket", 8}}),
                           report_of(2, {{"b", 9}}, {{"script", "print(2)"}})};
  std::set<std::string> results;
  std::array order{0, 1, 2, 3};
  do {
    const Report left = merge_reports(reports[order[0]], reports[order[1]]);
    const Report right = merge_reports(reports[order[2]], reports[order[3]]);
    const Report all = merge_reports(left, right);
    results.insert(format_json(all.json()));
    results.insert(format_json(merge_reports(all, reports[order[0]]).json()));
  } while (std::ranges::next_permutation(order).found);

  ASSERT_EQ(results.size(), 1);
  const Report merged(parse_json(*results.begin()));
  EXPECT_EQ(merged.hits(), (Hits{{"a", 5}, {"b", 9}, {"c", 4}}));
  EXPECT_EQ(merged.subject().inputs[0].tensor.data.size(), 1);
  EXPECT_EQ(merged.json()["owner"], "me");
  EXPECT_EQ(merged.json()["ticket"], 7);
  EXPECT_FALSE(merged.json().contains("script")) << "it shows a case that was dropped";
}

TEST(CaseLines, NestAndShortenTensors) {
  Case c = square_case(1);
  c.inputs = {{"x", {DType::f32, {2, 1, 2}, {0.1F, 2, -0.0, 1000}}},
              {"n", {DType::i64, {}, {1e15}}},
              {"m", {DType::boolean, {6}, {1, 0, 1, 1, 1, 1}}},
              {"e", {DType::f64, {2, 0}, {}}}};
  EXPECT_EQ(case_lines(c, 4),
            (std::vector<std::string>{
                "x: f32[2, 1, 2] = [[[0.1, 2]], [[-0, 1000]]]", "n: i64[] = 1000000000000000",
                "m: bool[6] = [true, false, true, true, ... 2 more]", "e: f64[2, 0] = []",
                "y = square(x)", "differentiate y with respect to x"}));
}

TEST(Printable, EscapesWhatCouldSteerATerminalAndKeepsOtherText) {
  EXPECT_EQ(printable("größe 大小 🙂"), "größe 大小 🙂");
  EXPECT_EQ(printable("a\x1b[2J\r\n\x7f"), R"(a\x1b[2J\x0d\n\x7f)");
  EXPECT_EQ(printable("\xc2\x9b\xe2\x80\xa8"), R"(\x9b\u2028)");
  EXPECT_EQ(printable("\xff\xc0\x80\xed\xa0\x80\xe2\x82"), R"(\xff\xc0\x80\xed\xa0\x80\xe2\x82)");
}

}  // namespace
}  // namespace jacfuzz
