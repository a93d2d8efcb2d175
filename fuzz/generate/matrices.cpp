#include "generate/matrices.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace jacfuzz {
namespace {

using Number = std::complex<double>;
using enum Signature::Structure;

struct Block {
  int rows;
  int cols;
  std::vector<Number> data = std::vector<Number>(static_cast<std::size_t>(rows) * cols);

  Number& operator()(int row, int col) { return data[row * cols + col]; }
  Number operator()(int row, int col) const { return data[row * cols + col]; }
  template <class Rule>
  void assign(const Rule& rule) {
    for (int k = 0; k < rows * cols; ++k) data[k] = rule(k / cols, k % cols);
  }
  template <class Test>
  bool all(const Test& test) const {
    for (int k = 0; k < rows * cols; ++k) {
      if (!test(k / cols, k % cols)) return false;
    }
    return true;
  }
};

std::vector<Block> matrices_of(const Tensor& tensor, bool complex) {
  const int rank = tensor.shape.rank() - (complex ? 1 : 0);
  std::vector<Block> matrices;
  for (auto next = tensor.data.begin(); next != tensor.data.end();) {
    for (Number& x :
         matrices.emplace_back(Block{tensor.shape[rank - 2], tensor.shape[rank - 1]}).data) {
      x.real(*next++);
      if (complex) x.imag(*next++);
    }
  }
  return matrices;
}

// By elimination without pivoting, with a margin for the dtype's rounding.
bool is_definite(const Block& m, DType dtype) {
  Block a = m;
  for (int k = 0; k < a.rows; ++k) {
    if (!(a(k, k).real() > 16 * limits(dtype).epsilon * m(k, k).real())) return false;
    for (int row = k + 1; row < a.rows; ++row) {
      const Number factor = a(row, k) / a(k, k).real();
      for (int col = k; col < a.cols; ++col) a(row, col) -= factor * a(k, col);
    }
  }
  return true;
}

// The leading columns, as many as a matrix of full rank has independent ones, are independent.
bool is_regular(const Block& m, DType dtype) {
  const int n = std::min(m.rows, m.cols);
  Block products{n, n};
  products.assign([&](int a, int b) {
    Number sum = 0;
    for (int row = 0; row < m.rows; ++row) sum += std::conj(m(row, a)) * m(row, b);
    return sum;
  });
  return is_definite(products, dtype);
}

// Singular matrices and repeated eigenvalues, which independent entries almost never give.
void plant_degeneracy(Block& m, Draw& d) {
  const Number first = m(0, 0) != 0.0 ? m(0, 0) : 1;
  const int victim = d.below(m.rows);
  const int source = (victim + 1) % m.rows;
  switch (d.below(5)) {
    case 0:
      m.assign([&](int row, int col) { return row == col ? first : 0; });
      break;
    case 1:
      m.assign([&](int row, int col) { return row == col ? m(row, col) : 0; });
      break;
    case 2:
      m.assign([&](int row, int col) { return row == victim ? 0 : m(row, col); });
      break;
    case 3:
      m.assign([&](int row, int col) { return row == victim ? -m(source, col) : m(row, col); });
      break;
    default:
      m.assign([&](int /*row*/, int col) { return m(0, col); });
  }
}

void make_definite(Block& m, DType dtype) {
  const Block root = m;
  m.assign([&](int row, int col) {
    Number sum = row == col ? 1 : 0;
    for (int k = 0; k < m.cols; ++k) sum += root(row, k) * std::conj(root(col, k));
    return Number(round_to(dtype, sum.real()), round_to(dtype, sum.imag()));
  });
  if (m.all([&](int row, int col) { return std::isfinite(std::abs(m(row, col))); }) &&
      is_definite(m, dtype))
    return;
  m.assign([&](int row, int col) {
    return row == col ? std::max(std::abs(root(row, col).real()), limits(dtype).min_normal) : 0;
  });
}

void impose(Signature::Structure structure, Block& m, DType dtype) {
  if (structure == definite) make_definite(m, dtype);
  if (structure == regular && !is_regular(m, dtype))
    m.assign([](int r, int c) { return r == c ? r + 2.0 : (r == c + 1 ? 1 : 0); });
  if (structure == symmetric || structure == definite)
    m.assign([&](int r, int c) {
      return r > c ? std::conj(m(c, r)) : (r == c ? m(r, c).real() : m(r, c));
    });
  if (structure == lower) m.assign([&](int r, int c) { return r < c ? 0 : m(r, c); });
  if (structure == upper) m.assign([&](int r, int c) { return r > c ? 0 : m(r, c); });
}

bool has(Signature::Structure structure, const Block& m, DType dtype) {
  if (structure == regular) return is_regular(m, dtype);
  if (structure == lower) return m.all([&](int r, int c) { return r >= c || m(r, c) == 0.0; });
  if (structure == upper) return m.all([&](int r, int c) { return r <= c || m(r, c) == 0.0; });
  return m.all([&](int r, int c) { return m(r, c) == std::conj(m(c, r)); }) &&
         (structure == symmetric || is_definite(m, dtype));
}

}  // namespace

void structure_matrices(const Signature::Parameter& p, Tensor& tensor, Draw& d) {
  const bool planted = d.flavour == Flavour::special || d.flavour == Flavour::round;
  if (!planted && p.structure == none) return;
  auto next = tensor.data.begin();
  for (Block& matrix : matrices_of(tensor, p.role.complex)) {
    if (planted && d.chance(0.3)) plant_degeneracy(matrix, d);
    impose(p.structure, matrix, tensor.dtype);
    for (const Number x : matrix.data) {
      *next++ = x.real();
      if (p.role.complex) *next++ = x.imag();
    }
  }
}

bool has_its_structure(const Signature::Parameter& p, const Tensor& tensor) {
  return std::ranges::all_of(matrices_of(tensor, p.role.complex), [&](const Block& matrix) {
    return has(p.structure, matrix, tensor.dtype);
  });
}

}  // namespace jacfuzz
