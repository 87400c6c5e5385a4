// Elementwise and reduction loops over contiguous memory.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/math.h"

namespace tapeflow {
namespace {

// out[i] = compute(read), where read(p) loads the vector of p that starts at i.
template <class T, class Compute>
TAPEFLOW_INLINE void map_vectors(T* out, int64_t count, Compute compute) {
  int64_t i = 0;
  const auto whole_at = [&](int64_t j) { return compute([j](const T* p) { return load(p + j); }); };
  for (; i + 2 * kLanes<T> <= count; i += 2 * kLanes<T>) {
    const Vector<T> first = whole_at(i), second = whole_at(i + kLanes<T>);
    store(out + i, first);
    store(out + i + kLanes<T>, second);
  }
  if (i + kLanes<T> <= count) {
    store(out + i, whole_at(i));
    i += kLanes<T>;
  }
  if (const int64_t rest = count - i) {
    store_part(out + i, compute([i, rest](const T* p) { return load_part(p + i, rest); }), rest);
  }
}

template <class T, auto Function>
[[gnu::flatten]] void unary_loop(const void* input, void* out, int64_t count) {
  const T* x = static_cast<const T*>(input);
  map_vectors(static_cast<T*>(out), count, [x](auto read) { return Function(read(x)); });
}

template <class T, auto Function>
[[gnu::flatten]] void binary_loop(const void* first, const void* second, void* output,
                                  int64_t count, Repeat repeat) {
  const T *x = static_cast<const T*>(first), *y = static_cast<const T*>(second);
  T* out = static_cast<T*>(output);
  if (repeat == Repeat::kNeither) {
    map_vectors(out, count, [x, y](auto read) { return Function(read(x), read(y)); });
  } else if (repeat == Repeat::kFirst) {
    const Vector<T> same = splat(*x);
    map_vectors(out, count, [&same, y](auto read) { return Function(same, read(y)); });
  } else {
    const Vector<T> same = splat(*y);
    map_vectors(out, count, [x, &same](auto read) { return Function(read(x), same); });
  }
}

template <class T>
TAPEFLOW_INLINE bool equal(T x, T y) {
  return x == y;
}
template <class T>
TAPEFLOW_INLINE bool not_equal(T x, T y) {
  return x != y;
}
template <class T>
TAPEFLOW_INLINE bool less(T x, T y) {
  return x < y;
}
template <class T>
TAPEFLOW_INLINE bool less_equal(T x, T y) {
  return x <= y;
}

// Left to the auto-vectorizer, which knows how to narrow masks to bytes.
template <class T, auto Compare>
void compare_loop(const void* first, const void* second, void* output, int64_t count,
                  Repeat repeat) {
  const T *x = static_cast<const T*>(first), *y = static_cast<const T*>(second);
  uint8_t* __restrict out = static_cast<uint8_t*>(output);
  if (repeat == Repeat::kNeither) {
    for (int64_t i = 0; i < count; ++i) out[i] = Compare(x[i], y[i]);
  } else if (repeat == Repeat::kFirst) {
    const T same = *x;
    for (int64_t i = 0; i < count; ++i) out[i] = Compare(same, y[i]);
  } else {
    const T same = *y;
    for (int64_t i = 0; i < count; ++i) out[i] = Compare(x[i], same);
  }
}

constexpr float minus_zero() { return -0.0f; }
constexpr float one() { return 1; }
constexpr float lowest() { return -kInfinity<float>; }
constexpr float highest() { return kInfinity<float>; }

// `Neutral` gives the value that `Combine` ignores.
template <class T, auto Combine, auto Neutral>
struct Reduction {
  static constexpr int L = kLanes<T>;
  // Longer rows are halved, so that no accumulator takes more than 32 terms in turn.
  static constexpr int64_t kLeaf = 32 * 4 * L;

  static T row(const T* x, int64_t count) {
    if (count > kLeaf) {
      const int64_t half = count / (8 * L) * (4 * L);
      return Combine(splat(row(x, half)), splat(row(x + half, count - half)))[0];
    }
    const Vector<T> neutral = splat<T>(Neutral());
    Vector<T> total = neutral;
    int64_t i = 0;
    if (count >= 4 * L) {
      Vector<T> sums[4] = {neutral, neutral, neutral, neutral};
      for (; i + 4 * L <= count; i += 4 * L) {
        TAPEFLOW_UNROLL
        for (int j = 0; j < 4; ++j) sums[j] = Combine(sums[j], load(x + i + j * L));
      }
      total = Combine(Combine(sums[0], sums[1]), Combine(sums[2], sums[3]));
    }
    for (; i + L <= count; i += L) total = Combine(total, load(x + i));
    if (const int64_t rest = count - i) {
      total = Combine(total, first_lanes<T>(rest) ? load_part(x + i, rest) : neutral);
    }
    return fold_lanes<T, Combine>(total);
  }

  static void rows(const void* x, void* out, int64_t rows, int64_t length) {
    for (int64_t r = 0; r < rows; ++r) {
      static_cast<T*>(out)[r] = row(static_cast<const T*>(x) + r * length, length);
    }
  }

  [[gnu::flatten]] static void columns(const void* input, void* output, int64_t rows,
                                       int64_t columns, int64_t stride) {
    const T* x = static_cast<const T*>(input);
    T* out = static_cast<T*>(output);
    map_vectors(out, columns, [](auto) { return splat<T>(Neutral()); });
    for (; rows >= 4; rows -= 4, x += 4 * stride) {
      map_vectors(out, columns, [=](auto read) {
        const Vector<T> upper = Combine(read(x), read(x + stride));
        const Vector<T> lower = Combine(read(x + 2 * stride), read(x + 3 * stride));
        return Combine(read(out), Combine(upper, lower));
      });
    }
    for (int64_t r = 0; r < rows; ++r) {
      map_vectors(out, columns,
                  [=](auto read) { return Combine(read(out), read(x + r * stride)); });
    }
  }

  static constexpr ReduceLoops kLoops = {rows, columns};
};

template <class T>
using Sum = Reduction<T, add<T>, minus_zero>;
template <class T>
using Prod = Reduction<T, multiply<T>, one>;
template <class T>
using Max = Reduction<T, maximum<T>, lowest>;
template <class T>
using Min = Reduction<T, minimum<T>, highest>;

}  // namespace
}  // namespace tapeflow
