#include "kernels/pooling.h"

#include "core/thread_pool.h"
#include "kernels/arithmetic.h"

namespace tapeflow {
namespace {

// Whole images go to each thread, as windows may overlap within one.
template <class Visit>
void for_each_output(const Window& window, const Array& images, const Visit& visit) {
  const int64_t per_image = window.outputs_per_image();
  parallel_for(window.batch, grain_for(images.size / window.batch * 4),
               [&](int64_t first, int64_t last) {
                 for (int64_t output = first * per_image; output < last * per_image; ++output)
                   visit(output);
               });
}

template <class T>
T pixels_under(const Window& window, int64_t output) {
  int64_t count = 0;
  window.for_each_tap(output, [&](int64_t, int64_t) { ++count; });
  return static_cast<T>(count);
}

// Whether `x` replaces the maximum so far. The first NaN wins.
template <class T>
bool beats(T x, T best) {
  return !(x <= best) & (best == best);
}

}  // namespace

void max_pool(const Window& window, const Array& images, const Array& pooled) {
  const int64_t channels = images.dim(-1);
  visit<kNumbers>(images.dtype, [&]<class T>(T) {
    for_each_output(window, images, [&](int64_t output) {
      T* __restrict best = pooled.data<T>() + output * channels;
      std::fill_n(best, channels, scalar::Maximum::neutral<T>());
      window.for_each_tap(output, [&](int64_t, int64_t position) {
        const T* x = images.data<T>() + position * channels;
        for (int64_t c = 0, n = channels; c < n; ++c)
          best[c] = beats(x[c], best[c]) ? x[c] : best[c];
      });
    });
  });
}

void max_pool_positions(const Window& window, const Array& images, const Array& positions) {
  const int64_t channels = images.dim(-1);
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    const T* x = images.data<T>();
    for_each_output(window, images, [&](int64_t output) {
      int64_t* best = positions.data<int64_t>() + output * channels;
      std::fill_n(best, channels, -1);
      window.for_each_tap(output, [&](int64_t, int64_t position) {
        for (int64_t c = 0, n = channels, i = position * n; c < n; ++c, ++i) {
          best[c] = best[c] < 0 || beats(x[i], x[best[c]]) ? i : best[c];
        }
      });
    });
  });
}

void average_pool(const Window& window, const Array& images, const Array& pooled) {
  const int64_t channels = images.dim(-1);
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    for_each_output(window, images, [&](int64_t output) {
      T* __restrict sum = pooled.data<T>() + output * channels;
      std::fill_n(sum, channels, T{0});
      window.for_each_tap(output, [&](int64_t, int64_t position) {
        const T* x = images.data<T>() + position * channels;
        for (int64_t c = 0; c < channels; ++c) sum[c] += x[c];
      });
      const T count = pixels_under<T>(window, output);
      for (int64_t c = 0; c < channels; ++c) sum[c] /= count;
    });
  });
}

void average_unpool(const Window& window, const Array& pooled, const Array& images) {
  const int64_t channels = images.dim(-1);
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    std::fill_n(images.data<T>(), images.size, T{0});
    for_each_output(window, images, [&](int64_t output) {
      const T* value = pooled.data<T>() + output * channels;
      const T share = 1 / pixels_under<T>(window, output);
      window.for_each_tap(output, [&](int64_t, int64_t position) {
        T* __restrict x = images.data<T>() + position * channels;
        for (int64_t c = 0; c < channels; ++c) x[c] += value[c] * share;
      });
    });
  });
}

}  // namespace tapeflow
