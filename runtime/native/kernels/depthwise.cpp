#include "kernels/depthwise.h"

#include <cstring>

#include "core/thread_pool.h"
#include "kernels/copy.h"
#include "kernels/isa.h"
#include "kernels/patches.h"
#include "kernels/reduce.h"

namespace tapeflow::depthwise {
namespace {

// With each channel repeated once for each of its filters, pixels and features pair up one to one.
Array repeat_channels(const Array& images, int64_t width) {
  const int64_t copies = width / images.dim(-1);
  if (copies == 1) return images;
  Dims shape = images.shape;
  shape.back() = width;
  Array repeated = Array::uninitialized(images.dtype, shape);
  copy_strided(images.dtype, {images.size, copies}, images.at(0), {1, 0}, repeated.at(0),
               {copies, 1});
  return repeated;
}

}  // namespace

void to_features(const Window& window, const Array& images, const Array& filters,
                 const Array& features) {
  const int64_t width = filters.dim(-1);
  const Patches patches(window, repeat_channels(images, width), 1);
  parallel_for(window.outputs(), grain_for(filters.size), [&](int64_t first, int64_t last) {
    float_kernels(images.dtype)
        .channel_product({patches.pixels.at(0), &patches.rows[first], patches.columns.get(),
                          last - first, window.taps(), width, filters.at(0),
                          features.at(first * width)});
  });
}

// Windows overlap within an image, so only whole images go to different threads.
void to_images(const Window& window, const Array& images, const Array& filters,
               const Array& features) {
  const int64_t per_image = window.outputs_per_image(), channels = images.dim(-1);
  const int64_t width = filters.dim(-1), copies = width / channels;
  std::memset(images.at(0), 0, images.bytes());
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    parallel_for(window.batch, grain_for(features.size / window.batch * 8),
                 [&](int64_t first, int64_t last) {
                   for (int64_t output = first * per_image; output < last * per_image; ++output) {
                     const T* feature = features.data<T>() + output * width;
                     window.for_each_tap(output, [&](int64_t tap, int64_t position) {
                       T* __restrict pixel = images.data<T>() + position * channels;
                       const T* weight = filters.data<T>() + tap * width;
                       if (copies == 1) {
                         for (int64_t c = 0, n = channels; c < n; ++c)
                           pixel[c] += weight[c] * feature[c];
                       } else {
                         for (int64_t f = 0; f < width; ++f)
                           pixel[f / copies] += weight[f] * feature[f];
                       }
                     });
                   }
                 });
  });
}

// The outputs are cut into slabs by their number alone, and the slabs' sums are added last.
void to_filters(const Window& window, const Array& images, const Array& filters,
                const Array& features) {
  const int64_t width = filters.dim(-1), outputs = window.outputs();
  const int64_t slab = std::max<int64_t>(128, window.taps()), slabs = ceil_div(outputs, slab);
  const Patches patches(window, repeat_channels(images, width), 1);
  const Array sums = Array::uninitialized(images.dtype, {slabs, filters.size});
  parallel_for(slabs, grain_for(slab * filters.size), [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      float_kernels(images.dtype)
          .channel_product({patches.pixels.at(0), patches.columns.get(),
                            &patches.rows[index * slab], window.taps(),
                            std::min(slab, outputs - index * slab), width,
                            features.at(index * slab * width), sums.at(index * filters.size)});
    }
  });
  reduce(Reducer::kSum, sums, 1, filters);
}

}  // namespace tapeflow::depthwise
