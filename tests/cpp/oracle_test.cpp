// The oracle on the engine: sound points that look wrong, and whom it blames for a fault.
#include <gtest/gtest.h>

#include <set>

#include "cases.h"
#include "faults/faults.h"
#include "generate/catalogue_generator.h"
#include "jacfuzz/elementwise.h"
#include "report/evidence.h"
#include "search/budget.h"

namespace jacfuzz::on_engine {
namespace {

Verdict verdict_on_engine(const Case& c) { return diagnose(engine(), c).verdict; }

// The engine, with one op's rules changed.
std::unique_ptr<Target> changing(const std::string& name, const std::function<void(Op&)>& change) {
  Op op = *builtin_catalogue().find(name);
  change(op);
  return make_engine_target(builtin_catalogue().with(std::move(op)));
}

DerivativeRule scaled(const DerivativeRule& rule, double factor) {
  return [rule, factor](const Call& call, const Arrays& directions) -> Arrays {
    return rule(call, directions)[0] * factor;
  };
}

TEST(Oracle, FindsNoDerivativeAtKinksJumpsAndPoles) {
  EXPECT_EQ(verdict_on_engine(call_of("abs", {scalar(0)})), Verdict::kink);
  EXPECT_EQ(verdict_on_engine(call_of("sign", {scalar(0)})), Verdict::kink);
  EXPECT_EQ(verdict_on_engine(call_of("floor", {scalar(1e16)})), Verdict::kink);
  EXPECT_EQ(verdict_on_engine(call_of("sqrt", {scalar(0)})), Verdict::out_of_domain);
  EXPECT_EQ(verdict_on_engine(call_of("log", {scalar(-1)})), Verdict::out_of_domain);
  EXPECT_EQ(verdict_on_engine(call_of("abs", {scalar(1e-300)})), Verdict::ok);
}

TEST(Oracle, TakesASteepSlopeBesideAPoleForNoKink) {
  for (const char* op : {"atanh", "asin", "acos"})
    EXPECT_EQ(verdict_on_engine(call_of(op, {scalar(0.9999999999999998)})), Verdict::ok) << op;
}

// tan(atan2(1, 0)) is as large as the precision allows, and hides the term beside it.
TEST(Oracle, BlamesNobodyOnAPoleThatNoNumberHits) {
  for (const char* last : {"negative", "sin"}) {
    Case c = program_on({scalar(1), vector_of({2, 0})}, {{{"angle"}, "atan2", {"x0", "x1"}},
                                                         {{"t"}, "tan", {"angle"}},
                                                         {{"s"}, "sum", {"t"}},
                                                         {{"y"}, last, {"s"}}});
    c.wrt = {"x0"};
    EXPECT_EQ(verdict_on_engine(c), Verdict::out_of_domain) << last;
  }
}

// Each partial derivative of a middle rank is 0, and its slope in any direction is odd.
TEST(Oracle, SeesTheKinkOfManyTies) {
  for (const int count : {3, 51, 301}) {
    EXPECT_EQ(verdict_on_engine(call_of("sort", {vector_of(Numbers(count, 1))})), Verdict::kink)
        << count;
  }
  EXPECT_EQ(verdict_on_engine(call_of("sort", {vector_of(Numbers(3, -1e-40))})), Verdict::kink);
}

// In half precision even the neighbours of such a point are full of ties.
TEST(Oracle, SeesTheKinkOfTiesThatNoPerturbationBreaks) {
  Case c = call_of("sort", {vector_of(Numbers(41, 1), DType::f16)});
  for (c.probe_seed = 0; c.probe_seed < 40; ++c.probe_seed) {
    EXPECT_FALSE(is_error(diagnose(engine(), c, quickly()).verdict)) << c.probe_seed;
  }
}

TEST(Oracle, BlamesNobodyForAComparisonThatFlips) {
  Case c = program_on(
      {vector_of(Numbers(12, 1), DType::bf16), scalar(1, DType::bf16)},
      {{{"differs"}, "not_equal", {"x0", "x1"}}, {{"y"}, "where", {"differs", "x1", "x0"}}});
  for (c.probe_seed = 0; c.probe_seed < 20; ++c.probe_seed) {
    EXPECT_EQ(verdict_on_engine(c), Verdict::kink) << c.probe_seed;
  }
  const Case always_tied = program_on({scalar(2)}, {{{"held"}, "stop_gradient", {"x0"}},
                                                    {{"above"}, "not_equal", {"x0", "held"}},
                                                    {{"y"}, "where", {"above", "x0", "held"}}});
  EXPECT_EQ(verdict_on_engine(always_tied), Verdict::kink);
}

TEST(Oracle, BlamesNobodyForAKinkAtAStep) {
  const Case c = program_on({scalar(0)}, {{{"minus"}, "negative", {"x0"}},
                                          {{"a"}, "relu", {"x0"}},
                                          {{"b"}, "relu", {"minus"}},
                                          {{"y"}, "subtract", {"a", "b"}}});
  EXPECT_EQ(verdict_on_engine(c), Verdict::kink);
}

TEST(Oracle, BlamesNobodyForAChoiceAmongEigenvectorsThatFollowsTheCotangent) {
  Case c = program_on(
      {{DType::f64, {3, 3}, Numbers(9, 2)}, vector_of({0, 0, 2}, DType::i32), vector_of({1, 1, 1})},
      {{{"values", "vectors"}, "eigh", {"x0"}},
       {{"logits"}, "callback_sin", {"vectors"}},
       {{"y"}, "cross_entropy", {"logits", "x1", "x2"}}});
  c.wrt = {"x2"};
  EXPECT_FALSE(is_error(verdict_on_engine(c)));
}

TEST(Oracle, FindsNoSlopeInStepsThatAreFinerThanTheExactReference) {
  Case c = call_of("remainder", {scalar(-1e181), scalar(6.9e-219)});
  c.wrt = {"x1"};
  EXPECT_FALSE(is_error(verdict_on_engine(c)));
}

TEST(Oracle, TakesTheErrorFunctionAtTheRootOfThree) {
  const math::BigFloat::Precision precision(2000);
  const math::BigFloat root = sqrt(math::BigFloat(3));
  EXPECT_NEAR(static_cast<double>(erf(root)), 0.9856941215645704, 1e-15);
  EXPECT_NEAR(static_cast<double>(erfc(-root)), 1.9856941215645704, 1e-15);
}

TEST(Oracle, TakesOverflowThroughSoundStepsForPrecisionLoss) {
  const Case c = program_on({scalar(1, DType::f16), scalar(1000, DType::f16)},
                            {{{"a"}, "divide", {"x0", "x1"}},
                             {{"b"}, "divide", {"a", "x1"}},
                             {{"c"}, "multiply", {"b", "x1"}},
                             {{"y"}, "multiply", {"c", "x1"}}});
  const Judgement judgement = diagnose(engine(), c);
  EXPECT_EQ(judgement.verdict, Verdict::precision_loss);
  EXPECT_TRUE(judgement.modes.reverse);
}

// The callback leaves only doubles for a reference, and they step over whole teeth of the sawtooth.
TEST(Oracle, RefutesNothingThatVariesFasterThanTheFloats) {
  for (const double tooth : {3e-14, 3e-16, 3e-20}) {
    const Case c = program_on({scalar(tooth), scalar(10)},
                              {{{"a"}, "callback_sin", {"x0"}}, {{"y"}, "remainder", {"x1", "a"}}});
    EXPECT_FALSE(is_error(diagnose_whole(engine(), c, {}).verdict)) << tooth;
  }
}

TEST(Oracle, OwesNoGradientThatAnInputCannotHold) {
  const Case c = call_of("xlogy", {scalar(1000, DType::bf16), scalar(0.01, DType::f16)});
  EXPECT_EQ(verdict_on_engine(c), Verdict::out_of_domain);
}

TEST(Oracle, TellsATextbookFormulaFromAWrongOne) {
  const auto textbook = changing("tanh", [](Op& op) {
    op.vjp = [](const Call& call, const Arrays& directions) -> Arrays {
      return directions[0] * (1 - square(call.result()));
    };
  });
  const Judgement saturated = diagnose(*textbook, call_of("tanh", {scalar(20)}));
  EXPECT_EQ(saturated.verdict, Verdict::precision_loss);
  EXPECT_EQ(saturated.modes, Modes{.reverse = true});

  const auto flipped = changing("tanh", [](Op& op) { op.jvp = scaled(op.jvp, -1); });
  EXPECT_EQ(diagnose(*flipped, call_of("tanh", {scalar(200)})).verdict, Verdict::wrong_gradient);
}

TEST(Oracle, FindsASmallErrorInAnyDtypeAndSize) {
  const auto target = changing("exp", [](Op& op) { op.vjp = scaled(op.vjp, 1.0001); });
  for (const DType dtype : float_dtypes) {
    for (const int size : {1, 500}) {
      const Judgement judgement =
          diagnose(*target, call_of("exp", {vector_of(Numbers(size, 0.5), dtype)}));
      EXPECT_EQ(judgement.verdict, Verdict::wrong_gradient) << name(dtype) << size;
      EXPECT_EQ(judgement.modes, Modes{.reverse = true});
    }
  }
}

TEST(Oracle, JudgesTheSmoothEntriesBesideAKink) {
  const auto target = changing("abs", [](Op& op) { op.jvp = scaled(op.jvp, 2); });
  EXPECT_EQ(diagnose(*target, call_of("abs", {vector_of({0, 1})})).verdict,
            Verdict::wrong_gradient);
  EXPECT_EQ(diagnose(*target, call_of("abs", {vector_of({0, 0})})).verdict, Verdict::kink);
}

TEST(Oracle, FindsARuleThatIsNotLinear) {
  const auto target = changing("exp", [](Op& op) {
    op.vjp = [](const Call& call, const Arrays& directions) -> Arrays {
      return abs(directions[0]) * call.result();
    };
  });
  for (const int size : {2, 500}) {
    EXPECT_EQ(diagnose(*target, call_of("exp", {vector_of(Numbers(size, 0.5))})).verdict,
              Verdict::wrong_gradient)
        << size;
  }
}

TEST(Oracle, BlamesTheOpThatARuleEmits) {
  const auto target = changing("cos", [](Op& op) { op.jvp = scaled(op.jvp, 2); });
  Case c = program_on({scalar(0.5)}, {{{"a"}, "exp", {"x0"}}, {{"y"}, "sin", {"a"}}});
  EXPECT_EQ(diagnose(*target, c).verdict, Verdict::ok);
  c.order = 2;
  const Judgement judgement = diagnose(*target, c);
  EXPECT_EQ(judgement.op, "cos");
  EXPECT_EQ(judgement.order, 1);
  EXPECT_EQ(judgement.modes, Modes{.forward = true});
}

std::unique_ptr<Target> planted(const std::string& name) {
  return make_engine_target(with_fault(builtin_catalogue(), *find_fault(name)), name);
}

TEST(Oracle, JudgesTiesBesideAMaskedElement) {
  const Case c = call_of("max", {vector_of({1, -INFINITY, 1})});
  EXPECT_EQ(verdict_on_engine(c), Verdict::kink);
  EXPECT_EQ(diagnose(*planted("max-tie"), c).verdict, Verdict::wrong_at_kink);
}

TEST(Oracle, TakesSharesOfATieThatCancelForZero) {
  Case c = program_on({{DType::f64, {3, 3}, Numbers(9, 3.5859516892810574e-07)}},
                      {{{"values", "vectors"}, "eigh", {"x0"}}});
  c.outputs = {"vectors"};
  EXPECT_EQ(verdict_on_engine(c), Verdict::kink);
}

TEST(Oracle, BlamesAStepThatIsNotDifferentiatedForItsValue) {
  Case c = program_on(
      {{DType::f64, {2, 1}, {1, 0}}, vector_of({2})},
      {{{"sorted"}, "sort", {"x0"}, {{"axis", 0}}}, {{"y"}, "multiply", {"sorted", "x1"}}});
  c.wrt = {"x1"};
  c.vmap = {{"x0", 1}, {"x1", 0}};
  EXPECT_EQ(diagnose(*planted("sort-vmap-axis"), c).op, "sort");
}

TEST(Oracle, LeavesACaseUndecidedRatherThanHang) {
  const Case c = call_of("erfinv", {vector_of({1e-200, 0.9999999, -0.9999999})});
  EXPECT_EQ(diagnose(engine(), c, {{.exact_seconds = 1e-6}}).verdict, Verdict::inconclusive);
}

// y = a^2 b, whose only third derivatives are those by a, a and b.
TEST(Evidence, ArrangesHigherOrdersAlikeInEveryNesting) {
  const Case c = program_on({scalar(2), scalar(3)},
                            {{{"s"}, "square", {"x0"}}, {{"y"}, "multiply", {"s", "x1"}}});
  for (const Mode middle : both_modes) {
    for (const Mode inner : both_modes) {
      const Evidence evidence = gather_evidence(engine(), c,
                                                {.verdict = Verdict::wrong_gradient,
                                                 .order = 3,
                                                 .nestings = {{Mode::reverse, middle, inner}}});
      const Numbers expected{0, 2, 2, 0, 2, 0, 0, 0};
      ASSERT_TRUE(evidence.reverse && evidence.forward && evidence.numeric);
      EXPECT_EQ(evidence.reverse->data, expected);
      EXPECT_EQ(evidence.forward->data, expected);
      for (std::size_t k = 0; k < expected.size(); ++k)
        EXPECT_NEAR(evidence.numeric->data[k], expected[k], 1e-7);
    }
  }
}

TEST(Generator, DrawsAndMutatesWellFormedCasesOfEveryOp) {
  const auto generator = make_catalogue_generator(builtin_catalogue(), {.layouts = true});
  Random random(1);
  std::set<std::string> ops;
  std::size_t longest = 0;
  Case previous = generator->draw(random);
  for (int run = 0; run < 2000; ++run) {
    const Case drawn = generator->draw(random);
    for (const Case& c :
         {drawn, generator->mutate(drawn, random), generator->cross(drawn, previous, random)}) {
      ASSERT_TRUE(generator->admits(c)) << run << " " << c.program[0].op;
      for (const std::string& op : c.ops()) ops.insert(op);
      longest = std::max(longest, c.program.size());
    }
    previous = drawn;
  }
  EXPECT_EQ(ops.size(), builtin_catalogue().entries().size());
  EXPECT_EQ(longest, 8);
}

TEST(SoundEngine, GivesNoError) {
  const auto generator = make_catalogue_generator(builtin_catalogue(), {});
  Session session(engine(), *generator);
  run_search(session, {.seed = 1, .runs = 2000});
  for (const Report& report : session.findings())
    EXPECT_FALSE(is_error(report.verdict())) << report.fingerprint();
  EXPECT_GT(session.ledger().verdicts[static_cast<int>(Verdict::ok)], 1600);
}

TEST(SoundEngine, GivesAFiniteGradientForAHalfPrecisionMask) {
  Case c =
      call_of("masked_softmax", {vector_of({1, -20}, DType::f32), vector_of({0, 0}, DType::f16)});
  c.wrt = {"x1"};
  EXPECT_NEAR(jacobian_of(c, Mode::reverse)[0], 0.758, 1e-3);
  EXPECT_EQ(verdict_on_engine(c), Verdict::ok);
}

TEST(SoundEngine, GivesNoErrorInAnyOpThatMixesDtypes) {
  const auto generator = make_catalogue_generator(builtin_catalogue(), {.max_order = 1});
  Random random(1);
  for (int mixed = 0; mixed < 5000;) {
    Case c = generator->draw(random);
    if (c.program.size() != 1 || c.wrt.size() < 2) continue;
    for (Input& input : c.inputs) {
      if (is_float(input.tensor.dtype))
        round_to(input.tensor.dtype = float_dtypes.at(random.below(4)), input.tensor.data);
    }
    c.wrt = {random.pick(c.wrt)};
    if (!generator->admits(c)) continue;
    ++mixed;
    const Judgement judgement = diagnose(engine(), c, quickly());
    EXPECT_FALSE(is_error(judgement.verdict)) << c.program[0].op;
  }
}

TEST(PlantedFaults, AreFoundAndBlamedOnTheirOpAndModes) {
  for (const Fault& fault : all_faults()) {
    const auto target = make_engine_target(with_fault(builtin_catalogue(), fault), fault.name);
    const auto generator = make_catalogue_generator(builtin_catalogue(), {.ops = {fault.op}});
    Random random(1);
    Judgement judgement;
    for (int run = 0; run < 5000 && !is_error(judgement.verdict); ++run) {
      judgement = diagnose(*target, generator->draw(random), quickly());
    }
    SCOPED_TRACE(fault.name);
    EXPECT_EQ(name(judgement.verdict), name(fault.verdict));
    EXPECT_EQ(judgement.op, fault.op);
    EXPECT_EQ(judgement.modes.names(), fault.modes.names());
    EXPECT_EQ(judgement.order, fault.order);
  }
}

}  // namespace
}  // namespace jacfuzz::on_engine
