#include "kernels/matmul.h"

#include <cstring>

#include "core/thread_pool.h"
#include "kernels/arithmetic.h"
#include "kernels/isa.h"
#include "kernels/walk.h"

namespace tapeflow {
namespace {

// The multiply-adds that are worth a thread.
constexpr int64_t kWorkPerThread = 1 << 18;

double work_of(const Product& p) { return static_cast<double>(p.m) * p.n * p.k; }

// How the terms of each sum are ordered. It is chosen for the whole product, before that is cut up,
// so that results do not depend on the number of threads.
struct Method {
  explicit Method(const Product& p) {
    const bool along_depth = p.a.column_stride == 1 && p.b.row_stride == 1;
    uses_dots = along_depth && std::min(p.m, p.n) <= 4 && p.k >= 16;
    // With few rows, reading a large b in order matters more than keeping the sums in registers.
    const bool streams_b = p.m <= 12 && p.b.column_stride == 1 && p.n >= 256;
    depth = streams_b ? 8 : ceil_div(p.k, ceil_div(p.k, kDepthBlock));
  }
  bool uses_dots;
  int64_t depth;
};

void multiply_part(DType dtype, const Product& p, const Method& method) {
  const FloatKernels& table = float_kernels(dtype);
  if (method.uses_dots) return table.dot_product(p);
  table.tiled_product(p, method.depth, Scratch<char>(kProductScratchBytes).get());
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

void multiply_any(DType dtype, const Product& p, int threads) {
  if (is_floating(dtype)) return multiply(dtype, p, threads);
  visit<kIntegers>(dtype, [&]<class T>(T) { multiply_integers<T>(p); });
}

}  // namespace

void multiply(DType dtype, const Product& p, int threads) {
  const Method method(p);
  const auto parts = static_cast<int64_t>(std::min<double>(threads, work_of(p) / kWorkPerThread));
  if (parts < 2) return multiply_part(dtype, p, method);
  // Each part packs its own share of a and b, so parts close to square repeat the least.
  int64_t down = 1;
  const auto perimeter = [&](int64_t rows) {
    return ceil_div(p.m, rows) + ceil_div(p.n, parts / rows);
  };
  for (int64_t rows = 2; rows <= parts; ++rows) {
    if (parts % rows == 0 && perimeter(rows) < perimeter(down)) down = rows;
  }
  const int64_t across = parts / down, bytes = size_of(dtype);
  const int64_t height = ceil_div(p.m, down * 6) * 6, width = ceil_div(p.n, across * 16) * 16;
  parallel_for(parts, 1, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const int64_t row = index / across * height, column = index % across * width;
      if (row >= p.m || column >= p.n) continue;
      Product part = p;
      part.m = std::min(height, p.m - row);
      part.n = std::min(width, p.n - column);
      part.a.data = static_cast<const char*>(p.a.data) + row * p.a.row_stride * bytes;
      part.b.data = static_cast<const char*>(p.b.data) + column * p.b.column_stride * bytes;
      part.c = static_cast<char*>(p.c) + (row * p.c_row_stride + column) * bytes;
      multiply_part(dtype, part, method);
    }
  });
}

void matmul(const Array& a, bool transpose_a, const Array& b, bool transpose_b, const Array& out) {
  Product whole = {out.dim(-2),
                   a.dim(transpose_a ? -2 : -1),
                   out.dim(-1),
                   view_of(a, transpose_a),
                   view_of(b, transpose_b),
                   out.at(0),
                   out.dim(-1)};
  if (whole.k == 0) return void(std::memset(out.at(0), 0, out.bytes()));
  const int64_t batch = out.size / (whole.m * whole.n);
  const int threads = thread_count();
  // A stack of matrices times a single one is one tall product.
  if (batch == 1 || (b.size == whole.k * whole.n && !transpose_a)) {
    whole.m *= batch;
    return multiply_any(out.dtype, whole, threads);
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
        multiply_any(out.dtype, one, splits_batch ? 1 : threads);
      }
    });
  });
}

}  // namespace tapeflow
