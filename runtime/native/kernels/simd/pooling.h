// Max pooling and its gradient, a vector of channels at a time.
#pragma once

#include "kernels/kernel_table.h"
#include "kernels/simd/vector.h"

namespace tapeflow {
namespace {

// Where `x` replaces the maximum so far. The first NaN wins, and so does the first of equals.
template <class T>
TAPEFLOW_INLINE Ints<T> beats(Vector<T> x, Vector<T> best) {
  return ~(x <= best) & (best == best);
}

// Calls `visit(origin, output, read, write)` with the offsets of each vector of a run.
template <class T, class Visit>
TAPEFLOW_INLINE void for_each_vector_of(const WindowRun& run, Visit visit) {
  const int64_t channels = run.channels;
  for (int64_t i = 0; i < run.outputs; ++i) {
    for_each_vector<T>(channels, [&](int64_t c, auto read, auto write) {
      visit(i * run.origin_step + c, i * channels + c, read, write);
    });
  }
}

template <class T>
[[gnu::flatten]] void max_pool_run(const WindowRun& shared_run, const void* images, void* pooled) {
  const WindowRun run = shared_run;
  for_each_vector_of<T>(run, [&](int64_t origin, int64_t output, auto read, auto write) {
    Vector<T> best = splat(-kInfinity<T>);
    for (int64_t t = 0; t < run.tap_count; ++t) {
      const Vector<T> x = read(static_cast<const T*>(images) + origin + run.taps[t]);
      best = beats<T>(x, best) ? x : best;
    }
    write(static_cast<T*>(pooled) + output, best);
  });
}

template <class T>
[[gnu::flatten]] void max_unpool_run(const WindowRun& shared_run, const void* images,
                                     const void* upstream, void* gradient) {
  const WindowRun run = shared_run;
  if (run.tap_count == 0) return;
  for_each_vector_of<T>(run, [&](int64_t origin, int64_t output, auto read, auto write) {
    const T* const pixels = static_cast<const T*>(images) + origin;
    Vector<T> best = read(pixels + run.taps[0]);
    Ints<T> winner = {}, tap = {};
    for (int64_t t = 1; t < run.tap_count; ++t) {
      const Vector<T> x = read(pixels + run.taps[t]);
      const Ints<T> wins = beats<T>(x, best);
      tap += 1;
      best = wins ? x : best;
      winner = wins ? tap : winner;
    }
    const Vector<T> share = read(static_cast<const T*>(upstream) + output);
    for (int64_t t = 0; t < run.tap_count; ++t, winner -= 1) {
      T* const target = static_cast<T*>(gradient) + origin + run.taps[t];
      write(target, read(target) + (winner == 0 ? share : Vector<T>{}));
    }
  });
}

}  // namespace
}  // namespace tapeflow
