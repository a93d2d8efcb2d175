// Reductions, norms, segments, softmax, products, indexing and manipulation, against closed forms.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "cases.h"
#include "jacfuzz/catalogue.h"
#include "jacfuzz/evaluate.h"
#include "jacfuzz/linear.h"
#include "jacfuzz/transforms.h"

namespace jacfuzz {
namespace {

using Numbers = std::vector<double>;
using Int = std::int64_t;
constexpr double inf = HUGE_VAL;

Tensor tensor(const Shape& shape, Numbers data) { return {DType::f64, shape, std::move(data)}; }
Tensor list(Numbers data, DType dtype = DType::f64) {
  return {dtype, {static_cast<int>(data.size())}, std::move(data)};
}
Tensor ids(Numbers data) { return list(std::move(data), DType::i32); }
// 1, 2, 3, ...
Tensor counting(const Shape& shape) {
  Numbers data(shape.size());
  std::iota(data.begin(), data.end(), 1);
  return tensor(shape, data);
}
Attrs axis(Int index) { return {{"axis", index}}; }
Attrs segments(Int count) { return {{"num_segments", count}}; }

// A call of an op, as a function of its first argument.
struct Use {
  std::string op;
  std::vector<Tensor> args;
  Attrs attrs;

  Arrays operator()(const Arrays& x) const {
    Arrays all = x;
    for (std::size_t k = 1; k < args.size(); ++k) all.push_back(constant(x[0].graph(), args[k]));
    return apply(*builtin_catalogue().find(op), all, attrs);
  }
  Tensor run(const ArrayFunction& f) const {
    Graph graph;
    return evaluate(f(constant(graph, args[0]))).back();
  }
  Tensor value() const { return run(*this); }
};

Array unit_like(Array like, int position) {
  Tensor unit{like.dtype(), like.shape(), Numbers(like.size())};
  unit.data.at(position) = 1;
  return constant(like.graph(), unit);
}

Array element(Array x, int position) {
  const std::span<int> source = x.graph().allocate_indices(1);
  source[0] = position;
  return rearrange(x, {}, source);
}

// One output's derivative by the listed inputs. Bit k of `reverse` picks the mode of the k-th.
double partial(const Use& use, int output, const std::vector<int>& inputs, unsigned reverse) {
  ArrayFunction f = [&](const Arrays& x) -> Arrays { return element(use(x)[0], output); };
  for (const int input : inputs) {
    f = [f, input, back = (reverse & 1U) != 0](const Arrays& x) -> Arrays {
      if (back) return element(vjp(f, x, full(x[0], {}, 1)).derivatives[0], input);
      return jvp(f, x, unit_like(x[0], input)).derivatives;
    };
    reverse >>= 1U;
  }
  return use.run(f).data[0];
}

void expect_partial(const Use& use, int output, const std::vector<int>& inputs, double expected) {
  for (unsigned reverse = 0; reverse < 1U << inputs.size(); ++reverse) {
    EXPECT_NEAR(partial(use, output, inputs, reverse), expected, 1e-12 * std::abs(expected))
        << use.op << ": output " << output << " by " << testing::PrintToString(inputs) << ", modes "
        << reverse;
  }
}

void expect_jacobian(const Use& use, const std::vector<Numbers>& rows) {
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < std::ssize(rows[row]); ++column) {
      expect_partial(use, row, {column}, rows[row][column]);
    }
  }
}

// Of an op's results, the last is checked.
struct Example {
  Use use;
  Shape shape;
  Numbers values;
};

void expect_values(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    const Tensor value = example.use.value();
    ASSERT_EQ(to_string(value.shape), to_string(example.shape)) << example.use.op;
    for (std::size_t i = 0; i < value.data.size(); ++i) {
      EXPECT_DOUBLE_EQ(value.data[i], example.values.at(i)) << example.use.op << " at " << i;
    }
  }
}

const Tensor matrix = counting({2, 3});

TEST(ArrayOps, Reductions) {
  expect_values({
      {{"sum", {matrix}}, {}, {21}},
      {{"sum", {matrix}, {{"axis", Int{-1}}, {"keepdims", true}}}, {2, 1}, {6, 15}},
      {{"sum", {counting({2, 2, 2})}, {{"axis", Integers{2, 0}}}}, {2}, {14, 22}},
      {{"sum", {list({1, 0, 1}, DType::boolean)}}, {}, {2}},
      {{"prod", {matrix}, axis(0)}, {3}, {4, 10, 18}},
      {{"prod", {counting({0})}}, {}, {1}},
      {{"mean", {list({1.5e308, 1.7e308})}}, {}, {1.6e308}},
      {{"mean", {list({60000, 60000}, DType::f16)}}, {}, {60000}},
      {{"max", {matrix}, axis(1)}, {2}, {3, 6}},
      {{"min", {matrix}, axis(0)}, {3}, {1, 2, 3}},
      {{"var", {list({1e15, 1e15 + 1, 1e15 + 1})}, {{"correction", 1.0}}}, {}, {1.0 / 3}},
      {{"std", {list({-1e-200, 1e-200})}}, {}, {1e-200}},
      {{"logsumexp", {list({1000, 1000})}}, {}, {1000 + std::log(2)}},
      {{"logsumexp", {list({-inf, -inf})}}, {}, {-inf}},
      {{"cumulative_sum", {list({1, 2, 3})}, {{"include_initial", true}}}, {4}, {0, 1, 3, 6}},
      {{"cumulative_prod", {matrix}, axis(1)}, {2, 3}, {1, 2, 6, 4, 20, 120}},
      {{"diff", {list({1, 4, 9}), tensor({}, {0})}, {{"n", Int{2}}}}, {2}, {2, 2}},
  });
  expect_jacobian({"max", {list({3, 1, 3})}}, {{0.5, 0, 0.5}});
  expect_jacobian({"var", {list({1, 3})}}, {{-1, 1}});
  expect_jacobian({"std", {list({1e200, 3e200})}}, {{-0.5, 0.5}});
  expect_jacobian({"std", {list({7})}}, {{0}});
  expect_jacobian({"cumulative_sum", {list({1, 2})}}, {{1, 0}, {1, 1}});
}

TEST(ArrayOps, ProductsAreRightAtZeros) {
  for (const Use& use :
       {Use{"prod", {list({0, 0, 5, 0})}},
        Use{"segment_prod", {list({0, 0, 5, 0}), ids({0, 0, 0, 0})}, segments(2)}}) {
    expect_partial(use, 0, {0, 1}, 0);
    expect_partial(use, 0, {0, 1, 3}, 5);
    expect_partial(use, 0, {0, 0, 3}, 0);
  }
  const Use running{"cumulative_prod", {list({2, 0, 3, 0})}};
  expect_jacobian(running, {{1, 0, 0, 0}, {0, 2, 0, 0}, {0, 6, 0, 0}, {0, 0, 0, 0}});
  expect_partial(running, 3, {1, 3}, 6);
  expect_partial(running, 3, {1, 2, 3}, 2);
}

TEST(ArrayOps, ProductsOutlastTheirPartialProducts) {
  const Use use{"prod", {list({1e200, 1e200, 1e-200, 1e-200})}};
  EXPECT_NEAR(use.value().data[0], 1, 1e-14);
  expect_jacobian(use, {{1e-200, 1e-200, 1e200, 1e200}});
  expect_partial({"cumulative_prod", {list({1e-200, 1e-200, 1e300})}}, 2, {0}, 1e100);
  expect_partial({"prod", {list({512, 512, 0x1p-10, 0}, DType::f16)}}, 0, {3}, 256);
}

TEST(ArrayOps, Segments) {
  const auto on = [](const char* op) {
    return Use{op, {list({-4, 5, -2}), ids({2, 0, 2})}, segments(3)};
  };
  expect_values({{on("segment_sum"), {3}, {5, 0, -6}},
                 {on("segment_mean"), {3}, {5, 0, -3}},
                 {on("segment_max"), {3}, {5, 0, -2}},
                 {on("segment_min"), {3}, {5, 0, -4}},
                 {on("segment_prod"), {3}, {5, 1, 8}}});
  expect_jacobian(on("segment_sum"), {{0, 1, 0}, {0, 0, 0}, {1, 0, 1}});
  expect_jacobian(on("segment_mean"), {{0, 1, 0}, {0, 0, 0}, {0.5, 0, 0.5}});
  expect_jacobian(on("segment_max"), {{0, 1, 0}, {0, 0, 0}, {0, 0, 1}});
  expect_jacobian(on("segment_min"), {{0, 1, 0}, {0, 0, 0}, {1, 0, 0}});
  expect_jacobian(on("segment_prod"), {{0, 1, 0}, {0, 0, 0}, {-2, 0, -4}});
}

TEST(ArrayOps, SoftmaxKeepsItsDigitsNearOne) {
  for (const double gap : {0.5, 50.0}) {
    const double p = 1 / (1 + std::exp(-gap));
    const double q = 1 / (1 + std::exp(gap));
    const Tensor x = list({gap, 0, -inf});
    const Numbers slopes{p * q, p * q * (q - p), p * q * (1 - 6 * p * q)};
    expect_jacobian({"softmax", {x}}, {{p * q, -p * q, 0}, {-p * q, p * q, 0}, {0, 0, 0}});
    expect_partial({"softmax", {x}}, 0, {0, 0}, slopes[1]);
    expect_partial({"softmax", {x}}, 0, {0, 1, 0}, -slopes[2]);
    expect_jacobian({"log_softmax", {x}}, {{q, -q, 0}, {-p, p, 0}});
    expect_partial({"log_softmax", {x}}, 0, {0, 0}, -slopes[0]);
    expect_partial({"log_softmax", {x}}, 1, {0, 0, 0}, -slopes[1]);
    expect_partial({"logsumexp", {x}}, 0, {0, 0}, slopes[0]);
    EXPECT_DOUBLE_EQ((Use{"log_softmax", {x}}.value().data[0]), -std::log1p(std::exp(-gap)));
  }
}

TEST(ArrayOps, MaskedSoftmax) {
  const Use rows{"masked_softmax",
                 {list({2, 2, NAN}), {DType::boolean, {2, 3}, {1, 1, 0, 0, 0, 0}}}};
  expect_values({{rows, {2, 3}, {0.5, 0.5, 0, 0, 0, 0}},
                 {{"masked_softmax", {list({1, 9}), list({1, 0})}}, {2}, {1, 0}},
                 {{"masked_softmax", {list({1, 1}, DType::f16), list({0, 0}, DType::f16)}},
                  {2},
                  {0.5, 0.5}}});
  expect_jacobian(rows, {{0.25, -0.25, 0}, {-0.25, 0.25, 0}, {0, 0, 0}, {0, 0, 0}});
}

// At (a, 0, ..., 0) the first result is a * share / sqrt(variance + eps), and saturates.
TEST(ArrayOps, NormalisationKeepsTheSlopeOfAnOutlier) {
  constexpr double eps = 1e-5;
  for (const int count : {2, 3, 5}) {
    for (const double a : {0.004, 1001.0, 1e30}) {
      Numbers x(count);
      x[0] = a;
      const double share = 1 - 1.0 / count;
      const double variance = a * a * share / count;
      const double slope = share * eps / std::pow(variance + eps, 1.5);
      for (const Use& use :
           {Use{"layer_norm", {list(x)}}, Use{"batch_norm", {tensor({count, 1}, x)}}}) {
        expect_partial(use, 0, {0}, slope);
        expect_partial(use, 0, {0, 0}, -3 * slope * variance / (variance + eps) / a);
      }
    }
  }
}

TEST(ArrayOps, NormsKeepTheirCurvatureAlongADominantEntry) {
  constexpr double small = 1e-6;
  for (const double p : {1.5, 2.0, 3.0}) {
    const double power = std::pow(small, p);
    expect_partial({"vector_norm", {list({1, small})}, {{"ord", p}}}, 0, {0, 0},
                   (p - 1) * power * std::pow(1 + power, 1 / p - 2));
    expect_partial({"vector_norm", {list({1e-7})}, {{"ord", p}}}, 0, {0, 0}, 0);
  }
  expect_partial({"matrix_norm", {tensor({1, 1}, {-small})}, {{"ord", std::string("nuc")}}}, 0,
                 {0, 0}, 0);
  // The variance of (0, a, b) is 2 (a^2 - a b + b^2) / 9.
  expect_partial({"std", {list({0, 1, -small})}}, 0, {1, 1},
                 small * small / std::sqrt(8) / std::pow(1 + small + small * small, 1.5));
  expect_partial({"std", {list({0, 1e-4})}}, 0, {0, 1, 1}, 0);
}

TEST(ArrayOps, CrossEntropyKeepsTheSlopeOfADominantWeight) {
  const double first_loss = std::log(2);
  const double second_loss = std::log1p(std::exp(-1));
  for (const double light : {0.5, 1e-12}) {
    Case c = on_engine::call_of("cross_entropy",
                                {tensor({2, 2}, {0, 0, 0, 1}), ids({0, 1}), list({1, light})});
    c.wrt = {"x2"};
    EXPECT_NEAR(on_engine::value_of(c)[0], (first_loss + light * second_loss) / (1 + light), 1e-15);
    const double gap = (first_loss - second_loss) / ((1 + light) * (1 + light));
    for (const Mode mode : both_modes) {
      const Numbers slopes = on_engine::jacobian_of(c, mode);
      EXPECT_NEAR(slopes.at(0), light * gap, 1e-12 * light);
      EXPECT_NEAR(slopes.at(1), -gap, 1e-12);
    }
  }
}

TEST(ArrayOps, Products) {
  const Tensor three = list({1, 0, -2});
  expect_values({
      {{"matmul", {matrix, counting({3, 2})}}, {2, 2}, {22, 28, 49, 64}},
      {{"matmul", {list({1, -1}), counting({2, 2, 1})}}, {2, 1}, {-1, -1}},
      {{"matmul", {counting({2, 1, 1, 1}), counting({2, 1, 1})}}, {2, 2, 1, 1}, {1, 2, 2, 4}},
      {{"matmul", {counting({1, 0}), counting({0, 2})}}, {1, 2}, {0, 0}},
      {{"tensordot", {matrix, matrix}}, {}, {91}},
      {{"tensordot", {matrix, counting({3, 2})}, {{"axes", Integers{0, 1, 1, 0}}}}, {}, {86}},
      {{"vecdot", {matrix, three}}, {2}, {-5, -8}},
      {{"outer", {list({1, 2}), three}}, {2, 3}, {1, 0, -2, 2, 0, -4}},
      {{"cross", {counting({3}), three}}, {3}, {-4, 5, -2}},
      {{"diagonal", {matrix}, {{"offset", Int{1}}}}, {2}, {2, 6}},
      {{"trace", {matrix}}, {}, {6}},
  });
  expect_jacobian({"matmul", {list({7, 8}), matrix}}, {{1, 4}, {2, 5}, {3, 6}});
  expect_jacobian({"cross", {counting({3}), three}}, {{0, -2, 0}, {2, 0, 1}, {0, -1, 0}});
}

TEST(ArrayOps, Indexing) {
  const Use add{"scatter_add", {list({1, 5}), ids({0, -2}), list({3, 4})}};
  const Use keep_largest{"scatter_max", {list({4, 5}), ids({0, -2, 1}), list({3, 4, 6})}};
  expect_values({
      {{"take", {matrix, ids({-1, 0})}, axis(1)}, {2, 2}, {3, 1, 6, 4}},
      {{"take_along_axis", {matrix, {DType::i64, {2, 1}, {2, -3}}}}, {2, 1}, {3, 4}},
      {add, {2}, {8, 5}},
      {keep_largest, {2}, {4, 6}},
      {{"scatter_add", {matrix, ids({1}), counting({1, 3})}}, {2, 3}, {1, 2, 3, 5, 7, 9}},
      {{"sort", {list({2, 3, 1})}, {{"descending", true}}}, {3}, {3, 2, 1}},
  });
  expect_jacobian({"take", {list({1, 2}), ids({1, -1})}}, {{0, 1}, {0, 1}});
  expect_jacobian(add, {{1, 0}, {0, 1}});
  expect_jacobian(keep_largest, {{0.5, 0}, {0, 0}});
  expect_jacobian({"sort", {list({2, 3, 1})}}, {{0, 0, 1}, {1, 0, 0}, {0, 1, 0}});
  EXPECT_THROW((Use{"take", {list({1, 2}), ids({2})}}.value()), DomainError);
  EXPECT_THROW((Use{"segment_sum", {list({1}), ids({-1})}, segments(2)}.value()), DomainError);
}

TEST(ArrayOps, Manipulation) {
  const Tensor row = counting({3});
  const Numbers transposed{1, 4, 2, 5, 3, 6};
  const auto padded = [&](const char* mode) {
    return Use{"pad", {row}, {{"pad_width", Integers{3, 1}}, {"mode", std::string(mode)}}};
  };
  expect_values({
      {{"reshape", {matrix}, {{"shape", Integers{-1, 2}}}}, {3, 2}, matrix.data},
      {{"expand_dims", {row}, axis(-1)}, {3, 1}, row.data},
      {{"squeeze", {counting({1, 3, 1})}, axis(0)}, {3, 1}, row.data},
      {{"matrix_transpose", {matrix}}, {3, 2}, transposed},
      {{"permute_dims", {counting({2, 3, 1})}, {{"axes", Integers{1, 2, 0}}}},
       {3, 1, 2},
       transposed},
      {{"moveaxis", {matrix}, {{"source", Int{0}}, {"destination", Int{-1}}}}, {3, 2}, transposed},
      {{"broadcast_to", {row}, {{"shape", Integers{2, 3}}}}, {2, 3}, {1, 2, 3, 1, 2, 3}},
      {{"broadcast_arrays", {matrix, counting({2, 1})}}, {2, 3}, {1, 1, 1, 2, 2, 2}},
      {{"meshgrid", {row, list({7, 8})}}, {2, 3}, {7, 7, 7, 8, 8, 8}},
      {{"concat", {counting({2, 1}), counting({2, 2})}, axis(1)}, {2, 3}, {1, 1, 2, 2, 3, 4}},
      {{"concat", {counting({2, 1}), row}, {{"axis", Attr()}}}, {5}, {1, 2, 1, 2, 3}},
      {{"stack", {row, list({4, 5, 6})}, axis(1)}, {3, 2}, transposed},
      {{"unstack", {matrix}, axis(1)}, {2}, {3, 6}},
      {{"flip", {matrix}, axis(-1)}, {2, 3}, {3, 2, 1, 6, 5, 4}},
      {{"roll", {matrix}, {{"shift", Int{-7}}}}, {2, 3}, {2, 3, 4, 5, 6, 1}},
      {{"repeat", {row}, {{"repeats", Integers{2, 0, 1}}}}, {3}, {1, 1, 3}},
      {{"tile", {list({1, 2})}, {{"repetitions", Integers{1, 2}}}}, {1, 4}, {1, 2, 1, 2}},
      {{"tril", {matrix}}, {2, 3}, {1, 0, 0, 4, 5, 0}},
      {{"triu", {matrix}, {{"k", Int{1}}}}, {2, 3}, {0, 2, 3, 0, 0, 6}},
      {{"slice", {counting({5})}, {{"start", Int{-2}}, {"step", Int{-2}}}}, {2}, {4, 2}},
      {padded("constant"), {7}, {0, 0, 0, 1, 2, 3, 0}},
      {padded("edge"), {7}, {1, 1, 1, 1, 2, 3, 3}},
      {padded("reflect"), {7}, {2, 3, 2, 1, 2, 3, 2}},
  });
  expect_jacobian({"concat", {list({1, 2}), list({3})}}, {{1, 0}, {0, 1}, {0, 0}});
  expect_jacobian({"unstack", {counting({2, 2})}, axis(1)}, {{1, 0, 0, 0}, {0, 0, 1, 0}});
}

TEST(ArrayOps, RefuseWhatDoesNotFit) {
  constexpr Int huge = 1 << 27;
  const std::vector<Use> uses{
      {"sum", {matrix}, axis(2)},
      {"sum", {matrix}, {{"axis", Integers{1, -1}}}},
      {"sum", {matrix}, {{"dtype", std::string("f65")}}},
      {"max", {counting({0})}},
      {"cumulative_sum", {matrix}},
      {"matmul", {matrix, matrix}},
      {"cross", {list({1, 2}), list({1, 2})}},
      {"take", {matrix, list({0})}},
      {"segment_max", {matrix, ids({0})}, segments(1)},
      {"segment_prod", {matrix, ids({0, 0})}, segments(huge)},
      {"scatter_add", {matrix, {DType::i32, {1, 4}, {0, 0, 0, 0}}, counting({1, 4})}},
      {"reshape", {matrix}, {{"shape", Integers{-1, 4}}}},
      {"squeeze", {matrix}, axis(0)},
      {"permute_dims", {matrix}, {{"axes", Integers{0, 0}}}},
      {"concat", {matrix, counting({2, 2})}},
      {"repeat", {matrix}, {{"repeats", Integers{INT64_MAX}}}},
      {"tile", {matrix}, {{"repetitions", Integers{huge, huge}}}},
      {"pad", {matrix}, {{"pad_width", huge}}},
      {"pad", {matrix}, {{"pad_width", Int{-1}}}},
      {"slice", {matrix}, {{"step", Int{0}}}},
  };
  for (const Use& use : uses) EXPECT_THROW(use.value(), BadInput) << use.op;
}

}  // namespace
}  // namespace jacfuzz
