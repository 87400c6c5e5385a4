// Matrix products on one thread: the blocking and packing that keep the register tile fed.
//
// A block of a stays in the second cache while it meets all of b, one panel at a time. The panel is
// packed straight into the first cache, from lines that the tiles of the one before have asked for.
// Weights that stay as they are come packed already.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/tile.h"
#include "kernels/simd/transpose.h"

namespace tapeflow {
namespace {

template <class T>
TAPEFLOW_INLINE const T* element(const MatrixView& matrix, int64_t row, int64_t column) {
  return static_cast<const T*>(matrix.data) + row * matrix.row_stride +
         column * matrix.column_stride;
}

TAPEFLOW_INLINE void fill_multiples(int64_t* table, int64_t count, int64_t step) {
  for (int64_t i = 0, multiple = 0; i < count; ++i, multiple += step) table[i] = multiple;
}

// Each row of the copy is filled up with zeros to a whole vector.
template <class T>
TAPEFLOW_INLINE void copy_rows(const T* source, int64_t source_stride, T* target,
                               int64_t target_stride, int64_t rows, int64_t columns) {
  constexpr int L = kLanes<T>;
  for (; rows > 0; --rows, source += source_stride, target += target_stride) {
    int64_t j = 0;
    for (; j + L <= columns; j += L) store(target + j, load(source + j));
    if (j < columns) store(target + j, load_part(source + j, columns - j));
  }
}

template <class T>
TAPEFLOW_INLINE int64_t packed_row_length(int64_t columns) {
  return (columns + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
}

template <class T>
[[gnu::noinline]] void pack_panel(const MatrixView& b, int64_t rows, int64_t columns, void* panel) {
  constexpr int64_t W = kTileColumns<T>;
  const T* const corner = static_cast<const T*>(b.data);
  T* const packed = static_cast<T*>(panel);
  const int64_t length = packed_row_length<T>(columns);
  if (b.column_stride != 1) {
    if (length != columns) __builtin_memset(packed, 0, rows * length * sizeof(T));
    transpose_block(corner, b.column_stride, packed, length, columns, rows);
  } else if (columns == W) {
    copy_rows(corner, b.row_stride, packed, W, rows, W);  // The constant unrolls the copy.
  } else {
    copy_rows(corner, b.row_stride, packed, length, rows, columns);
  }
}

// The size of the fewest equal pieces of `total` that are at most `limit`. Unless one piece will
// do, it is a multiple of `unit`.
TAPEFLOW_INLINE int64_t even_piece(int64_t total, int64_t limit, int64_t unit) {
  if (total <= limit) return total;
  const int64_t units = (total + unit - 1) / unit, most = limit / unit;
  const int64_t pieces = (units + most - 1) / most;
  return (units + pieces - 1) / pieces * unit;
}

struct Span {
  int64_t first, count;
};

template <class T>
class TiledProduct {
 public:
  TiledProduct(const Product& product, void* scratch)
      : p_(product),
        packed_a_(static_cast<T*>(scratch)),
        packed_b_(packed_a_ + kScratchBytesOfA / kBytes) {}

  void run(int64_t depth) {
    const bool is_small = p_.m <= kRowBlock && p_.m * depth * kBytes <= kBlockBytesOfA;
    const int64_t height =
        is_small ? p_.m
                 : even_piece(p_.m, smaller(kRowBlock, kBlockBytesOfA / kBytes / depth), kTileRows);
    const int64_t width =
        is_small ? p_.n : even_piece(p_.n, kScratchBytesOfB / kBytes / depth / W * W, W);
    keeps_panels_ = !is_small;
    for (int64_t column = 0; column < p_.n; column += width) {
      for (int64_t term = 0; term < p_.k; term += depth) {
        for (int64_t row = 0; row < p_.m; row += height) {
          multiply_block({row, smaller(height, p_.m - row)}, {term, smaller(depth, p_.k - term)},
                         {column, smaller(width, p_.n - column)});
        }
      }
    }
  }

 private:
  static constexpr int64_t W = kTileColumns<T>, kBytes = sizeof(T), kLine = 64 / kBytes;
  static constexpr int64_t kFirstCacheElements = 24 * 1024 / kBytes;

  void multiply_block(Span rows, Span terms, Span columns) {
    const int64_t end_term = terms.first + terms.count, end_column = columns.first + columns.count;
    const int64_t* const row_table = place_a(rows, terms, columns.count);
    const bool is_last_term = end_term == p_.k;
    panel_.depth = terms.count;
    panel_.c_row_stride = p_.c_row_stride;
    panel_.accumulates = terms.first > 0;
    panel_.epilogue.steps = is_last_term ? p_.epilogue.steps : p_.epilogue.end;
    panel_.epilogue.end = p_.epilogue.end;
    int64_t column = columns.first;
    if (p_.m <= kStreamingRows && terms.count <= kStreamingDepth && p_.b.column_stride == 1 &&
        columns.count >= 4 * W)
      column += stream_b(row_table, terms);
    for (; column < end_column; column += W) {
      aim_at(row_table, rows.first, column);
      panel_.columns = smaller(W, end_column - column);
      T* const packed = packed_b_ + (keeps_panels_ ? (column - columns.first) * terms.count : 0);
      const bool is_last_panel = column + W >= end_column;
      const int64_t next_term = !is_last_panel ? terms.first : is_last_term ? 0 : end_term;
      const int64_t next_column = is_last_panel ? columns.first : column + W;
      if (p_.packed_b.data) {
        const bool has_more_rows = rows.first + rows.count < p_.m;
        reuse_panel(kept_panel(terms.first, column),
                    kept_panel(has_more_rows ? terms.first : next_term, next_column));
      } else if (rows.first > 0) {
        reuse_panel(packed, packed + terms.count * W);
      } else {
        place_panel(element<T>(p_.b, terms.first, column), packed);
        look_ahead(element<T>(p_.b, next_term, next_column));
      }
      multiply_panel(panel_, rows.count);
    }
  }

  void aim_at(const int64_t* row_table, int64_t row, int64_t column) {
    panel_.rows = row_table;
    panel_.c = static_cast<T*>(p_.c) + row * p_.c_row_stride + column;
    panel_.epilogue.row = p_.epilogue.row + row;
    panel_.epilogue.column = p_.epilogue.column + column;
  }

  const T* kept_panel(int64_t term, int64_t column) const {
    const PackedMatrix& b = p_.packed_b;
    return static_cast<const T*>(b.data) + column * b.rows +
           (b.first_row + term) * packed_row_length<T>(smaller(W, p_.n - column));
  }

  // With few rows, the time goes into reading b, and that is quickest along its rows. Returns how
  // many columns are done.
  int64_t stream_b(const int64_t* row_table, Span terms) {
    const int64_t tiles = p_.n / W, height = p_.m > kTileRows ? (p_.m + 1) / 2 : p_.m;
    panel_.columns = W;
    panel_.b_row_stride = p_.b.row_stride;
    for (int64_t row = 0; row < p_.m; row += height) {
      aim_at(row_table + row, row, 0);
      panel_.b = element<T>(p_.b, terms.first, 0);
      const int64_t rounds = terms.count / 2, next_term = terms.count + (row ? rounds : 0);
      const auto next =
          reinterpret_cast<uintptr_t>(panel_.b) + next_term * p_.b.row_stride * kBytes;
      // Each strip asks for its half of the next rows, in the order of memory if they are whole.
      const int64_t step = W * kBytes * (height == p_.m ? 2 : 1);
      panel_.ahead = p_.n == p_.b.row_stride
                         ? Lookahead::even(next, step, rounds * step, tiles)
                         : Lookahead::even(next, p_.b.row_stride * kBytes, W * kBytes, tiles);
      multiply_tiles_of<T, kTileVectors>(smaller(height, p_.m - row), panel_, tiles, true);
    }
    return tiles * W;
  }

  // Returns the table of rows.
  const int64_t* place_a(Span rows, Span terms, int64_t columns) {
    if (p_.a_rows) {
      panel_.a = static_cast<const T*>(p_.a.data);
      panel_.terms = p_.a_columns + terms.first;
      return p_.a_rows + rows.first;
    }
    const T* const corner = element<T>(p_.a, rows.first, terms.first);
    MatrixView a = {corner, p_.a.row_stride, p_.a.column_stride};
    // An odd number of cache lines, so that the rows fall in different sets.
    const MatrixView packed = {packed_a_, ((terms.count / kLine + 1) | 1) * kLine, 1};
    // Packing pays when the copy is used often, and the original is scattered.
    if (a.column_stride == 1 && columns >= 32 * W && p_.m > 2 * kTileRows &&
        a.row_stride > terms.count) {
      copy_rows(corner, a.row_stride, packed_a_, packed.row_stride, rows.count, terms.count);
      a = packed;
    } else if (a.column_stride != 1 && columns > 2 * W &&
               terms.count * a.column_stride > kFirstCacheElements) {
      for (int64_t i = 0; i < terms.count; i += kLine) {
        transpose_block(corner + i * a.column_stride, a.column_stride, packed_a_ + i,
                        packed.row_stride, smaller(kLine, terms.count - i), rows.count);
      }
      a = packed;
    }
    fill_multiples(rows_, rows.count, a.row_stride);
    fill_multiples(terms_, terms.count, a.column_stride);
    panel_.a = static_cast<const T*>(a.data);
    panel_.terms = terms_;
    return rows_;
  }

  void place_panel(const T* corner, T* packed) {
    const int64_t depth = panel_.depth, columns = panel_.columns, stride = p_.b.row_stride;
    // A tile would read past the end of b.
    const bool is_ragged = columns % kLanes<T> != 0;
    const bool is_scattered =
        p_.m > 2 * kTileRows && stride > W && depth * stride > kFirstCacheElements;
    if (p_.b.column_stride == 1 && !keeps_panels_ && !is_ragged && !is_scattered) {
      panel_.b = corner;
      panel_.b_row_stride = stride;
    } else {
      pack_panel<T>({corner, stride, p_.b.column_stride}, depth, columns, packed);
      panel_.b = packed;
      panel_.b_row_stride = packed_row_length<T>(columns);
    }
  }

  void reuse_panel(const T* packed, const T* next) {
    constexpr int64_t kTiles = 8, kStep = 2 * W * kBytes / kTiles;
    panel_.b = packed;
    panel_.b_row_stride = packed_row_length<T>(panel_.columns);
    panel_.ahead =
        Lookahead::even(reinterpret_cast<uintptr_t>(next), kStep, panel_.depth / 2 * kStep, kTiles);
  }

  // A tile makes one request for every two terms.
  void look_ahead(const T* next_corner) {
    const auto start = reinterpret_cast<uintptr_t>(next_corner);
    if (p_.b.column_stride != 1) {
      panel_.ahead = Lookahead::even(start, 2 * kBytes, p_.b.column_stride * kBytes, W);
    } else {
      const int64_t step = p_.b.row_stride * kBytes;
      // Two tiles take the upper and the lower half of each column of lines.
      constexpr int64_t kLines = (W + kLine - 1) / kLine;
      panel_.ahead = {start + 63, step, panel_.depth / 2 * step, 64, 2 * kLines};
    }
  }

  const Product& p_;
  T *const packed_a_, *const packed_b_;
  bool keeps_panels_;  // For the blocks of rows after the first.
  Panel<T> panel_;
  int64_t rows_[kRowBlock], terms_[kDepthBlock];
};

// One row of a times `Vectors` vectors of b's columns. A tile's few sums would wait on each other,
// so the even and the odd terms are added apart.
template <class T, int Vectors, class Read, class Write>
TAPEFLOW_INLINE void multiply_row(const Product& p, const T* b, int64_t stride, int64_t column,
                                  Read read, Write write) {
  const T* a = static_cast<const T*>(p.a.data);
  Sums<T, 1, Vectors> even = {}, odd = {};
  const auto add_term = [&](Sums<T, 1, Vectors>& part, int64_t term) {
    const Vector<T> factor = splat(a[term]);
    part.for_each_sum([&](Vector<T>& sum, int, int v) {
      sum = multiply_add<T>(factor, read(b + term * stride + v * kLanes<T>), sum);
    });
  };
  for (int64_t term = 1; term < p.k; term += 2) add_term(even, term - 1), add_term(odd, term);
  if (p.k % 2) add_term(even, p.k - 1);
  even.for_each_sum([&](Vector<T>& sum, int, int v) { sum += odd.sums[0][v]; });
  even.apply(p.epilogue, 0, column, 1, read);
  even.for_each_place(static_cast<T*>(p.c) + column, 0, 1,
                      [&](Vector<T>& sum, T* target) { write(target, sum); });
}

template <class T>
[[gnu::noinline, gnu::flatten]] void row_product(const Product& p) {
  constexpr int64_t W = kTileColumns<T>;
  const PackedMatrix& packed = p.packed_b;
  for (int64_t column = 0; column < p.n; column += W) {
    const int64_t columns = smaller(W, p.n - column);
    const int64_t stride = packed.data ? packed_row_length<T>(columns) : p.b.row_stride;
    const T* const b = packed.data ? static_cast<const T*>(packed.data) + column * packed.rows +
                                         packed.first_row * stride
                                   : element<T>(p.b, 0, column);
    if (columns == W) {
      multiply_row<T, kTileVectors>(
          p, b, stride, column, [](const T* x) { return load(x); },
          [](T* x, Vector<T> v) { store(x, v); });
    } else {
      for_each_vector<T>(columns, [&](int64_t j, auto read, auto write) {
        multiply_row<T, 1>(p, b + j, stride, column + j, read, write);
      });
    }
  }
}

template <class T>
void tiled_product(const Product& product, int64_t depth, void* scratch) {
  const bool is_plain =
      !product.a_rows && product.a.column_stride == 1 && product.b.column_stride == 1;
  if (product.m == 1 && product.k <= depth && is_plain) return row_product<T>(product);
  TiledProduct<T>(product, scratch).run(depth);
}

}  // namespace
}  // namespace tapeflow
