// The transforms and control flow, against closed forms.
#include "jacfuzz/transforms.h"

#include <gtest/gtest.h>

#include "cases.h"
#include "jacfuzz/elementwise.h"
#include "jacfuzz/evaluate.h"

namespace jacfuzz::on_engine {
namespace {

Numbers run(const ArrayFunction& f, const Tensor& x) {
  Graph graph;
  return evaluate(f(constant(graph, x))).at(0).data;
}

// Of an elementwise function.
ArrayFunction derivative(const ArrayFunction& f, Mode mode) {
  return [f, mode](const Arrays& x) {
    const Array ones = full(x[0], x[0].shape(), 1);
    return (mode == Mode::forward ? jvp(f, x, ones) : vjp(f, x, ones)).derivatives;
  };
}

ArrayFunction mapped(const ArrayFunction& f) {
  return [f](const Arrays& x) { return vmap(f, x, {0}); };
}

Arrays fifth_power(const Arrays& x) { return square(square(x[0])) * x[0]; }

TEST(Transforms, NestInAnyOrder) {
  for (unsigned modes = 0; modes < 8; ++modes) {
    for (unsigned vmap_depth = 0; vmap_depth <= 3; ++vmap_depth) {
      ArrayFunction f = fifth_power;
      for (unsigned level = 0; level <= 3; ++level) {
        if (level == vmap_depth) f = mapped(f);
        if (level < 3) f = derivative(f, both_modes[(modes >> level) & 1U]);
      }
      EXPECT_EQ(run(f, vector_of({1, -2, 0.5})), (Numbers{60, 240, 15}))
          << modes << " " << vmap_depth;
    }
  }
}

TEST(Transforms, GiveHessianVectorProductsInBothNestings) {
  for (const Mode outer : both_modes) {
    Graph graph;
    const Arrays point{constant(graph, scalar(2)), constant(graph, scalar(3))};
    const Arrays direction{constant(graph, scalar(1)), constant(graph, scalar(-1))};
    const Array one = constant(graph, scalar(1));
    const ArrayFunction f = [](const Arrays& x) -> Arrays { return square(x[0]) * x[1]; };
    const ArrayFunction gradient = [&](const Arrays& x) { return vjp(f, x, one).derivatives; };
    const ArrayFunction slope = [&](const Arrays& x) { return jvp(f, x, direction).derivatives; };
    const auto product =
        evaluate((outer == Mode::forward ? jvp(gradient, point, direction) : vjp(slope, point, one))
                     .derivatives);
    EXPECT_EQ(product[0].data, Numbers{2});
    EXPECT_EQ(product[1].data, Numbers{4});
  }
}

TEST(Transforms, MapABatchOfTangents) {
  const ArrayFunction push = [](const Arrays& tangent) {
    return jvp(fifth_power, constant(tangent[0].graph(), scalar(2)), tangent).derivatives;
  };
  EXPECT_EQ(run(mapped(push), vector_of({1, -0.5})), (Numbers{80, -40}));
}

TEST(Transforms, GiveZerosForAnUnconnectedInput) {
  const Case c = program_on({scalar(3), vector_of({1, 2})}, {{{"y"}, "square", {"x0"}}});
  for (const Mode mode : both_modes) EXPECT_EQ(jacobian_of(c, mode), (Numbers{6, 0, 0}));
}

TEST(Transforms, RefuseATangentOfTheWrongShape) {
  Graph graph;
  const Array x = constant(graph, vector_of({1, 2}));
  const Array direction = constant(graph, vector_of({1, 2, 3}));
  EXPECT_THROW(jvp(fifth_power, x, direction), BadInput);
  EXPECT_THROW(vjp(fifth_power, x, direction), BadInput);
}

ArrayFunction doubling_on_the_host(const DerivativeRule& rule) {
  const ArrayFunction host = [](const Arrays& x) -> Arrays {
    const auto twice = [](auto in, std::span<double> out) {
      std::ranges::transform(in[0], out.begin(), [](double v) { return 2 * v; });
    };
    return host_callback(twice, x[0].dtype(), x[0].shape(), x);
  };
  return [host, rule](const Arrays& x) { return custom_gradient(host, rule, rule, x); };
}

TEST(CustomGradient, SurvivesVmap) {
  const ArrayFunction f = doubling_on_the_host(
      [](const Call&, const Arrays& directions) -> Arrays { return 7 * directions[0]; });
  EXPECT_EQ(run(mapped(f), vector_of({1, 2})), (Numbers{2, 4}));
  for (const Mode mode : both_modes)
    EXPECT_EQ(run(derivative(mapped(f), mode), vector_of({1, 2})), (Numbers{7, 7}));
}

TEST(CustomGradient, LetsAnExceptionReachTheCaller) {
  const ArrayFunction f = doubling_on_the_host(
      [](const Call&, const Arrays&) -> Arrays { throw std::out_of_range("mine"); });
  for (const Mode mode : both_modes)
    EXPECT_THROW(run(derivative(f, mode), scalar(1)), std::out_of_range);
}

TEST(CustomGradient, RefusesARuleOfTheWrongShape) {
  const ArrayFunction f = doubling_on_the_host(
      [](const Call&, const Arrays& directions) -> Arrays { return full(directions[0], {5}, 1); });
  for (const Mode mode : both_modes)
    EXPECT_THROW(run(derivative(f, mode), vector_of({1, 2})), BadInput);
}

Body unary_body(const std::string& op) { return {{"p"}, {{{"t"}, op, {"p"}}}}; }

void expect_slope(Case c, const Numbers& jacobian) {
  for (const Mode mode : both_modes) EXPECT_EQ(jacobian_of(c, mode), jacobian);
  c.order = 3;
  EXPECT_EQ(diagnose(engine(), c).verdict, Verdict::ok);
}

TEST(ControlFlow, CondIgnoresTheBranchNotTaken) {
  Case c = call_of("cond", {scalar(1, DType::boolean), scalar(-3)});
  c.program[0].bodies = {unary_body("square"), unary_body("log")};
  EXPECT_EQ(value_of(c), Numbers{9});
  expect_slope(c, {-6});
}

TEST(ControlFlow, WhileLoopRunsAsOftenAsTheDataSays) {
  const auto squaring_up_to_100 = [](double x) {
    Case c = program_on(
        {scalar(x), scalar(100)},
        {{{"y", "limit"}, "while_loop", {"x0", "x1"}, {{"max_iterations", std::int64_t{6}}}}});
    c.program[0].bodies = {{{"p", "q"}, {{{"t"}, "less", {"p", "q"}}}},
                           {{"p", "q"}, {{{"t"}, "square", {"p"}}}, {"t", "q"}}};
    c.outputs = {"y"};
    c.wrt = {"x0"};
    return c;
  };
  expect_slope(squaring_up_to_100(2), {8 * 128});
  expect_slope(squaring_up_to_100(20), {40});
  expect_slope(squaring_up_to_100(200), {1});
}

TEST(ControlFlow, CheckpointKeepsTheDerivative) {
  Case c = call_of("checkpoint", {scalar(3)});
  c.program[0].bodies = {unary_body("square")};
  expect_slope(c, {6});
}

TEST(ControlFlow, StopGradientIsHeldByTheReferenceToo) {
  expect_slope(program_on({scalar(3)}, {{{"held"}, "stop_gradient", {"x0"}},
                                        {{"y"}, "multiply", {"x0", "held"}}}),
               {3});
}

}  // namespace
}  // namespace jacfuzz::on_engine
