// The dense float64 matrix that the solvers work on, and its elementary operations. They act on
// rows, which are contiguous.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/array.h"

namespace tapeflow::linalg {

// A view of row-major memory.
struct Matrix {
  double* operator[](int64_t row) const { return data + row * columns; }
  int64_t size() const { return rows * columns; }

  void fill(double value) const { std::fill_n(data, size(), value); }
  void set_identity() const {
    fill(0);
    for (int64_t i = 0; i < std::min(rows, columns); ++i) (*this)[i][i] = 1;
  }
  void copy_from(const Matrix& other) const { std::copy_n(other.data, size(), data); }
  void copy_transpose_of(const Matrix& other) const {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) (*this)[r][c] = other[c][r];
    }
  }
  void swap_rows(int64_t a, int64_t b) const {
    if (a != b) std::swap_ranges((*this)[a], (*this)[a] + columns, (*this)[b]);
  }

  double* data;
  int64_t rows, columns;
};

// An uninitialized matrix that owns its memory.
class Workspace : public Matrix {
 public:
  Workspace(int64_t rows, int64_t columns)
      : Matrix{nullptr, rows, columns}, memory_(checked_size({rows, columns})) {
    data = memory_.get();
  }

 private:
  Scratch<double> memory_;
};

// y += factor x
inline void add_scaled(double factor, const double* x, double* __restrict y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] += factor * x[i];
}

inline void scale(double factor, double* x, int64_t count) {
  for (int64_t i = 0; i < count; ++i) x[i] *= factor;
}

inline double dot(const double* x, const double* y, int64_t count) {
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int j = 0; j < 4; ++j) sums[j] += x[i + j] * y[i + j];
  }
  for (; i < count; ++i) sums[0] += x[i] * y[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace tapeflow::linalg
