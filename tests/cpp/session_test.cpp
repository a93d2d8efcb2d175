#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "case/case_json.h"
#include "cases.h"
#include "faults/faults.h"
#include "generate/catalogue_generator.h"
#include "generate/signature_generator.h"
#include "jacfuzz/catalogue.h"
#include "search/budget.h"
#include "search/sizes.h"
#include "search/time_shares.h"
#include "search/variants.h"
#include "target/engine/engine_target.h"

namespace jacfuzz {
namespace {

std::unique_ptr<Target> faulty_engine() {
  return make_engine_target(with_fault(builtin_catalogue(), *find_fault("segment-max-empty")));
}

// A slow target that starts out faulty.
class Worker final : public Target {
 public:
  explicit Worker(bool cured_by_restart) : cured_by_restart_(cured_by_restart) {}
  TargetInfo info() const override { return {"worker", "1"}; }
  const std::vector<OpInfo>& ops() const override { return sound_->ops(); }
  std::unique_ptr<Function> bind(const Case& c) override {
    if (std::exchange(runs_out_of_memory, false)) throw std::bad_alloc();
    return (cured_by_restart_ && restarts > 0 ? sound_ : faulty_)->bind(c);
  }
  TargetTraits traits() const override { return {.costly_calls = true}; }
  void restart() override { ++restarts; }

  int restarts = 0;
  bool runs_out_of_memory = false;  // At the next case.

 private:
  bool cured_by_restart_;
  std::unique_ptr<Target> sound_ = make_engine_target(builtin_catalogue());
  std::unique_ptr<Target> faulty_ = faulty_engine();
};

class SessionTest : public testing::Test {
 protected:
  const Case empty_segment = case_from_json(parse_json(R"({
    "inputs": [{"name": "x", "dtype": "f64", "shape": [2], "data": [1, 2]},
               {"name": "ids", "dtype": "i32", "shape": [2], "data": [1, 1]}],
    "program": [{"out": "y", "op": "segment_max", "args": ["x", "ids"],
                 "attrs": {"num_segments": 2}}]})"));
  const std::unique_ptr<Generator> generator =
      make_catalogue_generator(builtin_catalogue(), {.ops = {"segment_max"}});
};

TEST(TimeShares, HoldAnOpBackUntilTheOthersHaveCaughtUp) {
  TimeShares shares;
  shares.charge("slow", 10);
  EXPECT_FALSE(shares.has_used_its_share("slow"));
  const auto charge_others = [&](double seconds) {
    for (const char* op : {"a", "b", "c", "d", "e"}) shares.charge(op, seconds);
  };
  charge_others(0.1);
  EXPECT_TRUE(shares.has_used_its_share("slow"));
  EXPECT_FALSE(shares.has_used_its_share("a"));
  EXPECT_FALSE(shares.has_used_its_share("new"));
  charge_others(2);
  EXPECT_FALSE(shares.has_used_its_share("slow"));
}

TEST(Variants, AreFewerIfTheyAreSlow) {
  Case c;
  c.inputs.push_back({"x", Tensor(DType::f64, {1}, {1.0})});
  c.wrt = {"x"};
  const auto count = [&](double seconds) {
    Variants variants;
    int made = 0;
    for (variants.note(c, Verdict::ok, 0.2); variants.next() != nullptr; ++made)
      variants.note(c, Verdict::ok, seconds);
    return made;
  };
  EXPECT_EQ(count(0), 47);
  EXPECT_EQ(count(0.3), 12);
  EXPECT_EQ(count(1), 5);
}

TEST_F(SessionTest, ManyHitsAreOneFinding) {
  const auto target = faulty_engine();
  int announced = 0;
  Session session(*target, *generator, {.on_finding = [&](const Report&) { ++announced; }});
  for (int i = 0; i < 50; ++i) session.check(empty_segment);
  EXPECT_EQ(announced, 1);
  ASSERT_EQ(session.findings().size(), 1);
  EXPECT_EQ(session.findings()[0].total_hits(), 50);
  EXPECT_EQ(session.ledger().findings()[0].first_run, 1);
}

TEST_F(SessionTest, ACaseThatRunsOutOfMemoryDoesNotEndACampaign) {
  Worker worker(false);
  worker.runs_out_of_memory = true;
  Session session(worker, *generator, {});
  EXPECT_EQ(session.check(empty_segment).verdict, Verdict::inconclusive);
  EXPECT_TRUE(is_error(session.check(empty_segment)));
}

TEST_F(SessionTest, TheLoopKeepsToItsRunsAndItsSeed) {
  const auto run = [&](std::uint64_t seed) {
    const auto target = faulty_engine();
    Session session(*target, *generator);
    run_search(session, {.seed = seed, .runs = 500});
    EXPECT_EQ(session.ledger().runs, 500);
    return session.ledger().verdicts;
  };
  EXPECT_GT(run(1)[static_cast<int>(Verdict::nonfinite_gradient)], 0);
  EXPECT_EQ(run(1), run(1));
  EXPECT_NE(run(1), run(2));
}

TEST_F(SessionTest, StartingCasesComeFirst) {
  const auto target = faulty_engine();
  Session session(*target, *generator);
  run_search(session, {.runs = 500, .fail_fast = true, .starting_cases = {empty_segment}});
  EXPECT_EQ(session.ledger().runs, 1);
}

TEST_F(SessionTest, AnErrorThatAFreshWorkerLacksIsNotReported) {
  Worker worker(true);
  Session session(worker, *generator);
  EXPECT_EQ(session.check(empty_segment).verdict, Verdict::inconclusive);
  EXPECT_EQ(worker.restarts, 2);  // To confirm, and then because the searching worker is spoiled.
  EXPECT_TRUE(session.findings().empty());
}

TEST_F(SessionTest, ASlowTargetStopsPayingForAKnownFault) {
  Worker worker(false);
  Session session(worker, *generator);
  for (int i = 0; i < 200; ++i) session.check(empty_segment);
  EXPECT_EQ(worker.restarts, 1);
  ASSERT_EQ(session.findings().size(), 1);
  EXPECT_GT(session.findings()[0].total_hits(), 3);
  EXPECT_LT(session.findings()[0].total_hits(), 10);
}

// The sizes that a sweep tries, if a case takes so much work.
std::vector<int> sizes_tried(const std::function<double(int size)>& work) {
  const auto generator = make_signature_generator(parse_signature("x: float[n]"), {});
  Worker target(false);
  SizeSweep sweep(*generator, target, 1);
  Random random(1);
  const Case small = generator->draw(random);
  std::vector<int> sizes;
  for (int run = 0; run < 200; ++run) {
    const std::optional<Case> large = sweep.next(true);
    if (large) sizes.push_back(generator->sizes_of(*large).at(0));
    sweep.note(large.value_or(small), true, Verdict::ok, {large ? work(sizes.back()) : 0});
  }
  return sizes;
}

TEST(SizeSweep, EndsBeforeACaseWouldTakeTooMuchWork) {
  EXPECT_EQ(std::ranges::max(sizes_tried([](int) { return 1e-4; })), 8193);
  EXPECT_EQ(std::ranges::max(sizes_tried([](int size) { return size / 600.0; })), 257);
}

}  // namespace
}  // namespace jacfuzz
