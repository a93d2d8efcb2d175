// A dense row-major matrix, for batches of flat points, directions and results.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace jacfuzz {

// Eigen's would serve, but this is in nearly every file and must be quick to compile.
template <class T>
struct Grid {
  int rows = 0;
  int cols = 0;
  std::vector<T> data;

  Grid() = default;
  Grid(int rows, int cols, const T& fill = T())
      : rows(rows), cols(cols), data(static_cast<std::size_t>(rows) * cols, fill) {}
  static Grid of_row(std::span<const T> row) {
    Grid grid(0, static_cast<int>(row.size()));
    grid.add_row(row);
    return grid;
  }

  T& operator()(int row, int col) { return data[offset(row) + col]; }
  const T& operator()(int row, int col) const { return data[offset(row) + col]; }
  std::span<T> row(int row) { return {data.data() + offset(row), offset(1)}; }
  std::span<const T> row(int row) const { return {data.data() + offset(row), offset(1)}; }
  void add_row(std::span<const T> row) {
    data.insert(data.end(), row.begin(), row.end());
    ++rows;
  }

 private:
  std::size_t offset(int row) const { return static_cast<std::size_t>(row) * cols; }
};

using Matrix = Grid<double>;

inline Matrix repeated(std::span<const double> row, int times) {
  Matrix rows(times, static_cast<int>(row.size()));
  for (int k = 0; k < times; ++k) std::ranges::copy(row, rows.row(k).begin());
  return rows;
}

inline Matrix unit_vectors(std::span<const int> positions, int length) {
  Matrix vectors(static_cast<int>(positions.size()), length);
  for (int row = 0; row < vectors.rows; ++row) vectors(row, positions[row]) = 1;
  return vectors;
}

inline Matrix times(Matrix matrix, double factor) {
  for (double& x : matrix.data) x *= factor;
  return matrix;
}

// Of the finite values.
inline double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double x : values)
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  return largest;
}

inline bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

}  // namespace jacfuzz
