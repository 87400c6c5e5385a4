// Several vectors that go through a computation in step. A long function of one vector waits on
// each result in turn, and the CPU cannot see far enough ahead to overlap it with the next.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/vector.h"

namespace tapeflow {
namespace {

constexpr int kBatchVectors = 4;

template <class T, int N>
struct Batch {
  Batch() = default;
  TAPEFLOW_INLINE Batch(T value) : Batch(splat(value)) {}
  TAPEFLOW_INLINE explicit Batch(Vector<T> vector) {
    TAPEFLOW_UNROLL
    for (int i = 0; i < N; ++i) vectors[i] = vector;
  }

  TAPEFLOW_INLINE static Batch read(const T* source) {
    Batch batch;
    TAPEFLOW_UNROLL
    for (int i = 0; i < N; ++i) batch.vectors[i] = load(source + i * kLanes<T>);
    return batch;
  }
  TAPEFLOW_INLINE void write(T* target) const {
    TAPEFLOW_UNROLL
    for (int i = 0; i < N; ++i) store(target + i * kLanes<T>, vectors[i]);
  }

  // Applies a function of vectors.
  template <class Function, class... Others>
  TAPEFLOW_INLINE friend Batch each(Function function, const Batch& first,
                                    const Others&... others) {
    Batch result;
    TAPEFLOW_UNROLL
    for (int i = 0; i < N; ++i)
      result.vectors[i] = function(first.vectors[i], others.vectors[i]...);
    return result;
  }

#define TAPEFLOW_OPERATOR(op)                                                \
  TAPEFLOW_INLINE friend Batch operator op(const Batch& a, const Batch& b) { \
    return each([](Vector<T> x, Vector<T> y) { return x op y; }, a, b);      \
  }
  TAPEFLOW_OPERATOR(+)
  TAPEFLOW_OPERATOR(-)
  TAPEFLOW_OPERATOR(*)
  TAPEFLOW_OPERATOR(/)
#undef TAPEFLOW_OPERATOR

  TAPEFLOW_INLINE friend Batch times_plus(const Batch& a, const Batch& b, const Batch& c) {
    return each([](Vector<T> x, Vector<T> y, Vector<T> z) { return multiply_add<T>(x, y, z); }, a,
                b, c);
  }

  Vector<T> vectors[N];
};

// out[i] = compute(read), where read(p) loads the batch of p that starts at i. `each_line(bytes)`
// is called with the offset of each cache line on the way.
template <class T, class Compute, class EachLine>
TAPEFLOW_INLINE void map_batches(T* out, int64_t count, Compute compute, EachLine each_line) {
  constexpr int L = kLanes<T>, N = kBatchVectors;
  int64_t i = 0;
  for (; i + N * L <= count; i += N * L) {
    TAPEFLOW_UNROLL
    for (int line = 0; line < N * kVectorBytes; line += 64) each_line(i * sizeof(T) + line);
    compute([i](const T* p) { return Batch<T, N>::read(p + i); }).write(out + i);
  }
  for (; i < count; i += L) {
    const int64_t lanes = smaller(L, count - i);
    const auto read = [=](const T* p) {
      return Batch<T, 1>(lanes == L ? load(p + i) : load_part(p + i, lanes));
    };
    const Vector<T> result = compute(read).vectors[0];
    lanes == L ? store(out + i, result) : store_part(out + i, result, lanes);
  }
}

template <class T, class Compute>
TAPEFLOW_INLINE void map_batches(T* out, int64_t count, Compute compute) {
  map_batches(out, count, compute, [](uintptr_t) {});
}

// Memory is idle during a long function, so that is the time to ask for what comes next.
template <class T, class Function>
[[gnu::flatten, gnu::noinline]] void batch_loop_ahead(const void* input, void* out, int64_t count,
                                                      Upcoming upcoming) {
  const T* x = static_cast<const T*>(input);
  map_batches(
      static_cast<T*>(out), count, [x](auto read) { return Function::of(read(x)); },
      [upcoming](uintptr_t offset) {
        __builtin_prefetch(reinterpret_cast<void*>(upcoming.first + offset));
        __builtin_prefetch(reinterpret_cast<void*>(upcoming.second + offset));
      });
}

template <class T, class Function>
void batch_loop(const void* x, void* out, int64_t count) {
  constexpr uintptr_t kDistance = 1024;
  batch_loop_ahead<T, Function>(
      x, out, count,
      {reinterpret_cast<uintptr_t>(x) + kDistance, reinterpret_cast<uintptr_t>(out) + kDistance});
}

// Runs `loop`, and asks for what is upcoming if it is that of one of the `Long` functions.
template <class T, class... Long>
void run_unary(UnaryLoop loop, const void* x, void* out, int64_t count, Upcoming upcoming) {
  const auto try_as = [&]<class Function>(Function) {
    if (loop == batch_loop<T, Function>) batch_loop_ahead<T, Function>(x, out, count, upcoming);
    return loop == batch_loop<T, Function>;
  };
  if (!(try_as(Long{}) || ...)) loop(x, out, count);
}

template <class T, class Function>
[[gnu::flatten]] void batch_pair_loop(const void* first, const void* second, void* out,
                                      int64_t count, Repeat repeat) {
  const T *x = static_cast<const T*>(first), *y = static_cast<const T*>(second);
  const T same = repeat == Repeat::kNeither ? T{0} : repeat == Repeat::kFirst ? *x : *y;
  map_batches(static_cast<T*>(out), count, [=](auto read) {
    using B = decltype(read(x));
    return Function::of(repeat == Repeat::kFirst ? B(same) : read(x),
                        repeat == Repeat::kSecond ? B(same) : read(y));
  });
}

}  // namespace
}  // namespace tapeflow
