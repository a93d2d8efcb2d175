#include <gtest/gtest.h>

#include <bit>
#include <csignal>
#include <nlohmann/json.hpp>

#include "jacfuzz/random.h"
#include "process/child.h"
#include "support/base64.h"
#include "target/pipe/function_table.h"
#include "target/pipe/messages.h"
#include "target/pipe/worker.h"

namespace jacfuzz {
namespace {

Child shell(const std::string& script) {
  return Child(std::vector<std::string>{"sh", "-c", script});
}

TEST(Pipe, NumbersSurviveBitForBit) {
  EXPECT_EQ(encode_numbers(std::vector{1.0}), "AAAAAAAA8D8=");
  Random random(1);
  for (int count = 0; count < 20; ++count) {
    std::vector<double> numbers(count);
    for (double& x : numbers) x = std::bit_cast<double>(random.bits());
    const std::vector<double> decoded =
        decode_numbers(encode_numbers(numbers)).value_or(std::vector{0.0});
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(numbers)), std::as_bytes(std::span(decoded))));
  }
}

TEST(Pipe, DamagedMessagesAreRejectedOrWellFormed) {
  const std::string two = encode_numbers(std::vector{1.0, 2.0});
  const std::string original =
      R"({"protocol":1,"framework":"f","version":"1","ops":[{"name":"a"}],)"
      R"("status":"ok","script":"","results":")" +
      two + R"(","tensors":[{"dtype":"f32","shape":[2,1],"data":")" + two + "\"}]}";
  Random random(2);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string line = original;
    line.replace(random.below(line.size()), random.below(4), random.below(3),
                 random.chance(0.9) ? random.pick(original) : char(random.below(256)));
    try {
      for (const Tensor& tensor : read_values(line).tensors) {
        EXPECT_EQ(tensor.data.size(), tensor.shape.size()) << line;
      }
      const Matrix results = read_answer(line, 2).results;
      EXPECT_EQ(results.data.size(), results.rows * results.cols) << line;
      read_hello(read_message(line));
      read_script(line);
      ++accepted;
    } catch (const BadInput& error) {
      EXPECT_STRNE(error.what(), "");
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 2900);
}

TEST(Pipe, ANewerProtocolIsRefused) {
  EXPECT_THROW(read_hello(read_message(R"({"protocol":2,"framework":"f","version":"1","ops":[]})")),
               BadInput);
}

TEST(Pipe, NoiseAndLongLinesDoNotBlock) {
  Child child = shell("head -c 1000000 /dev/zero; cat <&3 >&3");
  const std::string sent(2'000'000, 'x');
  std::string line;
  EXPECT_EQ(child.channel().exchange(sent + "\n", line, {60}), Channel::Outcome::ok);
  EXPECT_EQ(line, sent);
}

TEST(Pipe, DeathAndSilenceAreToldApart) {
  std::string line;
  Child dying = shell("read line <&3; kill -SEGV $$");
  EXPECT_EQ(dying.channel().exchange("a\n", line, {60}), Channel::Outcome::closed);
  dying.await_end();
  EXPECT_NE(dying.death().find("signal " + std::to_string(SIGSEGV)), std::string::npos);

  Child silent = shell("sleep 100");
  EXPECT_EQ(silent.channel().exchange("a\n", line, {0.05}), Channel::Outcome::timed_out);
  EXPECT_EQ(silent.channel().exchange("a\n", line, {60, [] { return true; }}),
            Channel::Outcome::stopped);
}

TEST(Pipe, ATableMayComeFromAnyEditorAndABadLineIsNamed) {
  const std::string text =
      "\xEF\xBB\xBF# A note\r\n \r\n\tm.f(a?: float[n n] lower, x: float[n], k: (1, 2)) -> g(a) "
      "\r\n";
  const Json form = read_function_table(text, "t.txt").at(0);
  EXPECT_EQ(form["call"], "g(a)");
  EXPECT_EQ(form["parameters"][0],
            parse_json(R"({"name": "a", "optional": true, "is_tensor": true, "projection": "tril",
                           "is_complex": false, "is_sparse": false})"));
  EXPECT_EQ(form["parameters"][2]["is_tensor"], false);
  EXPECT_EQ(read_function_table("# A note\rm.f(x: float[])\rm.g(x: float[])", "t.txt").size(), 2U);
  try {
    read_function_table(text + "g x", "t.txt");
    ADD_FAILURE();
  } catch (const BadInput& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("t.txt, line 4: ")) << error.what();
  }
}

TEST(Pipe, AMissingInterpreterIsBadInput) {
  EXPECT_THROW(make_framework_target({"torch", "/nonexistent/python"}), BadInput);
  EXPECT_THROW(make_framework_target({"torch", "false"}), BadInput);
}

}  // namespace
}  // namespace jacfuzz
