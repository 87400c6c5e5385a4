#pragma once

#include <stdint.h>

namespace tapeflow {
namespace {

// Transposes one square of 16-byte rows in registers.
template <class T>
[[gnu::always_inline]] inline void transpose_square(const T* source, int64_t source_stride,
                                                    T* target, int64_t target_stride) {
  typedef T Row __attribute__((vector_size(16)));
  constexpr int kSide = 16 / sizeof(T);
  Row in[kSide], out[kSide];
#pragma GCC unroll 4
  for (int i = 0; i < kSide; ++i) __builtin_memcpy(&in[i], source + i * source_stride, 16);
  if constexpr (kSide == 2) {
    out[0] = Row{in[0][0], in[1][0]};
    out[1] = Row{in[0][1], in[1][1]};
  } else {
    const auto low = [](Row a, Row b) { return Row{a[0], b[0], a[1], b[1]}; };
    const auto high = [](Row a, Row b) { return Row{a[2], b[2], a[3], b[3]}; };
    const Row even_low = low(in[0], in[2]), odd_low = low(in[1], in[3]);
    const Row even_high = high(in[0], in[2]), odd_high = high(in[1], in[3]);
    out[0] = low(even_low, odd_low);
    out[1] = high(even_low, odd_low);
    out[2] = low(even_high, odd_high);
    out[3] = high(even_high, odd_high);
  }
#pragma GCC unroll 4
  for (int i = 0; i < kSide; ++i) __builtin_memcpy(target + i * target_stride, &out[i], 16);
}

// target[c][r] = source[r][c], for a block that fits the cache.
template <class T>
void transpose_block(const T* source, int64_t source_stride, T* target, int64_t target_stride,
                     int64_t rows, int64_t columns) {
  int64_t whole_rows = 0, whole_columns = 0;
  if constexpr (sizeof(T) >= 4) {
    constexpr int kSide = 16 / sizeof(T);
    whole_rows = rows - rows % kSide;
    whole_columns = columns - columns % kSide;
    for (int64_t c = 0; c < whole_columns; c += kSide) {
      for (int64_t r = 0; r < whole_rows; r += kSide) {
        transpose_square(source + r * source_stride + c, source_stride,
                         target + c * target_stride + r, target_stride);
      }
    }
  }
  for (int64_t c = 0; c < columns; ++c) {
    for (int64_t r = c < whole_columns ? whole_rows : 0; r < rows; ++r) {
      target[c * target_stride + r] = source[r * source_stride + c];
    }
  }
}

}  // namespace
}  // namespace tapeflow
