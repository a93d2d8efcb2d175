// Linear algebra against closed forms, also at singular, tied and badly scaled matrices.
#include <gtest/gtest.h>

#include <cmath>

#include "cases.h"

namespace jacfuzz::on_engine {
namespace {

Tensor matrix_of(int rows, Numbers data) {
  return {DType::f64, {rows, static_cast<int>(data.size()) / rows}, std::move(data)};
}

// Result `chosen` of an op that has `count`.
Case factor_of(const std::string& op, const Tensor& x, int chosen, int count, Attrs attrs = {}) {
  Case c = call_of(op, {x}, std::move(attrs));
  c.program[0].out = {"y0", "y1", "y2"};
  c.program[0].out.resize(count);
  c.outputs = {c.program[0].out.at(chosen)};
  return c;
}

// Each entry has its own ten digits, however small it is beside the others.
void expect_entries(const Numbers& actual, const Numbers& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double tolerance = expected[i] == 0 ? 1e-14 : 1e-10 * std::abs(expected[i]);
    EXPECT_NEAR(actual[i], expected[i], tolerance) << "entry " << i;
  }
}

void expect_result(const Case& c, const Numbers& expected) {
  SCOPED_TRACE(c.program[0].op);
  expect_entries(value_of(c), expected);
}

// The first rows of the Jacobian, in both modes.
void expect_slopes(const Case& c, const Numbers& expected) {
  for (const Mode mode : both_modes) {
    SCOPED_TRACE(c.program[0].op + (mode == Mode::forward ? ", forward" : ", reverse"));
    Numbers slopes = jacobian_of(c, mode);
    slopes.resize(std::min(slopes.size(), expected.size()));
    expect_entries(slopes, expected);
  }
}

Attrs norm_named(const char* ord) { return {{"ord", std::string(ord)}}; }

TEST(LinalgOps, Values) {
  const Tensor a = matrix_of(2, {3, 0, 4, 5});
  expect_result(call_of("det", {a}), {15});
  expect_result(factor_of("slogdet", a, 1, 2), {std::log(15)});
  expect_result(call_of("inv", {a}), {1.0 / 3, 0, -4.0 / 15, 0.2});
  expect_result(call_of("solve", {a, vector_of({3, 14})}), {1, 2});
  expect_result(call_of("matrix_power", {a}, {{"n", 3}}), {27, 0, 196, 125});
  expect_result(factor_of("qr", a, 0, 2), {0.6, -0.8, 0.8, 0.6});
  expect_result(factor_of("qr", a, 1, 2), {5, 4, 0, 3});
  expect_result(call_of("svdvals", {a}), {std::sqrt(45), std::sqrt(5)});
  expect_result(call_of("matrix_norm", {a}, norm_named("nuc")), {std::sqrt(80)});
  expect_result(call_of("cholesky", {matrix_of(2, {4, 2, 2, 10})}), {2, 0, 1, 3});
  expect_result(call_of("eigvalsh", {matrix_of(2, {2, 1, 1, 2})}), {1, 3});
  expect_result(call_of("pinv", {matrix_of(2, {1, 2, 2, 4})}), {0.04, 0.08, 0.08, 0.16});
}

TEST(LinalgOps, DeterminantHasItsCofactorsAtSingularMatrices) {
  expect_slopes(call_of("det", {matrix_of(2, {1, 2, 3, 6})}), {6, -3, -2, 1});
  expect_slopes(call_of("det", {matrix_of(3, {1, 2, 3, 4, 5, 6, 7, 8, 9})}),
                {-3, 6, -3, 6, -12, 6, -3, 6, -3});
  expect_slopes(call_of("det", {matrix_of(3, Numbers(9, 2))}), Numbers(9, 0));
}

TEST(LinalgOps, NormsAreSmoothWhereSquaresOverflowOrSingularValuesTie) {
  expect_slopes(call_of("matrix_norm", {matrix_of(2, {3e200, 0, 0, -4e200})}), {0.6, 0, 0, -0.8});
  expect_slopes(call_of("matrix_norm", {matrix_of(2, {0, 2, -2, 0})}, norm_named("nuc")),
                {0, 1, -1, 0});
}

TEST(LinalgOps, QrKeepsTheSlopeOfADominantEntry) {
  for (const double a : {2.0, 3e4, 1e10}) {
    const double b = -0.3;
    const double length = std::hypot(a, b);
    const double cube = length * length * length;
    const Tensor x = matrix_of(2, {a, b});
    expect_slopes(factor_of("qr", x, 0, 2), {b * b / cube, -a * b / cube});
    expect_slopes(factor_of("qr", x, 1, 2), {a / length, b / length});
  }
}

// The slope of entry (0, 0) of an inverse p by entry (i, j) is -p(0, i) p(j, 0).
TEST(LinalgOps, PseudoInverseDoesNotSquareTheCondition) {
  const double gap = 0x1p-7;
  const double own = (1 + gap) / gap;
  const double other = -1 / gap;
  const Case c = call_of("pinv", {matrix_of(2, {1, 1, 1, 1 + gap})});
  EXPECT_NEAR(value_of(c)[0], own, 1e-13 * own);
  expect_slopes(c, {-own * own, -own * other, -own * other, -other * other});
}

// From mpmath at 200 digits.
TEST(LinalgOps, SpectraKeepTheSmallSlopesOfBadlyScaledMatrices) {
  const Tensor square = matrix_of(3, {2, 1, 1, 1, 400000, 3, 1, 3, -1});
  expect_slopes(
      call_of("eigvalsh", {square}),
      {0.08397303940362, 1.870166644988e-6, -0.2773473779458, 1.870166644988e-6, 4.165055004399e-11,
       -6.176813641533e-6, -0.2773473779458, -6.176813641533e-6, 0.9160269605547});
  const Tensor tall = matrix_of(3, {2, 700000, 1, 30, -50, -20});
  expect_slopes(call_of("svdvals", {tall}),
                {2.859244901163e-6, 0.9999999986694, 1.225390788707e-10, 4.28571468844e-5,
                 -8.169329540979e-11, -2.857163276496e-5});
  expect_slopes(factor_of("svd", tall, 0, 3, {{"full_matrices", false}}),
                {-3.002914629861e-15, 3.790113212993e-15, -1.751845233232e-16, -6.122449539075e-11,
                 1.167905065152e-16, 4.081661834169e-11});
}

}  // namespace
}  // namespace jacfuzz::on_engine
