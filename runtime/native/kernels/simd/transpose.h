#pragma once

#include "kernels/simd/vector.h"

namespace tapeflow {
namespace {

// Shuffles within 16 bytes are the quick ones on every CPU. So a wider row is put together from
// 16-byte loads, and several squares are transposed side by side.
constexpr int kSquaresAbreast = kVectorBytes >= 32 ? 2 : 1;
template <class T>
constexpr int kSquareSide = 16 / sizeof(T);

template <class T>
struct Squares {
  static constexpr int S = kSquareSide<T>;
  typedef T Piece __attribute__((vector_size(16)));
  typedef T Row __attribute__((vector_size(16 * kSquaresAbreast)));

  TAPEFLOW_INLINE static Row read(const T* source, int64_t stride) {
    Piece upper, lower;
    __builtin_memcpy(&upper, source, 16);
    if constexpr (kSquaresAbreast == 1) {
      return upper;
    } else {
      __builtin_memcpy(&lower, source + S * stride, 16);
#if defined(__AVX2__)
      return (Row)_mm256_set_m128((__m128)lower, (__m128)upper);
#endif
    }
  }

  // Alternates the elements in one half of each square of a and b.
  template <int Half>
  TAPEFLOW_INLINE static Row interleave(Row a, Row b) {
    constexpr int i = Half * S / 2;
    if constexpr (kSquaresAbreast == 1 && S == 2) return Row{a[i], b[i]};
    if constexpr (kSquaresAbreast == 1 && S == 4) return Row{a[i], b[i], a[i + 1], b[i + 1]};
    if constexpr (kSquaresAbreast == 2 && S == 2) return Row{a[i], b[i], a[i + 2], b[i + 2]};
    if constexpr (kSquaresAbreast == 2 && S == 4)
      return Row{a[i], b[i], a[i + 1], b[i + 1], a[i + 4], b[i + 4], a[i + 5], b[i + 5]};
  }

  // Takes S columns of S * kSquaresAbreast rows.
  TAPEFLOW_INLINE static void transpose(const T* source, int64_t source_stride, T* target,
                                        int64_t target_stride) {
    Row rows[S];
    TAPEFLOW_UNROLL
    for (int i = 0; i < S; ++i) rows[i] = read(source + i * source_stride, source_stride);
    TAPEFLOW_UNROLL
    for (int round = 1; round < S; round *= 2) {
      Row mixed[S];
      TAPEFLOW_UNROLL
      for (int i = 0; i < S / 2; ++i) {
        mixed[2 * i] = interleave<0>(rows[i], rows[i + S / 2]);
        mixed[2 * i + 1] = interleave<1>(rows[i], rows[i + S / 2]);
      }
      TAPEFLOW_UNROLL
      for (int i = 0; i < S; ++i) rows[i] = mixed[i];
    }
    TAPEFLOW_UNROLL
    for (int i = 0; i < S; ++i) {
      const Row row = rows[i];
      __builtin_memcpy(target + i * target_stride, &row, sizeof row);
    }
  }
};

// target[c][r] = source[r][c], for a block that fits the cache.
template <class T>
void transpose_block(const T* source, int64_t source_stride, T* target, int64_t target_stride,
                     int64_t rows, int64_t columns) {
  constexpr int kWidth = kSquareSide<T>, kHeight = kWidth * kSquaresAbreast;
  if (rows < kHeight || columns < kWidth) {
    for (int64_t c = 0; c < columns; ++c) {
      for (int64_t r = 0; r < rows; ++r)
        __builtin_memcpy(target + c * target_stride + r, source + r * source_stride + c, sizeof(T));
    }
    return;
  }
  // The last step along each side moves back to fit, and copies some elements again.
  for (int64_t next_column = 0; next_column < columns; next_column += kWidth) {
    const int64_t c = smaller(next_column, columns - kWidth);
    for (int64_t next_row = 0; next_row < rows; next_row += kHeight) {
      const int64_t r = smaller(next_row, rows - kHeight);
      Squares<T>::transpose(source + r * source_stride + c, source_stride,
                            target + c * target_stride + r, target_stride);
    }
  }
}

template <class T>
void transpose_loop(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns) {
  transpose_block(static_cast<const T*>(source), source_stride, static_cast<T*>(target),
                  target_stride, rows, columns);
}

}  // namespace
}  // namespace tapeflow
