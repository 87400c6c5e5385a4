#pragma once

#include <algorithm>
#include <array>

#include "core/shape.h"

namespace tapeflow {

// Visits a shape in row-major order on behalf of N strided operands, in the longest runs that all
// of them can make with a single step.
template <int N>
struct Walk {
  using Offsets = std::array<int64_t, N>;

  Walk(const Dims& full_shape, const std::array<Dims, N>& full_strides) {
    for (int axis = 0; axis < full_shape.size(); ++axis) {
      const int64_t dim = full_shape[axis];
      if (dim == 1) continue;
      bool merges = !shape.empty();
      for (int i = 0; i < N && merges; ++i)
        merges = strides[i].back() == full_strides[i][axis] * dim;
      if (!merges) add_axis();
      shape.back() *= dim;
      for (int i = 0; i < N; ++i) strides[i].back() = full_strides[i][axis];
    }
    if (shape.empty()) add_axis();
  }

  int64_t step(int operand) const { return strides[operand].back(); }

  // Calls `run(position, offsets, count)` for each run within the positions [first, last).
  template <class Run>
  void visit(int64_t first, int64_t last, const Run& run) const {
    if (first >= last) return;
    const int inner = shape.size() - 1;
    Dims index = shape;
    Offsets offsets = {};
    int64_t rest = first;
    for (int axis = inner; axis >= 0; --axis) {
      index[axis] = rest ? rest % shape[axis] : 0;
      rest = rest ? rest / shape[axis] : 0;
      for (int i = 0; i < N; ++i) offsets[i] += index[axis] * strides[i][axis];
    }
    for (;;) {
      const int64_t count = std::min(shape[inner] - index[inner], last - first);
      run(first, offsets, count);
      if ((first += count) == last) return;
      for (int axis = inner;; --axis) {
        if (axis < inner && index[axis] + 1 < shape[axis]) {
          ++index[axis];
          for (int i = 0; i < N; ++i) offsets[i] += strides[i][axis];
          break;
        }
        for (int i = 0; i < N; ++i) offsets[i] -= index[axis] * strides[i][axis];
        index[axis] = 0;
      }
    }
  }

  Dims shape;
  std::array<Dims, N> strides;

 private:
  void add_axis() {
    shape.push_back(1);
    for (Dims& operand : strides) operand.push_back(0);
  }
};

}  // namespace tapeflow
