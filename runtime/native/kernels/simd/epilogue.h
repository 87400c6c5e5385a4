// What becomes of the sums of a product or a convolution on their way to memory.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/math.h"

namespace tapeflow {
namespace {

// A part of a matrix, in registers.
template <class T, int Rows, int Vectors>
struct Sums {
  template <class Visit>
  TAPEFLOW_INLINE void for_each_sum(Visit visit) {
    TAPEFLOW_UNROLL
    for (int r = 0; r < Rows; ++r) {
      TAPEFLOW_UNROLL
      for (int v = 0; v < Vectors; ++v) visit(sums[r][v], r, v);
    }
  }

  // Calls `visit(sum, address)` with the place of each sum in the first `rows` rows of a matrix.
  template <class Element, class Visit>
  TAPEFLOW_INLINE void for_each_place(Element* row, int64_t stride, int64_t rows, Visit visit) {
    for_each_sum([&](Vector<T>& sum, int r, int v) {
      if (r < rows) visit(sum, row + v * kLanes<T>);
      if (v + 1 < Vectors) return;
      row += r + 1 < rows ? stride : 0;
      asm("" : "+r"(row));  // Or the compiler keeps every address on the stack.
    });
  }

  // The first sum lies `down` rows and `across` columns from the epilogue's corner.
  template <class Read>
  TAPEFLOW_INLINE void apply(const Epilogue& epilogue, int64_t down, int64_t across, int64_t rows,
                             Read read) {
    const int64_t row = epilogue.row + down, column = epilogue.column + across;
    for (const EpilogueStep* step = epilogue.steps; step != epilogue.end; ++step) {
      const T* const operand = static_cast<const T*>(step->operand);
      const auto with_operand = [&](auto combine) __attribute__((always_inline)) {
        if (Vectors == 1 && step->row_stride == 0) {
          const Vector<T> same = read(operand + column);
          return for_each_sum([&](Vector<T>& sum, int, int) { combine(sum, same); });
        }
        for_each_place(operand + row * step->row_stride + column, step->row_stride, rows,
                       [&](Vector<T>& sum, const T* place) { combine(sum, read(place)); });
      };
      if (step->action == EpilogueAction::kAdd) {
        with_operand([](Vector<T>& sum, Vector<T> term) { sum += term; });
      } else if (step->action == EpilogueAction::kMultiply) {
        with_operand([](Vector<T>& sum, Vector<T> factor) { sum *= factor; });
      } else if (const Vector<T> limit = splat(*operand);
                 step->action == EpilogueAction::kAtLeast) {
        for_each_sum([&](Vector<T>& sum, int, int) { sum = limit > sum ? limit : sum; });
      } else {
        for_each_sum([&](Vector<T>& sum, int, int) { sum = limit < sum ? limit : sum; });
      }
    }
  }

  Vector<T> sums[Rows][Vectors];
};

// For sums that are in memory. The target may be the source.
template <class T>
[[gnu::noinline, gnu::flatten]] void finish_rows(const Epilogue& epilogue, const void* source,
                                                 int64_t source_stride, void* target,
                                                 int64_t target_stride, int64_t rows,
                                                 int64_t columns) {
  constexpr int kGroup = 6;
  for (int64_t row = 0; row < rows; row += kGroup) {
    const int64_t count = smaller(kGroup, rows - row);
    for_each_vector<T>(columns, [&](int64_t column, auto read, auto write) {
      Sums<T, kGroup, 1> group = {};
      group.for_each_place(static_cast<const T*>(source) + row * source_stride + column,
                           source_stride, count,
                           [&](Vector<T>& sum, const T* place) { sum = read(place); });
      group.apply(epilogue, row, column, count, read);
      group.for_each_place(static_cast<T*>(target) + row * target_stride + column, target_stride,
                           count, [&](Vector<T>& sum, T* place) { write(place, sum); });
    });
  }
}

}  // namespace
}  // namespace tapeflow
