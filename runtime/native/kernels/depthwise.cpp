#include "kernels/depthwise.h"

#include <cstring>
#include <vector>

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

const DepthwiseLoop& loop_for(DType dtype, const Window::Axis& axis) {
  const auto& loops = float_kernels(dtype).depthwise;
  return *std::find_if(loops, std::end(loops) - 1, [&](const DepthwiseLoop& loop) {
    return loop.size == axis.size && loop.stride == axis.stride && axis.dilation == 1;
  });
}

// Several, if the windows of adjacent lines share rows of pixels.
int64_t lines_of_band(const Window& window) {
  const Window::Axis& height = window.axes[1];
  return window.axes[0].size == 1 && height.dilation == 1 && height.stride < height.size ? 4 : 1;
}

// The addresses of the pixels under a band of outputs. Padding is a pixel of zeros.
class PixelTable {
 public:
  PixelTable(const Window& window, const Array& images, const DepthwiseLoop& loop, int64_t lines,
             int64_t outputs)
      : rows(window.taps() / loop.size),
        row_length((ceil_div(outputs, kDepthwiseOutputs) * kDepthwiseOutputs - 1) * loop.stride +
                   loop.size),
        line_rows(window.axes[1].stride * (window.axes[2].size / loop.size)),
        addresses((rows + (lines - 1) * line_rows) * row_length),
        window_(window),
        images_(images),
        taps_per_row_(loop.size),
        zeros_(images.dim(-1) * size_of(images.dtype)) {}

  void fill(int64_t plane, int64_t first_line, int64_t lines, int64_t first_output) const {
    const auto& [depth, height, width] = window_.axes;
    const int64_t image = plane / depth.output;
    const void** row = addresses.get();
    for (int64_t i = 0; i < depth.size; ++i) {
      const int64_t d = depth.origin(plane % depth.output) + i * depth.dilation;
      for (int64_t j = 0; j < height.size + (lines - 1) * height.stride; ++j) {
        const int64_t h = height.origin(first_line) + j * height.dilation;
        const bool is_inside = d >= 0 && d < depth.input && h >= 0 && h < height.input;
        const int64_t source = is_inside ? (image * depth.input + d) * height.input + h : 0;
        for (int64_t tap = 0; tap < width.size; tap += taps_per_row_, row += row_length) {
          fill_row(row, images_.at(source * width.input * images_.dim(-1)),
                   is_inside ? width.input : 0, width.origin(first_output) + tap * width.dilation);
        }
      }
    }
  }

  const int64_t rows, row_length, line_rows;
  const Scratch<const void*> addresses;

 private:
  void fill_row(const void** row, const char* pixels, uint64_t count, int64_t x) const {
    const int64_t step = taps_per_row_ == 1 ? window_.axes[2].stride : 1,
                  bytes = std::ssize(zeros_);
    const char* const zeros = zeros_.data();
    for (const void** const end = row + row_length; row != end; ++row, x += step)
      *row = static_cast<uint64_t>(x) < count ? pixels + x * bytes : zeros;
  }

  const Window& window_;
  const Array& images_;
  const int64_t taps_per_row_;
  const std::vector<char> zeros_;
};

}  // namespace

void to_features(const Window& window, const Array& images, const Array& filters,
                 const Array& features, const Epilogue& epilogue) {
  const int64_t width = filters.dim(-1), length = window.axes[2].output;
  const Array pixels = repeat_channels(images, width);
  const DepthwiseLoop& loop = loop_for(images.dtype, window.axes[2]);
  // Long lines are cut, which keeps the table small and gives every thread a share.
  const int64_t piece =
      std::min(length, std::clamp<int64_t>(1024 / window.taps(), 1, 32) * kDepthwiseOutputs);
  const int64_t height = window.axes[1].output, most_lines = lines_of_band(window);
  const int64_t pieces = ceil_div(length, piece), bands = ceil_div(height, most_lines);
  const int64_t planes = window.batch * window.axes[0].output;
  const int64_t grain = grain_for(most_lines * piece * filters.size / 4);
  parallel_for(planes * bands * pieces, grain, [&](int64_t first, int64_t last) {
    const PixelTable table(window, pixels, loop, most_lines, piece);
    for (int64_t index = first; index < last; ++index) {
      const int64_t plane = index / pieces / bands, line = index / pieces % bands * most_lines;
      const int64_t start = index % pieces * piece, lines = std::min(most_lines, height - line);
      const int64_t output = (plane * height + line) * length + start;
      table.fill(plane, line, lines, start);
      loop.run({.pixels = table.addresses.get(),
                .rows = table.rows,
                .row_length = table.row_length,
                .line_rows = table.line_rows,
                .lines = lines,
                .line_length = length,
                .outputs = std::min(piece, length - start),
                .channels = width,
                .filters = filters.at(0),
                .features = features.at(output * width),
                .epilogue = {epilogue.steps, epilogue.end, output, 0}});
    }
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
