#pragma once

#include "kernels/simd/loops.h"
#include "kernels/simd/transcendental.h"

namespace tapeflow {
namespace {

// Softmax needs no care for NaN here: one in the row makes the sum NaN anyway.
template <class T>
TAPEFLOW_INLINE Vector<T> larger(Vector<T> x, Vector<T> y) {
  return x > y ? x : y;
}
template <class T>
using Peak = Reduction<T, larger<T>, lowest>;

template <class T>
[[gnu::flatten, gnu::noinline]] void exponentials_below(const T* x, T peak, T* out, int64_t count) {
  map_batches(out, count, [=](auto read) { return Exp::of(read(x) - peak); });
}

// Short rows take each step together, so that no step waits for the one before. `out` is not `x`.
template <class T, bool Logarithmic>
void softmax_rows(const void* input, void* output, int64_t rows, int64_t length) {
  constexpr int64_t kMostRows = 32, kCachedElements = 4096 / sizeof(T);
  const int64_t group = smaller(kMostRows, (kCachedElements + length - 1) / length);
  T peaks[kMostRows], sums[kMostRows];
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t count = smaller(group, rows - first);
    const T* const x = static_cast<const T*>(input) + first * length;
    T* const out = static_cast<T*>(output) + first * length;
    const auto map_rows = [&](auto compute) __attribute__((always_inline)) {
      for (int64_t r = 0; r < count; ++r) {
        const T peak = peaks[r], sum = sums[r];
        map_vectors(out + r * length, length,
                    [=](auto read) { return compute(read, r * length, peak, sum); });
      }
    };
    for (int64_t r = 0; r < count; ++r) sums[r] = 0;
    Peak<T>::rows(x, peaks, count, length);
    if (length >= 8 * kLanes<T>) {
      for (int64_t r = 0; r < count; ++r)
        exponentials_below(x + r * length, peaks[r], out + r * length, length);
    } else {
      map_rows([=](auto read, int64_t row, T peak, T) { return read(x + row) - peak; });
      exponentials_below(out, T{0}, out, count * length);
    }
    Sum<T>::rows(out, sums, count, length);
    if constexpr (Logarithmic) {
      unary_loop<T, logarithm<T>>(sums, sums, count);
      map_rows([=](auto read, int64_t row, T peak, T log_sum) {
        return read(x + row) - peak - log_sum;
      });
    } else {
      unary_loop<T, reciprocal<T>>(sums, sums, count);
      map_rows([=](auto read, int64_t row, T, T scale) { return read(out + row) * scale; });
    }
  }
}

}  // namespace
}  // namespace tapeflow
