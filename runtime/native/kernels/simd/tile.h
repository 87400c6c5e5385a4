// The register tile of a matrix product.
#pragma once

#include "kernels/simd/epilogue.h"

namespace tapeflow {
namespace {

// The accumulators take three quarters of the vector registers.
constexpr int kTileRows = 6, kTileVectors = TAPEFLOW_VECTOR_REGISTERS / 8;
template <class T>
constexpr int kTileColumns = kTileVectors * kLanes<T>;

// Memory that will soon be needed. A tile asks for one address in each round of its loop, so that
// the wait hides behind the arithmetic. The addresses need not be valid.
struct Lookahead {
  static Lookahead even(uintptr_t start, int64_t step, int64_t tile_step, int64_t tiles) {
    return {start, step, tile_step, 2 * tile_step, tiles};
  }

  // Moves on to the next tile, and returns the step for this one: 0 once there is nothing to ask.
  TAPEFLOW_INLINE int64_t advance() {
    if (tiles == 0) return 0;
    --tiles;
    next += tile_step;
    tile_step = two_tile_step - tile_step;
    return step;
  }

  uintptr_t next;
  int64_t step, tile_step, two_tile_step, tiles;
};

// The product of some rows of a and a panel of b, which is at most one tile wide. Tiles take its
// rows from the top, and move the pointers on.
//
// Element (i, j) of a is a[rows[i] + terms[j]]. The tables cost a tile no time, and let the same
// code read plain, transposed and packed matrices, and the patches of an image.
template <class T>
struct Panel {
  const T* a;
  const int64_t *rows, *terms;
  int64_t depth, columns;
  const T* b;  // Whole vectors can be read from each of its rows.
  int64_t b_row_stride;
  T* c;
  int64_t c_row_stride;
  bool accumulates;
  Epilogue epilogue;
  Lookahead ahead;
};

// For a tile that ends inside a vector. Out of line, or every shape of tile would carry a copy.
template <class T>
[[gnu::noinline, gnu::flatten]] void finish_ragged(const Panel<T>& panel, T* sums, int rows) {
  constexpr int W = kTileColumns<T>;
  for (int r = 0; panel.accumulates && r < rows; ++r) {
    for_each_vector<T>(panel.columns, [&](int64_t j, auto read, auto) {
      store(sums + r * W + j, load(sums + r * W + j) + read(panel.c + r * panel.c_row_stride + j));
    });
  }
  finish_rows<T>(panel.epilogue, sums, W, panel.c, panel.c_row_stride, rows, panel.columns);
}

template <class T, int Rows, int Vectors>
struct Tile : Sums<T, Rows, Vectors> {
  using Base = Sums<T, Rows, Vectors>;
  using Base::sums, Base::for_each_sum, Base::for_each_place;
  static constexpr int L = kLanes<T>;

  // An operand as large as the result is seldom in the cache.
  TAPEFLOW_INLINE void ask_for(const EpilogueStep& step, const Epilogue& corner) {
    const T* const operand = static_cast<const T*>(step.operand);
    for_each_place(operand + corner.row * step.row_stride + corner.column, step.row_stride, Rows,
                   [](Vector<T>&, const T* place) { __builtin_prefetch(place); });
  }

  TAPEFLOW_INLINE void multiply(Panel<T>& panel) {
    const T* a[Rows];
    TAPEFLOW_UNROLL
    for (int r = 0; r < Rows; ++r) a[r] = panel.a + panel.rows[r];
    for_each_place(panel.c, panel.c_row_stride, Rows, [](Vector<T>& sum, T* target) {
      sum = Vector<T>{};
      __builtin_prefetch(target + L - 1, 1);
    });
    const T* b = panel.b;
    const int64_t b_row_stride = panel.b_row_stride;
    const auto add_term = [&](int64_t term) {
      Vector<T> b_row[Vectors];
      TAPEFLOW_UNROLL
      for (int v = 0; v < Vectors; ++v) b_row[v] = load(b + v * L);
      TAPEFLOW_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vector<T> factor = splat(a[r][term]);
        TAPEFLOW_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          Vector<T> sum = multiply_add<T>(factor, b_row[v], sums[r][v]);
          pin(sum);  // Or Clang loads every factor first, and runs out of registers.
          sums[r][v] = sum;
        }
      }
      b += b_row_stride;
    };
    const int64_t *term = panel.terms, *const end = term + panel.depth;
    if (panel.depth % 2) add_term(*term++);
    uintptr_t ahead = panel.ahead.next;
    const int64_t step = panel.ahead.advance();
    for (; term != end; term += 2, ahead += step) {
      __builtin_prefetch(reinterpret_cast<void*>(ahead));
      add_term(term[0]);
      add_term(term[1]);
    }
  }

  TAPEFLOW_INLINE void finish(const Panel<T>& panel) {
    if (panel.columns < Vectors * L) {
      alignas(kVectorBytes) T spilled[Rows * kTileColumns<T>];
      for_each_sum(
          [&](Vector<T>& sum, int r, int v) { store(spilled + r * kTileColumns<T> + v * L, sum); });
      return finish_ragged(panel, spilled, Rows);
    }
    const auto add = [](Vector<T>& sum, const T* term) { sum += load(term); };
    if (panel.accumulates) for_each_place(panel.c, panel.c_row_stride, Rows, add);
    this->apply(panel.epilogue, 0, 0, Rows, [](const T* operand) { return load(operand); });
    for_each_place(panel.c, panel.c_row_stride, Rows,
                   [](Vector<T>& sum, T* target) { store(target, sum); });
  }
};

// Runs tiles one below the other, or side by side over a b that is not packed. Out of line, so that
// the loops around it take none of its registers.
template <class T, int Rows, int Vectors>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(Panel<T>& panel, int64_t count,
                                                    bool moves_right) {
  const EpilogueStep* matrix = panel.epilogue.steps;
  while (matrix != panel.epilogue.end && matrix->row_stride == 0) ++matrix;
  for (; count > 0; --count) {
    Tile<T, Rows, Vectors> tile;
    if (matrix != panel.epilogue.end) tile.ask_for(*matrix, panel.epilogue);
    tile.multiply(panel);
    tile.finish(panel);
    if (moves_right) {
      panel.b += kTileColumns<T>;
      panel.c += kTileColumns<T>;
      panel.epilogue.column += kTileColumns<T>;
    } else {
      panel.rows += Rows;
      panel.c += Rows * panel.c_row_stride;
      panel.epilogue.row += Rows;
    }
  }
}

template <class T, int Vectors, int Rows = kTileRows>
TAPEFLOW_INLINE void multiply_tiles_of(int64_t rows, Panel<T>& panel, int64_t count,
                                       bool moves_right) {
  if constexpr (Rows > 1) {
    if (rows < Rows)
      return multiply_tiles_of<T, Vectors, Rows - 1>(rows, panel, count, moves_right);
  }
  multiply_tiles<T, Rows, Vectors>(panel, count, moves_right);
}

template <class T, int Vectors = kTileVectors>
TAPEFLOW_INLINE void multiply_panel(Panel<T>& panel, int64_t rows) {
  if constexpr (Vectors > 1) {
    if (panel.columns <= (Vectors - 1) * kLanes<T>)
      return multiply_panel<T, Vectors - 1>(panel, rows);
  }
  int64_t whole = rows / kTileRows, rest = rows % kTileRows;
  // Two middling tiles beat a full one and a sliver, whose few sums wait on each other.
  if (whole > 0 && rest > 0 && rest < 4) --whole, rest += kTileRows;
  if (whole > 0) multiply_tiles<T, kTileRows, Vectors>(panel, whole, false);
  for (int64_t height; rest > 0; rest -= height) {
    height = rest > kTileRows ? rest / 2 : rest;
    multiply_tiles_of<T, Vectors>(height, panel, 1, false);
  }
}

}  // namespace
}  // namespace tapeflow
