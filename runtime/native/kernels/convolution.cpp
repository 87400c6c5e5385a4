// Each of the three convolutions is a matrix product for each group of channels.
#include "kernels/convolution.h"

#include <cstring>

#include "core/thread_pool.h"
#include "kernels/copy.h"
#include "kernels/depthwise.h"
#include "kernels/matmul.h"
#include "kernels/patches.h"
#include "kernels/winograd.h"

namespace tapeflow {
namespace {

struct Groups {
  Groups(const Array& images, const Array& filters)
      : channels(filters.dim(-2)),
        count(images.dim(-1) / channels),
        width(filters.dim(-1)),
        features(width / count),
        patch(filters.size / width) {}

  bool is_depthwise() const { return channels == 1 && count > 1; }

  const int64_t channels;  // Of one group.
  const int64_t count;
  const int64_t width;     // The features of all groups.
  const int64_t features;  // Of one group.
  const int64_t patch;     // The terms of one feature.
};

void clear(const Array& x) { std::memset(x.at(0), 0, x.bytes()); }

// With strides of one, the transpose is a convolution too: by the mirrored filters, with channels
// and features exchanged. That pays unless it mostly meets padding, or has few columns.
bool suits_mirroring(const Window& window, const Groups& groups) {
  const bool is_wide = groups.channels >= 8 || (groups.is_depthwise() && groups.features == 1);
  return is_wide && window.inputs_per_image() <= 2 * window.outputs_per_image() &&
         std::all_of(window.axes, window.axes + 3,
                     [](const Window::Axis& axis) { return axis.stride == 1; });
}

void convolve_mirrored(Window window, const Groups& groups, const Array& images,
                       const Array& filters, const Array& features) {
  const int64_t taps = window.taps(), per_tap = groups.channels * groups.width;
  const Dims shape = {taps, groups.features, groups.count, groups.channels};
  const Array mirrored =
      Array::uninitialized(filters.dtype, {taps, groups.features, images.dim(-1)});
  copy_strided(filters.dtype, shape, filters.at((taps - 1) * per_tap),
               {-per_tap, 1, groups.features, groups.width}, mirrored.at(0),
               contiguous_strides(shape));
  for (Window::Axis& axis : window.axes) {
    std::swap(axis.input, axis.output);
    axis.padding = axis.span() - 1 - axis.padding;
  }
  convolve(window, features, mirrored, images);
}

// Computes the gradient of the patches, a cache-sized chunk at a time, and adds it to the pixels.
// Windows overlap within an image, so only whole images go to different threads.
template <class T>
void scatter_patches(const Window& window, const Groups& groups, const Array& images,
                     const Array& filters, const Array& features) {
  const int64_t per_image = window.outputs_per_image(), channels = images.dim(-1);
  const int64_t chunk =
      std::min(per_image, std::clamp<int64_t>(32768 / groups.patch / 48, 2, 12) * 48);
  const int threads = window.batch == 1 ? thread_count() : 1;
  const auto add_chunk = [&](int64_t first, int64_t rows, int64_t group, T* patches) {
    const int64_t column = group * groups.features;
    multiply(images.dtype,
             {rows,
              groups.features,
              groups.patch,
              {features.at(first * groups.width + column), groups.width, 1},
              {filters.at(column), 1, groups.width},
              patches,
              groups.patch},
             threads);
    for (int64_t row = 0; row < rows; ++row) {
      window.for_each_tap(first + row, [&](int64_t tap, int64_t position) {
        T* __restrict pixel = images.data<T>() + position * channels + group * groups.channels;
        const T* term = patches + row * groups.patch + tap * groups.channels;
        for (int64_t c = 0, n = groups.channels; c < n; ++c) pixel[c] += term[c];
      });
    }
  };
  clear(images);
  const int64_t cost = per_image * std::min<int64_t>(filters.size / 8 + groups.patch, 64);
  parallel_for(window.batch, grain_for(cost), [&](int64_t first_image, int64_t last_image) {
    const Scratch<T> patches(chunk * groups.patch);
    for (int64_t image = first_image; image < last_image; ++image) {
      for (int64_t done = 0; done < per_image; done += chunk) {
        for (int64_t group = 0; group < groups.count; ++group)
          add_chunk(image * per_image + done, std::min(chunk, per_image - done), group,
                    patches.get());
      }
    }
  });
}

// The outputs along the last axis that has several. Their patches are evenly spaced.
int64_t line_length(const Window& window) {
  int axis = 2;
  while (axis > 0 && window.axes[axis].output == 1) --axis;
  return window.axes[axis].output;
}

// Whether there is one long filter, and each patch is one run of memory, as when sound is filtered.
bool suits_dots(const Window& window, const Groups& groups, const Patches& patches) {
  if (groups.width != 1 || groups.patch < 32 || line_length(window) < 8) return false;
  for (int64_t term = 1; term < groups.patch; ++term) {
    if (patches.columns[term] != patches.columns[term - 1] + 1) return false;
  }
  return true;
}

// The tile would use one lane, and round after each term. Dot products use every lane for a part
// of the sum, which is also more exact.
void convolve_by_dots(const Window& window, const Patches& patches, const Array& filters,
                      const Array& features, const Epilogue& epilogue) {
  const int64_t length = line_length(window), lines = window.outputs() / length;
  const bool splits_lines = lines >= thread_count();
  const int64_t grain = splits_lines ? grain_for(length * filters.size / 8) : lines;
  parallel_for(lines, grain, [&](int64_t first, int64_t last) {
    for (int64_t row = first * length; row < last * length; row += length) {
      const void* start = patches.pixels.at(patches.rows[row] + patches.columns[0]);
      multiply(features.dtype,
               {length,
                filters.size,
                1,
                {start, patches.rows[row + 1] - patches.rows[row], 1},
                {filters.at(0), 1, 1},
                features.at(row),
                1},
               splits_lines ? 1 : thread_count());
    }
  });
  apply_epilogue(features.dtype, epilogue, features.at(0), 1, window.outputs(), 1);
}

}  // namespace

void convolve(const Window& window, const Array& images, const Array& filters,
              const Array& features, const Epilogue& epilogue) {
  const Groups groups(images, filters);
  if (images.size == 0) {
    clear(features);
    return apply_epilogue(features.dtype, epilogue, features.at(0), groups.width, window.outputs(),
                          groups.width);
  }
  if (groups.is_depthwise())
    return depthwise::to_features(window, images, filters, features, epilogue);
  if (convolve_by_winograd(window, images, filters, features, epilogue)) return;
  const Patches patches(window, images, groups.channels);
  if (suits_dots(window, groups, patches))
    return convolve_by_dots(window, patches, filters, features, epilogue);
  for (int64_t group = 0; group < groups.count; ++group) {
    const int64_t column = group * groups.features;
    multiply(images.dtype,
             {window.outputs(),
              groups.patch,
              groups.features,
              {patches.pixels.at(group * groups.channels), 0, 0},
              {filters.at(column), groups.width, 1},
              features.at(column),
              groups.width,
              {epilogue.steps, epilogue.end, 0, column},
              patches.rows.get(),
              patches.columns.get()},
             thread_count(), groups.count == 1 ? &filters : nullptr);
  }
}

// Short sums take one run of the tile, unless they go by dots or stream the filters.
bool stores_features_once(const Window& window, const Array& images, const Array& filters) {
  const Groups groups(images, filters);
  return groups.patch <= kDepthBlock / 2 && groups.width > 1 && images.size > 0 &&
         window.outputs() > kStreamingRows;
}

void convolve_to_images(const Window& window, const Array& images, const Array& filters,
                        const Array& features) {
  if (features.size == 0) return clear(images);
  const Groups groups(images, filters);
  if (suits_mirroring(window, groups))
    return convolve_mirrored(window, groups, images, filters, features);
  if (groups.is_depthwise()) return depthwise::to_images(window, images, filters, features);
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    scatter_patches<T>(window, groups, images, filters, features);
  });
}

void convolve_to_filters(const Window& window, const Array& images, const Array& filters,
                         const Array& features) {
  if (images.size == 0 || features.size == 0) return clear(filters);
  const Groups groups(images, filters);
  if (groups.is_depthwise()) return depthwise::to_filters(window, images, filters, features);
  const Patches patches(window, images, groups.channels);
  for (int64_t group = 0; group < groups.count; ++group) {
    const int64_t column = group * groups.features;
    multiply(images.dtype,
             {groups.patch,
              window.outputs(),
              groups.features,
              {patches.pixels.at(group * groups.channels), 0, 0},
              {features.at(column), groups.width, 1},
              filters.at(column),
              groups.width,
              {},
              patches.columns.get(),
              patches.rows.get()},
             thread_count());
  }
}

}  // namespace tapeflow
