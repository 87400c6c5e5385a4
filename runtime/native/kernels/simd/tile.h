// The register tile of a matrix product.
#pragma once

#include "kernels/simd/math.h"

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
  bool accumulates, rectifies;
  const T* addend;
  int64_t addend_row_stride;
  Lookahead ahead;
};

// For a tile that ends inside a vector. Out of line, or every shape of tile would carry a copy.
template <class T>
[[gnu::noinline, gnu::flatten]] void finish_ragged(const Panel<T>& panel, const Vector<T>* sums,
                                                   int rows) {
  const Panel<T> p = panel;
  for (int r = 0; r < rows; ++r) {
    for_each_vector<T>(p.columns, [&](int64_t j, auto read, auto write) {
      T* target = p.c + r * p.c_row_stride + j;
      Vector<T> sum = sums[r * kTileVectors + j / kLanes<T>];
      if (p.accumulates) sum += read(target);
      if (p.addend) sum += read(p.addend + r * p.addend_row_stride + j);
      write(target, p.rectifies ? relu<T>(sum) : sum);
    });
  }
}

template <class T, int Rows, int Vectors>
struct Tile {
  static constexpr int L = kLanes<T>;

  template <class Visit>
  TAPEFLOW_INLINE void for_each_sum(Visit visit) {
    TAPEFLOW_UNROLL
    for (int r = 0; r < Rows; ++r) {
      TAPEFLOW_UNROLL
      for (int v = 0; v < Vectors; ++v) visit(sums[r][v], r, v);
    }
  }

  // Calls `visit(sum, address)` with the place of each sum in a matrix.
  template <class Element, class Visit>
  TAPEFLOW_INLINE void for_each_place(Element* row, int64_t stride, Visit visit) {
    for_each_sum([&](Vector<T>& sum, int, int v) {
      visit(sum, row + v * L);
      if (v + 1 < Vectors) return;
      row += stride;
      asm("" : "+r"(row));  // Or the compiler keeps every address on the stack.
    });
  }

  TAPEFLOW_INLINE void multiply(Panel<T>& panel) {
    const T* a[Rows];
    TAPEFLOW_UNROLL
    for (int r = 0; r < Rows; ++r) a[r] = panel.a + panel.rows[r];
    for_each_place(panel.c, panel.c_row_stride, [](Vector<T>& sum, T* target) {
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
      Vector<T> spilled[Rows][kTileVectors];
      for_each_sum([&](Vector<T>& sum, int r, int v) { spilled[r][v] = sum; });
      return finish_ragged(panel, spilled[0], Rows);
    }
    const auto add = [](Vector<T>& sum, const T* term) { sum += load(term); };
    if (panel.accumulates) for_each_place(panel.c, panel.c_row_stride, add);
    if (panel.addend) for_each_place(panel.addend, panel.addend_row_stride, add);
    if (panel.rectifies) for_each_sum([](Vector<T>& sum, int, int) { sum = relu<T>(sum); });
    for_each_place(panel.c, panel.c_row_stride,
                   [](Vector<T>& sum, T* target) { store(target, sum); });
  }

  Vector<T> sums[Rows][Vectors];
};

// Runs tiles one below the other, or side by side over a b that is not packed. Out of line, so that
// the loops around it take none of its registers.
template <class T, int Rows, int Vectors>
[[gnu::noinline, gnu::flatten]] void multiply_tiles(Panel<T>& panel, int64_t count,
                                                    bool moves_right) {
  for (; count > 0; --count) {
    Tile<T, Rows, Vectors> tile;
    tile.multiply(panel);
    tile.finish(panel);
    if (moves_right) {
      panel.b += kTileColumns<T>;
      panel.c += kTileColumns<T>;
      if (panel.addend) panel.addend += kTileColumns<T>;
    } else {
      panel.rows += Rows;
      panel.c += Rows * panel.c_row_stride;
      if (panel.addend) panel.addend += Rows * panel.addend_row_stride;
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
