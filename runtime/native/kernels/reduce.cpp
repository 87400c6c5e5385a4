#include "kernels/reduce.h"

#include "core/thread_pool.h"
#include "kernels/arithmetic.h"
#include "kernels/copy.h"
#include "kernels/isa.h"

namespace tapeflow {
namespace {

// Work is cut at these sizes, whatever the number of threads, so results do not depend on it.
constexpr int64_t kRowPiece = 32768, kColumnHeight = 64, kColumnWidth = 2048;

template <class Op, class T>
void integer_rows(const void* input, void* out, int64_t rows, int64_t length) {
  const T* x = static_cast<const T*>(input);
  for (int64_t r = 0; r < rows; ++r, x += length) {
    T total = Op::template neutral<T>();
    for (int64_t i = 0; i < length; ++i) total = Op::apply(total, x[i]);
    static_cast<T*>(out)[r] = total;
  }
}

template <class Op, class T>
void integer_columns(const void* input, void* output, int64_t rows, int64_t columns,
                     int64_t stride) {
  const T* x = static_cast<const T*>(input);
  T* __restrict out = static_cast<T*>(output);
  std::copy_n(x, columns, out);
  for (int64_t r = 1; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) out[c] = Op::apply(out[c], x[r * stride + c]);
  }
}

template <class Visitor>
void visit_reducer(Reducer reducer, Visitor&& visitor) {
  switch (reducer) {
    case Reducer::kSum:
      return visitor(scalar::Add{}, &FloatKernels::sum);
    case Reducer::kProduct:
      return visitor(scalar::Multiply{}, &FloatKernels::product);
    case Reducer::kMax:
      return visitor(scalar::Maximum{}, &FloatKernels::max);
    case Reducer::kMin:
      return visitor(scalar::Minimum{}, &FloatKernels::min);
  }
}

ReduceLoops loops_for(Reducer reducer, DType dtype) {
  ReduceLoops loops = {};
  visit_reducer(reducer, [&]<class Op>(Op, ReduceLoops FloatKernels::* vectorized) {
    if (is_floating(dtype)) {
      loops = float_kernels(dtype).*vectorized;
    } else {
      visit<kIntegers | kBools>(
          dtype, [&]<class T>(T) { loops = {integer_rows<Op, T>, integer_columns<Op, T>}; });
    }
  });
  return loops;
}

void fill_neutral(Reducer reducer, const Array& out) {
  visit_reducer(reducer, [&]<class Op>(Op, auto) {
    visit<kReals>(out.dtype, [&]<class T>(T) {
      const T neutral = Op::template neutral<T>();
      std::fill_n(out.data<T>(), out.size,
                  out.dtype == DType::kBool ? static_cast<T>(neutral != 0) : neutral);
    });
  });
}

// Reduces the middle of [outer, length, inner]. A long axis is first cut into pieces, whose
// results are reduced in turn.
void reduce_axis(const ReduceLoops& loops, const Array& x, int64_t outer, int64_t length,
                 int64_t inner, const Array& out) {
  if (inner == 1 && length <= kRowPiece) {
    return parallel_for(outer, grain_for(length), [&](int64_t first, int64_t last) {
      loops.rows(x.at(first * length), out.at(first), last - first, length);
    });
  }
  const int64_t piece = inner == 1 ? kRowPiece : kColumnHeight;
  const int64_t pieces = ceil_div(length, piece), strips = ceil_div(inner, kColumnWidth);
  const Array partial = pieces == 1 ? out : Array::uninitialized(x.dtype, {outer, pieces, inner});
  const int64_t task_cost = std::min(length, piece) * std::min(inner, kColumnWidth);
  parallel_for(outer * pieces * strips, grain_for(task_cost), [&](int64_t first, int64_t last) {
    for (int64_t task = first; task < last; ++task) {
      const int64_t column = task % strips * kColumnWidth, slot = task / strips;
      const int64_t start = slot % pieces * piece, count = std::min(piece, length - start);
      const char* from = x.at((slot / pieces * length + start) * inner + column);
      char* to = partial.at(slot * inner + column);
      if (inner == 1) {
        loops.rows(from, to, 1, count);
      } else {
        loops.columns(from, to, count, std::min(kColumnWidth, inner - column), inner);
      }
    }
  });
  if (pieces > 1) reduce_axis(loops, partial, outer, pieces, inner, out);
}

template <class Op, class T>
void arg_extreme_of(const Array& x, const AroundAxis& around, const Array& out) {
  parallel_for(out.size, grain_for(around.length * 4), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const T* line =
          x.data<T>() + i / around.inner * around.length * around.inner + i % around.inner;
      T best = Op::template neutral<T>();
      int64_t best_index = 0;
      for (int64_t j = 0; j < around.length; ++j) {
        const T winner = Op::apply(best, line[j * around.inner]);
        if (winner != best) best_index = j;
        best = winner;
      }
      out.set_index(i, best_index);
    }
  });
}

template <class Op, class T>
void scan_with(const Array& x, const AroundAxis& around, bool exclusive, bool reverse,
               const Array& out) {
  const int64_t inner = around.inner, plane = around.length * inner,
                step = reverse ? -inner : inner;
  parallel_for(around.outer, grain_for(plane * 4), [&](int64_t first, int64_t last) {
    for (int64_t outer = first; outer < last; ++outer) {
      const int64_t start = outer * plane + (reverse ? plane - inner : 0);
      const T* from = x.data<T>() + start;
      T* to = out.data<T>() + start;
      for (int64_t i = 0; i < inner; ++i) to[i] = exclusive ? Op::template neutral<T>() : from[i];
      for (int64_t j = 1; j < around.length; ++j) {
        const T *total = to + (j - 1) * step, *term = from + (j - exclusive) * step;
        for (int64_t i = 0; i < inner; ++i) to[j * step + i] = Op::apply(total[i], term[i]);
      }
    }
  });
}

}  // namespace

void reduce(Reducer reducer, const Array& x, uint64_t axes, const Array& out) {
  if (x.size == 0) return fill_neutral(reducer, out);
  if (x.size == out.size) return copy_bytes(x, out);
  const ReduceLoops loops = loops_for(reducer, x.dtype);
  // One pass for each run of adjacent reduced axes, outermost first.
  Array current = x;
  int64_t outer = 1;
  for (int axis = 0; current.size > out.size;) {
    int64_t length = 1;
    for (; axis < x.rank() && ((axes >> axis & 1) || x.shape[axis] == 1); ++axis)
      length *= x.shape[axis];
    if (length == 1) {
      outer *= x.shape[axis++];
      continue;
    }
    const int64_t inner = product(x.shape, axis, x.rank());
    const Array next =
        outer * inner == out.size ? out : Array::uninitialized(x.dtype, {outer, inner});
    reduce_axis(loops, current, outer, length, inner, next);
    current = next;
  }
}

void reduce_mean(const Array& x, uint64_t axes, const Array& out) {
  reduce(Reducer::kSum, x, axes, out);
  visit<kWideFloats>(x.dtype, [&]<class T>(T) {
    const T count = static_cast<T>(x.size / out.size);
    float_kernels(x.dtype).divide(out.at(0), &count, out.at(0), out.size, Repeat::kSecond);
  });
}

void arg_extreme(bool largest, const Array& x, int axis, const Array& out) {
  visit<kReals>(x.dtype, [&]<class T>(T) {
    (largest ? arg_extreme_of<scalar::Maximum, T>
             : arg_extreme_of<scalar::Minimum, T>)(x, AroundAxis(x.shape, axis), out);
  });
}

void scan(Reducer reducer, const Array& x, int axis, bool exclusive, bool reverse,
          const Array& out) {
  visit<kNumbers>(x.dtype, [&]<class T>(T) {
    const auto run =
        reducer == Reducer::kSum ? scan_with<scalar::Add, T> : scan_with<scalar::Multiply, T>;
    run(x, AroundAxis(x.shape, axis), exclusive, reverse, out);
  });
}

}  // namespace tapeflow
