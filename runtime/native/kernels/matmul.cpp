#include "kernels/matmul.h"

#include <bit>
#include <cstring>

#include "core/thread_pool.h"
#include "kernels/arithmetic.h"
#include "kernels/copy.h"
#include "kernels/isa.h"
#include "kernels/packing.h"
#include "kernels/reduce.h"
#include "kernels/walk.h"

namespace tapeflow {
namespace {

// The multiply-adds that are worth a thread.
constexpr int64_t kWorkPerThread = 1 << 17;

double work_of(const Product& p) { return static_cast<double>(p.m) * p.n * p.k; }

// How the terms of each sum are ordered. It is chosen for the whole product, before that is cut up,
// so that results do not depend on the number of threads.
struct Method {
  Method(DType dtype, const Product& p) {
    const bool along_depth = !p.a_rows && p.a.column_stride == 1 && p.b.row_stride == 1;
    uses_dots = along_depth && std::min(p.m, p.n) <= 4 && p.k >= 16;
    // With few rows, reading a large b in order matters more than long runs in registers.
    streams_b = p.m <= kStreamingRows && p.b.column_stride == 1 && p.n >= 256 &&
                p.k * p.n * size_of(dtype) > kBlockBytesOfA;
    const int64_t deepest = streams_b ? kStreamingDepth / (p.m > kStreamingRows / 2 ? 1 : 2)
                                      : kDepthBlock / (dtype == DType::kFloat64 ? 2 : 1);
    depth = p.k <= deepest ? p.k : ceil_div(p.k, ceil_div(p.k, deepest));
  }

  // A small result with long sums is computed in slabs of terms, which are then added pairwise. A
  // power of two of them is shared evenly by the usual numbers of threads.
  int64_t slabs(const Product& p) const {
    const int64_t terms = streams_b ? 256 : 2048, room = streams_b ? 1 << 18 : 1 << 16;
    if (p.k < 2 * terms) return 1;
    return static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::min(p.k / terms, room / (p.m * p.n))));
  }

  bool uses_dots, streams_b;
  int64_t depth;
};

template <class Pointer>
Pointer* moved(Pointer* pointer, int64_t elements, DType dtype) {
  using Byte = std::conditional_t<std::is_const_v<Pointer>, const char, char>;
  return static_cast<Byte*>(pointer) + elements * size_of(dtype);
}

// The product that starts at a row, a term and a column of `p`. The caller sets its sizes.
Product starting_at(DType dtype, Product p, int64_t row, int64_t term, int64_t column) {
  if (p.a_rows) {
    p.a_rows += row;
    p.a_columns += term;
  } else {
    p.a.data = moved(p.a.data, row * p.a.row_stride + term * p.a.column_stride, dtype);
  }
  p.b.data = moved(p.b.data, term * p.b.row_stride + column * p.b.column_stride, dtype);
  p.c = moved(p.c, row * p.c_row_stride + column, dtype);
  p.epilogue.row += row;
  p.epilogue.column += column;
  if (PackedMatrix& b = p.packed_b; b.data) {
    b.data = moved(b.data, column * b.rows, dtype);
    b.first_row += term;
  }
  return p;
}

void multiply_part(DType dtype, const Product& p, const Method& method) {
  const FloatKernels& table = float_kernels(dtype);
  if (method.uses_dots) {
    table.dot_product(p);
    return apply_epilogue(dtype, p.epilogue, p.c, p.c_row_stride, p.m, p.n);
  }
  thread_local const Scratch<char> scratch(kScratchBytesOfA + kScratchBytesOfB);
  table.tiled_product(p, method.depth, scratch.get());
}

void multiply_in_parts(DType dtype, const Product& p, const Method& method, int64_t parts) {
  struct Grid {
    int64_t height, width, across;
    // Each part reads its own share of a and b, which costs about as much as 8 rows or columns.
    int64_t cost() const { return (height + 8) * (width + 8); }
  };
  const int64_t unit = p.packed_b.data ? float_kernels(dtype).panel_width : 16;
  const auto grid_of = [&](int64_t down) {
    return Grid{ceil_div(p.m, down * 2) * 2,
                std::min(p.n, ceil_div(p.n, parts / down * unit) * unit), parts / down};
  };
  // Rows win a near tie, since other kernels are cut that way too and find them in their cache.
  Grid grid = grid_of(parts);
  int64_t cost = grid.cost() - grid.cost() / 32;
  for (int64_t down = parts / 2; down > 0; --down) {
    if (parts % down != 0 || grid_of(down).cost() >= cost) continue;
    grid = grid_of(down);
    cost = grid.cost();
  }
  parallel_for(parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const int64_t row = index / grid.across * grid.height,
                    column = index % grid.across * grid.width;
      // A lone last row goes with those before it, as a product of one row has an order of its own.
      if ((row > 0 && row + 1 >= p.m) || column >= p.n) continue;
      Product part = starting_at(dtype, p, row, 0, column);
      part.m = p.m - row <= grid.height + 1 ? p.m - row : grid.height;
      part.n = std::min(grid.width, p.n - column);
      multiply_part(dtype, part, method);
    }
  });
}

void multiply_whole(DType dtype, const Product& p, const Method& method, int threads) {
  const auto parts = static_cast<int64_t>(std::min<double>(threads, work_of(p) / kWorkPerThread));
  if (parts < 2) return multiply_part(dtype, p, method);
  // A tall product loses nothing by more parts, and then a slow thread delays nobody.
  multiply_in_parts(dtype, p, method, parts * std::clamp<int64_t>(p.m / (parts * 1024), 1, 4));
}

void multiply_in_slabs(DType dtype, const Product& p, const Method& method, int threads) {
  const int64_t terms = ceil_div(p.k, method.slabs(p)), slabs = ceil_div(p.k, terms),
                size = p.m * p.n;
  const Array sums = Array::uninitialized(dtype, {slabs, size});
  const bool splits_slabs = threads > 1 && (slabs % threads == 0 || slabs >= 4 * threads);
  parallel_for(slabs, splits_slabs ? 1 : slabs, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      Product slab = starting_at(dtype, p, 0, index * terms, 0);
      slab.k = std::min(terms, p.k - index * terms);
      slab.c = sums.at(index * size);
      slab.c_row_stride = p.n;
      slab.epilogue = {};
      multiply_whole(dtype, slab, method, splits_slabs ? 1 : threads);
    }
  });
  const Array total = Array::uninitialized(dtype, {size});
  reduce(Reducer::kSum, sums, 1, total);
  copy_strided(dtype, {p.m, p.n}, total.at(0), {p.n, 1}, p.c, {p.c_row_stride, 1});
  apply_epilogue(dtype, p.epilogue, p.c, p.c_row_stride, p.m, p.n);
}

template <class T>
void multiply_integers(const Product& p) {
  const T *a = static_cast<const T*>(p.a.data), *b = static_cast<const T*>(p.b.data);
  for (int64_t i = 0; i < p.m; ++i) {
    T* row = static_cast<T*>(p.c) + i * p.c_row_stride;
    std::fill_n(row, p.n, 0);
    for (int64_t k = 0; k < p.k; ++k) {
      const T factor = a[i * p.a.row_stride + k * p.a.column_stride];
      for (int64_t j = 0; j < p.n; ++j) {
        const T term =
            scalar::Multiply::apply(factor, b[k * p.b.row_stride + j * p.b.column_stride]);
        row[j] = scalar::Add::apply(row[j], term);
      }
    }
  }
}

MatrixView view_of(const Array& x, bool transposed) {
  return transposed ? MatrixView{x.at(0), 1, x.dim(-1)} : MatrixView{x.at(0), x.dim(-1), 1};
}

void multiply_any(DType dtype, const Product& p, int threads, const Array* weights = nullptr) {
  if (is_floating(dtype)) return multiply(dtype, p, threads, weights);
  visit<kIntegers>(dtype, [&]<class T>(T) { multiply_integers<T>(p); });
}

}  // namespace

void apply_epilogue(DType dtype, const Epilogue& epilogue, void* c, int64_t row_stride,
                    int64_t rows, int64_t columns) {
  if (epilogue.steps == epilogue.end) return;
  float_kernels(dtype).finish_rows(epilogue, c, row_stride, c, row_stride, rows, columns);
}

void multiply(DType dtype, Product p, int threads, const Array* weights) {
  const Method method(dtype, p);
  if (weights && !method.uses_dots && !method.streams_b)
    p.packed_b = packed_copy(*weights, p.b, p.k, p.n);
  method.slabs(p) > 1 ? multiply_in_slabs(dtype, p, method, threads)
                      : multiply_whole(dtype, p, method, threads);
}

void matmul(const Array& a, bool transpose_a, const Array& b, bool transpose_b, const Array& out,
            const Epilogue& epilogue) {
  Product whole = {out.dim(-2),
                   a.dim(transpose_a ? -2 : -1),
                   out.dim(-1),
                   view_of(a, transpose_a),
                   view_of(b, transpose_b),
                   out.at(0),
                   out.dim(-1),
                   epilogue};
  if (whole.k == 0) {
    std::memset(out.at(0), 0, out.bytes());
    return apply_epilogue(out.dtype, epilogue, whole.c, whole.n, out.size / whole.n, whole.n);
  }
  const int64_t batch = product(out.shape, 0, out.rank() - 2);
  const int threads = thread_count();
  // A stack of matrices times a single one is one tall product.
  if (batch == 1 || (b.size == whole.k * whole.n && !transpose_a)) {
    whole.m *= batch;
    // With a transposed, it is mostly the gradient of weights, and b is used just once.
    return multiply_any(out.dtype, whole, threads, transpose_a ? nullptr : &b);
  }
  const int rank = out.rank() - 2;
  const Walk<2> walk(out.shape.slice(0, rank),
                     {broadcast_strides(a.shape, rank + 2), broadcast_strides(b.shape, rank + 2)});
  const bool splits_batch = batch >= threads;
  const int64_t grain =
      splits_batch ? 1 + static_cast<int64_t>(kWorkPerThread / work_of(whole)) : batch;
  parallel_for(batch, grain, [&](int64_t first, int64_t last) {
    walk.visit(first, last, [&](int64_t position, const auto& offsets, int64_t count) {
      Product one = whole;
      for (int64_t i = 0; i < count; ++i) {
        one.a.data = a.at(offsets[0] + i * walk.step(0));
        one.b.data = b.at(offsets[1] + i * walk.step(1));
        one.c = out.at((position + i) * whole.m * whole.n);
        one.epilogue.row = (position + i) * whole.m;
        multiply_any(out.dtype, one, splits_batch ? 1 : threads);
      }
    });
  });
}

}  // namespace tapeflow
