// A dense row-major matrix, for batches of flat points, seeds and results.
#pragma once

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

}  // namespace jacfuzz
