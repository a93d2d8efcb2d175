#include "generate/operands.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "generate/sets.h"

namespace jacfuzz {
namespace {

constexpr int unbounded_integers = 4;  // An int without a range lies within this of zero.

// One of the matrices in a tensor's last two axes.
template <class Number>
struct MatrixView {
  Number* data;
  int rows;
  int cols;

  Number& operator()(int row, int col) const { return data[row * cols + col]; }
  template <class Rule>
  void assign(const Rule& rule) const {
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

template <class SomeTensor>
auto matrices_of(SomeTensor& tensor) {
  const int rows = tensor.shape[tensor.shape.rank() - 2];
  const int cols = tensor.shape.back();
  std::vector<MatrixView<std::remove_reference_t<decltype(tensor.data[0])>>> views;
  for (int first = 0; first < std::ssize(tensor.data); first += rows * cols)
    views.push_back({&tensor.data[first], rows, cols});
  return views;
}

// By elimination without pivoting, with a margin for the dtype's rounding.
bool is_definite(MatrixView<const double> m, DType dtype) {
  std::vector<double> copy(m.data, m.data + std::ptrdiff_t{m.rows} * m.cols);
  const MatrixView<double> a{copy.data(), m.rows, m.cols};
  for (int k = 0; k < a.rows; ++k) {
    if (!(a(k, k) > 16 * limits(dtype).epsilon * m(k, k))) return false;
    for (int row = k + 1; row < a.rows; ++row) {
      const double factor = a(row, k) / a(k, k);
      for (int col = k; col < a.cols; ++col) a(row, col) -= factor * a(k, col);
    }
  }
  return true;
}

// The leading columns, as many as a matrix of full rank has independent ones, are independent.
bool is_regular(MatrixView<const double> m, DType dtype) {
  const int n = std::min(m.rows, m.cols);
  std::vector<double> products(static_cast<std::size_t>(n) * n);
  MatrixView<double>{products.data(), n, n}.assign([&](int a, int b) {
    double sum = 0;
    for (int row = 0; row < m.rows; ++row) sum += m(row, a) * m(row, b);
    return sum;
  });
  return is_definite({products.data(), n, n}, dtype);
}

// Singular matrices and repeated eigenvalues, which independent entries almost never give.
void plant_degeneracy(MatrixView<double> m, Draw& d) {
  const double first = m(0, 0) != 0 ? m(0, 0) : 1;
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

void make_definite(MatrixView<double> m, DType dtype) {
  std::vector<double> copy(m.data, m.data + std::ptrdiff_t{m.rows} * m.cols);
  const MatrixView<double> root{copy.data(), m.rows, m.cols};
  m.assign([&](int row, int col) {
    double sum = row == col ? 1 : 0;
    for (int k = 0; k < m.cols; ++k) sum += root(row, k) * root(col, k);
    return round_to(dtype, sum);
  });
  if (m.all([&](int row, int col) { return std::isfinite(m(row, col)); }) &&
      is_definite({m.data, m.rows, m.cols}, dtype))
    return;
  m.assign([&](int row, int col) {
    return row == col ? std::max(std::abs(root(row, col)), limits(dtype).min_normal) : 0;
  });
}

void impose(Signature::Structure structure, MatrixView<double> m, DType dtype) {
  using enum Signature::Structure;
  if (structure == definite) make_definite(m, dtype);
  if (structure == regular && !is_regular({m.data, m.rows, m.cols}, dtype))
    m.assign([](int r, int c) { return r == c ? r + 2 : (r == c + 1 ? 1 : 0); });
  if (structure == symmetric) m.assign([&](int r, int c) { return r > c ? m(c, r) : m(r, c); });
  if (structure == lower) m.assign([&](int r, int c) { return r < c ? 0 : m(r, c); });
  if (structure == upper) m.assign([&](int r, int c) { return r > c ? 0 : m(r, c); });
}

bool has(Signature::Structure structure, MatrixView<const double> m, DType dtype) {
  using enum Signature::Structure;
  if (structure == regular) return is_regular(m, dtype);
  if (structure == lower) return m.all([&](int r, int c) { return r >= c || m(r, c) == 0; });
  if (structure == upper) return m.all([&](int r, int c) { return r <= c || m(r, c) == 0; });
  return m.all([&](int r, int c) { return m(r, c) == m(c, r); }) &&
         (structure == symmetric || is_definite(m, dtype));
}

bool is_matrix(const Signature::Parameter& p) {
  const auto rank = p.shape.size();
  return rank >= 2 && p.shape[rank - 1].group < 0 && p.shape[rank - 2].group < 0;
}

// The rows along the last axis.
template <class SomeTensor>
auto rows_of(SomeTensor& tensor) {
  const std::size_t length = tensor.shape.rank() > 0 ? tensor.shape.back() : 1;
  std::vector<decltype(std::span(tensor.data))> rows;
  for (std::size_t first = 0; first < tensor.data.size(); first += length)
    rows.push_back(std::span(tensor.data).subspan(first, length));
  return rows;
}

Tensor draw_whole_numbers(const Signature::Parameter& p, DType dtype, const Shape& shape,
                          const Domain& domain, Draw& d) {
  const bool unique = p.structure == Signature::Structure::unique;
  // In place of floats, integers are also large enough to overflow when they are squared.
  const bool large = p.kind == Signature::Kind::real && d.chance(0.3);
  const double reach = std::max(large ? 100 : unbounded_integers, unique ? shape.size() : 0);
  const auto bound = [&](double stated, double otherwise) {
    return static_cast<int>(round_to(dtype, std::abs(stated) <= 1e9 ? stated : otherwise));
  };
  const int low = bound(std::ceil(domain.low), std::min(-reach, domain.high));
  const int high = std::max(low, bound(std::floor(domain.high), std::max<double>(reach, low)));
  Tensor tensor = d.integers(shape, low, high);
  tensor.dtype = dtype;
  std::set<double> taken;
  for (double& x : tensor.data) {
    while (unique && std::ssize(taken) <= high - low && !taken.insert(x).second)
      x = x < high ? x + 1 : low;
  }
  return tensor;
}

Tensor draw_real_numbers(const Signature::Parameter& p, DType dtype, const Shape& shape,
                         const Domain& domain, Draw& d) {
  if (shape.size() == 0) return {dtype, shape};
  d.dtype = dtype;
  Tensor tensor = d.reals(shape, domain);
  if (p.turns && !p.role.complex) plant_hard_turns(tensor, domain, d);
  if (!is_matrix(p) || p.role.complex || std::isfinite(domain.low) || std::isfinite(domain.high))
    return tensor;
  const bool planted = d.flavour == Flavour::special || d.flavour == Flavour::round;
  for (const MatrixView<double> matrix : matrices_of(tensor)) {
    if (planted && d.chance(0.3)) plant_degeneracy(matrix, d);
    impose(p.structure, matrix, dtype);
  }
  return tensor;
}

}  // namespace

int band_of(int position, const Shape& shape) {
  const int offset = position % shape.back() - position / shape.back() % shape[shape.rank() - 2];
  return offset < 0 ? 0 : (offset == 0 ? 1 : 2);
}

Tensor draw_operand(const Signature::Parameter& p, DType dtype, const Shape& shape,
                    const Extents& extents, Draw& d) {
  const Domain domain = p.range.domain(extents.sizes);
  if (p.role.set != Set::any && p.structure == Signature::Structure::none) {
    Tensor tensor = draw_in_set(p.role, dtype, shape, domain, d);
    for (int k = 0; p.bands && k < shape.size(); ++k) {
      if (!p.bands->at(band_of(k, shape))) tensor.data[k] = 0;
    }
    return tensor;
  }
  Tensor tensor = dtype == DType::boolean ? d.mask(shape)
                  : is_float(dtype)       ? draw_real_numbers(p, dtype, shape, domain, d)
                                          : draw_whole_numbers(p, dtype, shape, domain, d);
  if (p.structure == Signature::Structure::sorted) {
    for (const auto row : rows_of(tensor)) std::ranges::sort(row);
  }
  return tensor;
}

bool operand_fits(const Signature::Parameter& p, const Tensor& tensor, const Extents& extents) {
  using enum Signature::Structure;
  const Domain domain = p.range.domain(extents.sizes);
  const auto inside = [&](double x) {
    return (x >= domain.low && x <= domain.high) || (x == 0 && p.role.set == Set::sparse);
  };
  if (p.role.set != Set::pose && !std::ranges::all_of(tensor.data, inside)) return false;
  for (int k = 0; p.bands && k < tensor.shape.size(); ++k) {
    if (tensor.data[k] != 0 && !p.bands->at(band_of(k, tensor.shape))) return false;
  }
  if (p.structure == none) return lies_in_its_set(p.role, tensor);
  if (p.structure == sorted) {
    return std::ranges::all_of(rows_of(tensor),
                               [](const auto row) { return std::ranges::is_sorted(row); });
  }
  if (p.structure == unique)
    return std::set(tensor.data.begin(), tensor.data.end()).size() == tensor.data.size();
  return std::ranges::all_of(matrices_of(tensor), [&](MatrixView<const double> matrix) {
    return has(p.structure, matrix, tensor.dtype);
  });
}

}  // namespace jacfuzz
