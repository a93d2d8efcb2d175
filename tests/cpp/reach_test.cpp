// What a campaign on a framework draws beyond small, real, eager calls.
#include <gtest/gtest.h>

#include <Eigen/Dense>
#include <map>
#include <nlohmann/json.hpp>

#include "case/case_bytes.h"
#include "case/case_json.h"
#include "cases.h"
#include "generate/catalogue_generator.h"
#include "generate/signature_generator.h"
#include "generate/view_programs.h"
#include "search/reruns.h"
#include "target/pipe/function_table.h"

namespace jacfuzz {
namespace {

std::unique_ptr<Generator> campaign_generator(std::string_view signature) {
  return make_signature_generator(parse_signature(signature), {.op = "a.f", .in_a_campaign = true});
}

TEST(FunctionTable, InexactStandsForRealComplexAndMixedCalls) {
  std::vector<std::string> forms;
  for (const Json& form : read_function_table("a.f(x: inexact[n] in 0..inf, y: inexact[n])", "t"))
    forms.push_back(form["signature"]);
  EXPECT_EQ(forms, (std::vector<std::string>{
                       "x: float[n] in 0..inf, y: float[n]", "x: complex[n], y: complex[n]",
                       "x: complex[n], y: float[n]", "x: float[n] in 0..inf, y: complex[n]"}));
}

TEST(FunctionTable, AComplexDefiniteMatrixIsHermitianAndSurvivesBothFormats) {
  const auto generator = campaign_generator("a: complex[3 3] definite");
  Random random(1);
  int with_imaginary_parts = 0;
  for (int k = 0; k < 100; ++k) {
    Case c = generator->draw(random);
    c.compiled = true;
    c.compiler = "second";
    const Case stored = case_from_json(case_to_json(decode_case(encode_case(c))));
    ASSERT_TRUE(generator->admits(stored));
    EXPECT_EQ(stored.compiler, "second");
    const Eigen::Map<const Eigen::Matrix<double, 2, 9>> parts(stored.inputs[0].tensor.data.data());
    const Eigen::Matrix3cd a =
        (parts.row(0) + std::complex(0.0, 1.0) * parts.row(1)).reshaped(3, 3);
    EXPECT_EQ(a, a.adjoint());
    EXPECT_EQ(a.llt().info(), Eigen::Success);
    with_imaginary_parts += a.imag().isZero(0) ? 0 : 1;
  }
  EXPECT_GT(with_imaginary_parts, 50);
}

class ViewProgramTest : public testing::Test {
 protected:
  bool admits(std::vector<Step> program) const {
    return generator->admits(
        on_engine::program_on({on_engine::vector_of({1, 2})}, std::move(program)));
  }

  const std::vector<std::string> scope{"add", "exp", "multiply", "negative", "sin", "slice"};
  const std::unique_ptr<Generator> generator =
      with_view_programs(make_catalogue_generator(builtin_catalogue(), {.ops = scope}),
                         builtin_catalogue(), scope, {{"sin_"}, {"multiply_"}});
};

TEST_F(ViewProgramTest, SomeDrawsWriteToAViewAndStayAdmitted) {
  Random random(1);
  int writes = 0;
  for (int k = 0; k < 200; ++k) {
    const Case c = generator->draw(random);
    EXPECT_TRUE(generator->admits(generator->cross(c, generator->mutate(c, random), random)));
    for (std::size_t at = 1; at < c.program.size(); ++at) {
      const Step& before = c.program[at - 1];
      writes += c.program[at].op.ends_with('_') && before.op == "slice" &&
                        c.program[at].args[0] == before.out[0]
                    ? 1
                    : 0;
    }
  }
  EXPECT_GT(writes, 30);
}

TEST_F(ViewProgramTest, AWriteThatAFrameworkMayRefuseIsNotAdmitted) {
  const Step view{{"v"}, "slice", {"b"}};
  EXPECT_TRUE(admits({{{"b"}, "negative", {"x0"}}, view, {{"w"}, "sin_", {"v"}}}));
  EXPECT_FALSE(admits({{{"b"}, "exp", {"x0"}}, view, {{"w"}, "sin_", {"v"}}}));
  EXPECT_FALSE(admits({{{"b"}, "negative", {"x0"}}, view, {{"w"}, "multiply_", {"v", "b"}}}));
  EXPECT_FALSE(admits({{{"y"}, "sin", {"x0"}}, {{"w"}, "sin_", {"x0"}}}));
  EXPECT_FALSE(admits({{{"w"}, "exp_", {"x0"}}}));
}

// The seconds that go to each way in 1,000, if every case is sound.
std::map<std::string, double> seconds_by_way(const std::string& named, int& longest) {
  const auto generator = campaign_generator("x: float[n]");
  const TargetTraits traits{.costly_calls = true, .compilers = {{"quick", 0.25}, {"slow", 8}}};
  Reruns reruns(*generator, traits, {.repeatable = false, .compiler = named});
  Random random(1);
  std::map<std::string, double> spent;
  for (double total = 0; total < 1000;) {
    const std::optional<Case> again = reruns.next();
    const Case c = again ? *again : generator->draw(random);
    const double seconds = !c.compiled ? 0.05 : (c.compiler.empty() ? 0.25 : 8);
    reruns.note(c, {.checked = {.has_slopes = true}}, seconds, again.has_value());
    spent[!again ? "plain" : (c.compiled ? "compiled " + c.compiler : "large")] += seconds;
    longest = std::max(longest, c.inputs[0].tensor.shape[0]);
    total += seconds;
  }
  return spent;
}

TEST(Reruns, EachWayKeepsToItsShareUnlessItIsNamed) {
  int longest = 0;
  auto spent = seconds_by_way("", longest);
  EXPECT_NEAR(spent["compiled "], 25, 1);
  EXPECT_NEAR(spent["compiled slow"], 25, 8);
  EXPECT_NEAR(spent["large"], 50, 1);
  EXPECT_EQ(longest, 4097);
  spent = seconds_by_way("slow", longest);
  EXPECT_GT(spent["compiled slow"], 400);
  EXPECT_EQ(spent.size(), 2);
  EXPECT_THROW(seconds_by_way("other", longest), BadInput);
}

}  // namespace
}  // namespace jacfuzz
