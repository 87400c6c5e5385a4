// Matrix products on one thread: a register tile, and the packing that keeps it fed.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/math.h"
#include "kernels/simd/transpose.h"

namespace tapeflow {
namespace {

// The accumulators take three quarters of the vector registers.
constexpr int kTileRows = 6, kTileVectors = TAPEFLOW_VECTOR_REGISTERS / 8;
template <class T>
constexpr int kTileColumns = kTileVectors * kLanes<T>;

template <class T>
struct Tile {
  int64_t depth;
  const T* a;
  int64_t a_row_stride, a_depth_stride;
  const T* b;  // Whole vectors can be read from each of its rows.
  int64_t b_row_stride;
  T* c;
  int64_t c_row_stride;
  int64_t columns;
  bool accumulate;
};

// Out of line, or every shape of tile would carry a copy for each of its rows.
template <class T>
[[gnu::noinline]] void finish_part(T* target, Vector<T> sums, int64_t lanes, bool accumulate) {
  store_part(target, accumulate ? load_part(target, lanes) + sums : sums, lanes);
}

// Out of line, so that the loops around it take none of its registers.
template <class T, int Rows, int Vectors>
[[gnu::noinline]] void multiply_tile(const Tile<T>& tile) {
  constexpr int L = kLanes<T>;
  const int64_t a_row_stride = tile.a_row_stride, a_depth_stride = tile.a_depth_stride;
  const int64_t b_row_stride = tile.b_row_stride, c_row_stride = tile.c_row_stride;
  T* const c = tile.c;
  Vector<T> sums[Rows][Vectors];
  TAPEFLOW_UNROLL
  for (int r = 0; r < Rows; ++r) {
    __builtin_prefetch(c + r * c_row_stride, 1);
    TAPEFLOW_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = Vector<T>{};
  }
  const T *a = tile.a, *b = tile.b;
  _Pragma("GCC unroll 2") for (int64_t left = tile.depth; left > 0;
                               --left, a += a_depth_stride, b += b_row_stride) {
    Vector<T> b_row[Vectors];
    TAPEFLOW_UNROLL
    for (int v = 0; v < Vectors; ++v) b_row[v] = load(b + v * L);
    TAPEFLOW_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vector<T> factor = splat(a[r * a_row_stride]);
      TAPEFLOW_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add<T>(factor, b_row[v], sums[r][v]);
    }
  }
  const bool accumulate = tile.accumulate;
  const int64_t last_lanes = tile.columns - (Vectors - 1) * L;
  TAPEFLOW_UNROLL
  for (int r = 0; r < Rows; ++r) {
    TAPEFLOW_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      T* target = c + r * c_row_stride + v * L;
      if (v + 1 < Vectors || last_lanes == L) {
        store(target, accumulate ? load(target) + sums[r][v] : sums[r][v]);
      } else {
        finish_part(target, sums[r][v], last_lanes, accumulate);
      }
    }
  }
}

template <class T, int Rows = kTileRows, int Vectors = kTileVectors>
TAPEFLOW_INLINE void multiply_tile_of(int64_t rows, const Tile<T>& tile) {
  if constexpr (Vectors > 1 && Rows == kTileRows) {
    if (tile.columns <= (Vectors - 1) * kLanes<T>)
      return multiply_tile_of<T, Rows, Vectors - 1>(rows, tile);
  }
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_tile_of<T, Rows - 1, Vectors>(rows, tile);
  }
  multiply_tile<T, Rows, Vectors>(tile);
}

template <class T>
TAPEFLOW_INLINE const T* element(const MatrixView& matrix, int64_t row, int64_t column) {
  return static_cast<const T*>(matrix.data) + row * matrix.row_stride +
         column * matrix.column_stride;
}

// Copies depth x columns of b into panels of a tile's width. The last is filled up with zeros.
template <class T>
void pack_b(const MatrixView& b, const T* corner, int64_t depth, int64_t columns, T* packed) {
  constexpr int L = kLanes<T>, W = kTileColumns<T>;
  const int64_t whole = columns - columns % W;
  if (whole < columns) __builtin_memset(packed + whole * depth, 0, depth * W * sizeof(T));
  if (b.column_stride != 1) {
    for (int64_t j = 0; j < columns; j += W) {
      transpose_block(corner + j * b.column_stride, b.column_stride, packed + j * depth, W,
                      smaller(W, columns - j), depth);
    }
    return;
  }
  // Eight rows at a time: each is read in order, and each panel gets whole cache lines.
  for (int64_t first = 0; first < depth; first += 8) {
    const int64_t last = smaller(depth, first + 8);
    for (int64_t j = 0; j < columns; j += W) {
      for (int64_t p = first; p < last; ++p) {
        const T* source = corner + p * b.row_stride + j;
        T* target = packed + j * depth + p * W;
        if (j < whole) {
          TAPEFLOW_UNROLL
          for (int v = 0; v < W; v += L) store(target + v, load(source + v));
        } else {
          for (int64_t v = 0; j + v < columns; v += L)
            store(target + v, load_part(source + v, smaller(L, columns - j - v)));
        }
      }
    }
  }
}

// Copies rows x depth of a so that it is contiguous along the depth, with a stride that does not
// map its rows to the same cache sets.
template <class T>
MatrixView pack_a(const MatrixView& a, const T* corner, int64_t rows, int64_t depth, T* packed) {
  const int64_t stride = depth + 64 / sizeof(T);
  if (a.column_stride == 1) {
    for (int64_t r = 0; r < rows; ++r)
      __builtin_memcpy(packed + r * stride, corner + r * a.row_stride, depth * sizeof(T));
  } else {
    for (int64_t p = 0; p < depth; p += 16) {
      transpose_block(corner + p * a.column_stride, a.column_stride, packed + p, stride,
                      smaller(16, depth - p), rows);
    }
  }
  return {packed, stride, 1};
}

template <class T>
void tiled_product(const Product& p, int64_t depth_block, void* scratch) {
  constexpr int64_t W = kTileColumns<T>, kColumnBlock = kColumnBlockBytes / sizeof(T),
                    kL1Elements = 24 * 1024 / sizeof(T);
  T* const packed_b = static_cast<T*>(scratch);
  T* const packed_a = packed_b + kDepthBlock * kColumnBlock;
  // Packing pays when the copy is used often and the original would not stay in the first cache.
  const int64_t most_depth = smaller(p.k, depth_block);
  const bool packs_b =
      p.b.column_stride != 1 || (p.m > 2 * kTileRows && most_depth * p.b.row_stride > kL1Elements);
  const bool packs_a = p.a.column_stride == 1
                           ? p.n >= 512 && p.m > 2 * kTileRows && p.k > kDepthBlock
                           : p.n > 4 * W && most_depth * p.a.column_stride > kL1Elements;

  for (int64_t j0 = 0; j0 < p.n; j0 += kColumnBlock) {
    const int64_t columns = smaller(kColumnBlock, p.n - j0);
    // A last panel that ends inside a vector is always packed, or the tile would read past b.
    const int64_t unpacked = packs_b ? 0 : columns % kLanes<T> ? columns - columns % W : columns;
    for (int64_t k0 = 0; k0 < p.k; k0 += depth_block) {
      const int64_t depth = smaller(depth_block, p.k - k0);
      if (unpacked < columns)
        pack_b(p.b, element<T>(p.b, k0, j0 + unpacked), depth, columns - unpacked, packed_b);
      for (int64_t i0 = 0; i0 < p.m; i0 += kRowBlock) {
        const int64_t rows = smaller(kRowBlock, p.m - i0);
        const T* corner = element<T>(p.a, i0, k0);
        const MatrixView a = packs_a ? pack_a(p.a, corner, rows, depth, packed_a)
                                     : MatrixView{corner, p.a.row_stride, p.a.column_stride};
        Tile<T> tile = {depth,          nullptr, a.row_stride, a.column_stride, nullptr, 0, nullptr,
                        p.c_row_stride, 0,       k0 > 0};
        for (int64_t j = 0; j < columns; j += W) {
          tile.b = j < unpacked ? element<T>(p.b, k0, j0 + j) : packed_b + (j - unpacked) * depth;
          tile.b_row_stride = j < unpacked ? p.b.row_stride : W;
          tile.columns = smaller(W, columns - j);
          for (int64_t i = 0, height; i < rows; i += height) {
            // Two middling tiles beat a full one and a sliver, whose few sums wait on each other.
            height =
                rows - i > kTileRows && rows - i < kTileRows + 4 ? 4 : smaller(kTileRows, rows - i);
            tile.a = element<T>(a, i, 0);
            tile.c = static_cast<T*>(p.c) + (i0 + i) * p.c_row_stride + j0 + j;
            multiply_tile_of(height, tile);
          }
        }
      }
    }
  }
}

// The dot products of `Count` vectors, `stride` apart, with one other.
template <class T, int Count>
void dots(const T* many, int64_t stride, const T* one, int64_t length, T* out, int64_t out_stride) {
  constexpr int L = kLanes<T>;
  Vector<T> totals[Count] = {};
  for (int64_t i = 0; i < length;) {
    Vector<T> sums[Count] = {};
    const int64_t run_end = smaller(length, i + kDepthBlock * L);
    for (; i + L <= run_end; i += L) {
      const Vector<T> factor = load(one + i);
      TAPEFLOW_UNROLL
      for (int r = 0; r < Count; ++r)
        sums[r] = multiply_add<T>(load(many + r * stride + i), factor, sums[r]);
    }
    if (const int64_t rest = run_end - i) {
      const Vector<T> factor = load_part(one + i, rest);
      TAPEFLOW_UNROLL
      for (int r = 0; r < Count; ++r)
        sums[r] = multiply_add<T>(load_part(many + r * stride + i, rest), factor, sums[r]);
      i = run_end;
    }
    TAPEFLOW_UNROLL
    for (int r = 0; r < Count; ++r) totals[r] += sums[r];
  }
  TAPEFLOW_UNROLL
  for (int r = 0; r < Count; ++r) out[r * out_stride] = fold_lanes<T, add<T>>(totals[r]);
}

template <class T>
void dot_product(const Product& p) {
  struct Side {
    const T* data;
    int64_t count, stride, out_stride;
  };
  const Side a = {static_cast<const T*>(p.a.data), p.m, p.a.row_stride, p.c_row_stride};
  const Side b = {static_cast<const T*>(p.b.data), p.n, p.b.column_stride, 1};
  const Side &many = p.m > p.n ? a : b, &few = p.m > p.n ? b : a;
  constexpr int kGroup = 8;
  for (int64_t i = 0, group; i < many.count; i += group) {
    group = many.count - i >= kGroup ? kGroup : 1;
    for (int64_t j = 0; j < few.count; ++j) {
      T* out = static_cast<T*>(p.c) + i * many.out_stride + j * few.out_stride;
      (group == 1 ? dots<T, 1> : dots<T, kGroup>)(many.data + i * many.stride, many.stride,
                                                  few.data + j * few.stride, p.k, out,
                                                  many.out_stride);
    }
  }
}

}  // namespace
}  // namespace tapeflow
