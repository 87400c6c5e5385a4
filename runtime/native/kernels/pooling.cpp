#include "kernels/pooling.h"

#include <cstring>

#include "core/small_blocks.h"
#include "core/thread_pool.h"
#include "kernels/arithmetic.h"
#include "kernels/isa.h"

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

// Calls `visit(run, offset of its first output)` for some lines of outputs.
template <class Visit>
void for_each_run(const Window& window, int64_t channels, int64_t first_line, int64_t last_line,
                  const Visit& visit) {
  BlockVector<int64_t> taps;
  window.for_each_run(first_line, last_line, [&](int64_t output, int64_t count) {
    taps.clear();
    window.for_each_tap(output,
                        [&](int64_t, int64_t position) { taps.push_back(position * channels); });
    visit(
        WindowRun{taps.data(), std::ssize(taps), count, window.axes[2].stride * channels, channels},
        output * channels);
  });
}

}  // namespace

void max_pool(const Window& window, const Array& images, const Array& pooled) {
  const int64_t channels = images.dim(-1);
  if (is_floating(images.dtype)) {
    const int64_t lines = window.outputs() / window.axes[2].output;
    return parallel_for(
        lines, grain_for(images.size / lines * 2), [&](int64_t first, int64_t last) {
          for_each_run(window, channels, first, last, [&](const WindowRun& run, int64_t offset) {
            float_kernels(images.dtype).max_pool(run, images.at(0), pooled.at(offset));
          });
        });
  }
  visit<kIntegers>(images.dtype, [&]<class T>(T) {
    for_each_output(window, images, [&](int64_t output) {
      T* __restrict best = pooled.data<T>() + output * channels;
      std::fill_n(best, channels, scalar::Maximum::neutral<T>());
      window.for_each_tap(output, [&](int64_t, int64_t position) {
        const T* x = images.data<T>() + position * channels;
        for (int64_t c = 0, n = channels; c < n; ++c) best[c] = std::max(x[c], best[c]);
      });
    });
  });
}

void max_unpool(const Window& window, const Array& images, const Array& upstream,
                const Array& gradient) {
  const int64_t lines = window.axes[0].output * window.axes[1].output;
  const int64_t per_image = images.size / window.batch;
  parallel_for(window.batch, grain_for(per_image * 4), [&](int64_t first, int64_t last) {
    for (int64_t image = first; image < last; ++image) {
      std::memset(gradient.at(image * per_image), 0, per_image * size_of(gradient.dtype));
      for_each_run(window, images.dim(-1), image * lines, (image + 1) * lines,
                   [&](const WindowRun& run, int64_t offset) {
                     float_kernels(images.dtype)
                         .max_unpool(run, images.at(0), upstream.at(offset), gradient.at(0));
                   });
    }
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
