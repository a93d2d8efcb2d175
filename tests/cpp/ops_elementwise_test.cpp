// Elementwise ops where textbook formulas overflow, underflow or cancel.
#include <gtest/gtest.h>

#include "cases.h"
#include "jacfuzz/evaluate.h"
#include "jacfuzz/linear.h"
#include "jacfuzz/transforms.h"

namespace jacfuzz::on_engine {
namespace {

struct Point {
  const char* op;
  Numbers args;
  double value;
  Numbers gradient;
};

// From mpmath at 900 digits.
const std::vector<Point> points{
    {"exp", {0.3}, 1.349858807576, {1.349858807576}},
    {"exp", {-700}, 9.85967654375977e-305, {9.85967654375977e-305}},
    {"expm1", {1e-12}, 1.0000000000005e-12, {1.000000000001}},
    {"expm1", {-55}, -1.0, {1.2995814250075e-24}},
    {"log", {2.5}, 0.916290731874155, {0.4}},
    {"log", {1e-300}, -690.775527898214, {1.0e+300}},
    {"log1p", {1e-14}, 9.99999999999995e-15, {0.99999999999999}},
    {"log1p", {1e+200}, 460.517018598809, {1.0e-200}},
    {"log2", {3}, 1.58496250072116, {0.480898346962988}},
    {"log2", {1e+308}, 1023.15385322531, {1.44269504088896e-308}},
    {"log10", {3}, 0.477121254719662, {0.144764827301084}},
    {"log10", {1e+308}, 308.0, {4.34294481903252e-309}},
    {"sqrt", {2}, 1.4142135623731, {0.353553390593274}},
    {"sqrt", {1e-300}, 1.0e-150, {5.0e+149}},
    {"square", {-1e-150}, 1.0e-300, {-2.0e-150}},
    {"reciprocal", {3}, 0.333333333333333, {-0.111111111111111}},
    {"reciprocal", {1e+150}, 1.0e-150, {-1.0e-300}},
    {"sin", {0.7}, 0.644217687237691, {0.764842187284488}},
    {"sin", {10000000000.0}, -0.487506025087511, {0.873119622676856}},
    {"cos", {1e-09}, 1.0, {-1.0e-9}},
    {"tan", {1.5707963}, 3.73205396343548e+7, {1.39282267859945e+15}},
    {"asin", {0.9999999999}, 1.57078218465869, {70710.6751951088}},
    {"acos", {-0.9999999999}, 3.14157851145358, {-70710.6751951088}},
    {"atan", {0.4}, 0.380506377112365, {0.862068965517241}},
    {"atan", {1e+140}, 1.5707963267949, {1.0e-280}},
    {"sinh", {710}, 1.11699738308086e+308, {1.11699738308086e+308}},
    {"cosh", {1e-20}, 1.0, {1.0e-20}},
    {"cosh", {-710}, 1.11699738308086e+308, {-1.11699738308086e+308}},
    {"tanh", {0.5}, 0.46211715726001, {0.786447732965927}},
    {"tanh", {-33}, -1.0, {8.68208804521456e-29}},
    {"tanh", {300}, 1.0, {1.06015862120172e-260}},
    {"asinh", {-2}, -1.44363547517881, {0.447213595499958}},
    {"asinh", {1e+250}, 576.339420429071, {1.0e-250}},
    {"acosh", {1.0000000001}, 1.41421362086759e-5, {70710.6751915733}},
    {"acosh", {1e+250}, 576.339420429071, {1.0e-250}},
    {"atanh", {0.9999999999}, 11.859499013855, {4.99999958654818e+9}},
    {"sigmoid", {0.2}, 0.549833997312478, {0.24751657271186}},
    {"sigmoid", {45}, 1.0, {2.86251858054939e-20}},
    {"sigmoid", {-600}, 2.65039655300431e-261, {2.65039655300431e-261}},
    {"softplus", {-500}, 7.12457640674129e-218, {7.12457640674129e-218}},
    {"softplus", {900}, 900.0, {1.0}},
    {"silu", {-1.25}, -0.278375173531636, {6.31915508468758e-3}},
    {"silu", {-300}, -1.5444600667236e-128, {-1.53931186650119e-128}},
    {"silu", {800}, 800.0, {1.0}},
    {"gelu", {0.6}, 0.435448129349956, {0.925681643985006}},
    {"gelu", {-30}, -1.47201417814446e-196, {-4.41603169070849e-195}},
    {"elu", {-60}, -1.0, {8.75651076269652e-27}},
    {"erf", {0.4}, 0.428392355046668, {0.961541298839308}},
    {"erf", {20}, 1.0, {2.1610374743868e-174}},
    {"erfc", {-20}, 2.0, {-2.1610374743868e-174}},
    {"erfc", {20}, 5.3958656116079e-176, {-2.1610374743868e-174}},
    {"erfinv", {0.3}, 0.272462714726754, {0.954520358840549}},
    {"erfinv", {0.999999999999}, 5.0420318985727, {9.73232187883992e+10}},
    {"lgamma", {1e-200}, 460.517018598809, {-1.0e+200}},
    {"lgamma", {-2.5}, -0.0562437164976741, {1.10315664064524}},
    {"lgamma", {1.4616}, -0.121486290035897, {-3.11062512303416e-5}},
    {"digamma", {0.5}, -1.96351002602142, {4.93480220054468}},
    {"digamma", {-7.25}, 5.18997721495629, {19.6103545392933}},
    {"sinc", {0}, 1.0, {0}},
    {"sinc", {1e-09}, 1.0, {-3.28986813369645e-9}},
    {"sinc", {2.25}, 0.100035146239678, {0.269809615531942}},
    {"divide", {3e-170, 4e-170}, 0.75, {2.5e+169, -1.875e+169}},
    {"divide", {3e+200, 4e+200}, 0.75, {2.5e-201, -1.875e-201}},
    {"atan2", {3e-180, -4e-180}, 2.49809154479651, {-1.6e+179, -1.2e+179}},
    {"atan2", {3e+200, 4e+200}, 0.643501108793284, {1.6e-201, -1.2e-201}},
    {"hypot", {3e-200, 4e-200}, 5.0e-200, {0.6, 0.8}},
    {"hypot", {3e+200, -4e+200}, 5.0e+200, {0.6, -0.8}},
    {"pow", {1.5, 2.5}, 2.75567596063108, {4.59279326771846, 1.11733045128835}},
    {"pow", {1e-200, 2}, 0, {2.0e-200, 0}},
    {"pow", {1e+160, -1.5}, 1.0e-240, {0, 3.68413614879047e-238}},
    {"logaddexp", {1000, 1000}, 1000.69314718056, {0.5, 0.5}},
    {"logaddexp", {-50, 3}, 3.0, {9.60268005450868e-24, 1.0}},
    {"xlogy", {0, 3}, 0, {1.09861228866811, 0}},
    {"xlogy", {1e-300, 1e-300}, -6.90775527898214e-298, {-690.775527898214, 1.0}},
};

void expect_close(double actual, double expected) {
  EXPECT_NEAR(actual, expected, 1e-9 * std::abs(expected));
}

TEST(ElementwiseOps, MatchAnIndependentReference) {
  for (const Point& point : points) {
    SCOPED_TRACE(::testing::Message() << point.op << " at " << point.args[0]);
    std::vector<Tensor> args;
    for (const double x : point.args) args.push_back(scalar(x));
    const Case c = call_of(point.op, args);
    expect_close(value_of(c)[0], point.value);
    for (const Mode mode : both_modes) {
      const Numbers gradient = jacobian_of(c, mode);
      for (std::size_t k = 0; k < args.size(); ++k) expect_close(gradient.at(k), point.gradient[k]);
    }
  }
}

TEST(ElementwiseOps, PowerIsRightAtZero) {
  for (const auto& [exponent, slope] : {std::pair{0.0, 0.0}, {1.0, 1.0}, {2.0, 0.0}}) {
    Case c = call_of("pow", {scalar(0), scalar(exponent)});
    c.wrt = {"x0"};
    for (const Mode mode : both_modes) EXPECT_EQ(jacobian_of(c, mode), Numbers{slope});
  }
}

TEST(ElementwiseOps, RoundAfterEachPrimitive) {
  const auto sum_in = [](DType dtype) {
    return value_of(call_of("add", {scalar(1, dtype), scalar(0x1p-9, dtype)}))[0];
  };
  EXPECT_EQ(sum_in(DType::bf16), 1);
  EXPECT_EQ(sum_in(DType::f16), 1 + 0x1p-9);
  EXPECT_EQ(value_of(call_of("square", {scalar(300, DType::f16)}))[0], HUGE_VAL);
}

Case truncated_normal(double mean, double stddev, double low, double high) {
  return call_of("truncated_normal", {scalar(mean), scalar(stddev), scalar(low), scalar(high)},
                 {{"shape", Integers{6}}, {"seed", Integers{3, 4}}});
}

// Far out the density is exponential: the sample lies e * stddev^2 / (low - mean) above its bound.
TEST(TruncatedNormal, IsRightHundredsOfDeviationsOut) {
  const Numbers near = value_of(truncated_normal(0, 1, 400, 500));
  const Numbers far = value_of(truncated_normal(0, 1, 800, 900));
  for (std::size_t i = 0; i < near.size(); ++i) {
    const double rise = near[i] - 400;
    ASSERT_GT(rise, 0);
    EXPECT_NEAR(far[i] - 800, rise / 2, 1e-4 * rise);
    for (const Mode mode : both_modes) {
      const Numbers slopes = jacobian_of(truncated_normal(0, 1, 400, 500), mode);
      EXPECT_NEAR(slopes[4 * i], rise / 400, 1e-6 * rise);
      EXPECT_NEAR(slopes[4 * i + 1], 2 * rise, 1e-3 * rise);
      EXPECT_NEAR(slopes[4 * i + 2], 1 - rise / 400, 1e-6);
      EXPECT_EQ(slopes[4 * i + 3], 0);
    }
  }
}

// With mean 0 and low 1, the curvature by low is 2 e stddev^2, and the slope by stddev 2 e stddev.
TEST(TruncatedNormal, KeepsItsCurvatureMillionsOfDeviationsOut) {
  constexpr double stddev = 1e-7;
  const Case c = call_of("truncated_normal", {scalar(0), scalar(stddev), scalar(1), scalar(2)},
                         {{"seed", Integers{3, 4}}});
  const double curvature = stddev * jacobian_of(c, Mode::forward).at(1);
  ASSERT_GT(curvature, 0);
  const ArrayFunction sample = [&](const Arrays& low) {
    const auto number = [&](double x) { return full(low[0], {}, x); };
    return apply(*builtin_catalogue().find("truncated_normal"),
                 {number(0), number(stddev), low[0], number(2)}, c.program[0].attrs);
  };
  for (const auto transform : {jvp, vjp}) {
    Graph graph;
    const Array one = constant(graph, scalar(1));
    const ArrayFunction slope = [&](const Arrays& low) {
      return transform(sample, low, one).derivatives;
    };
    expect_close(evaluate(transform(slope, one, one).derivatives).at(0).data.at(0), curvature);
  }
}

}  // namespace
}  // namespace jacfuzz::on_engine
