#include "kernels/patches.h"

#include <cstring>

#include "core/thread_pool.h"

namespace tapeflow {
namespace {

int64_t reach_of(const Window::Axis& axis) { return (axis.output - 1) * axis.stride + axis.span(); }

bool needs_padding(const Window::Axis& axis) {
  return axis.padding != 0 || reach_of(axis) > axis.input;
}

// An axis of the padded copy. If that is shorter, it holds just the taps of each output in turn, so
// a vast stride or dilation costs no memory.
struct PaddedAxis {
  explicit PaddedAxis(const Window::Axis& axis)
      : source(axis), is_unrolled(axis.output * axis.size < reach_of(axis)), copy(axis) {
    copy.padding = 0;
    if (is_unrolled) copy.stride = axis.size, copy.dilation = 1;
    copy.input = reach_of(copy);
  }

  // The pixel of the images at a place in the copy, or -1 for padding.
  int64_t pixel(int64_t place) const {
    const int64_t found =
        is_unrolled ? source.origin(place / source.size) + place % source.size * source.dilation
                    : place - source.padding;
    return found >= 0 && found < source.input ? found : -1;
  }

  Window::Axis source;
  bool is_unrolled;
  Window::Axis copy;
};

void pad_line(const PaddedAxis& axis, int64_t pixel_bytes, const char* source, char* target) {
  const int64_t length = axis.copy.input;
  for (int64_t place = 0, count; place < length; place += count) {
    const int64_t pixel = axis.pixel(place);
    count = pixel < 0 || axis.is_unrolled ? 1 : std::min(length - place, axis.source.input - pixel);
    if (pixel < 0) {
      std::memset(target + place * pixel_bytes, 0, pixel_bytes);
    } else {
      std::memcpy(target + place * pixel_bytes, source + pixel * pixel_bytes, count * pixel_bytes);
    }
  }
}

// Also changes the window to one that reads the same values from the copy, with no padding.
Array padded_copy(Window& window, const Array& images) {
  const PaddedAxis depth(window.axes[0]), height(window.axes[1]), width(window.axes[2]);
  const int64_t channels = images.dim(-1), pixel_bytes = channels * size_of(images.dtype);
  const int64_t planes = depth.copy.input, lines = height.copy.input,
                line_size = width.copy.input * channels;
  Array copy =
      Array::uninitialized(images.dtype, {window.batch, planes, lines, width.copy.input, channels});
  parallel_for(copy.size / line_size, grain_for(line_size + 64), [&](int64_t first, int64_t last) {
    for (int64_t line = first; line < last; ++line) {
      const int64_t plane = line / lines, d = depth.pixel(plane % planes),
                    h = height.pixel(line % lines);
      char* target = copy.at(line * line_size);
      if (d < 0 || h < 0) {
        std::memset(target, 0, width.copy.input * pixel_bytes);
      } else {
        const int64_t source_line =
            (plane / planes * depth.source.input + d) * height.source.input + h;
        pad_line(width, pixel_bytes, images.at(source_line * width.source.input * channels),
                 target);
      }
    }
  });
  window = {window.batch, {depth.copy, height.copy, width.copy}};
  return copy;
}

// The offsets of the points of a grid, in row-major order.
void fill_grid(int64_t* table, const Dims& counts, const Dims& steps) {
  int64_t filled = 1;
  table[0] = 0;
  for (int axis = counts.size() - 1; axis >= 0; filled *= counts[axis--]) {
    for (int64_t i = 1, count = counts[axis], step = steps[axis]; i < count; ++i) {
      int64_t* __restrict next = table + i * filled;
      for (int64_t j = 0; j < filled; ++j) next[j] = table[j] + i * step;
    }
  }
}

}  // namespace

Patches::Patches(const Window& given, const Array& images, int64_t channels)
    : rows(given.outputs()), columns(given.taps() * channels) {
  Window window = given;
  pixels = std::any_of(window.axes, window.axes + 3, needs_padding) ? padded_copy(window, images)
                                                                    : images;
  const auto& [depth, height, width] = window.axes;
  const int64_t pixel = images.dim(-1), line = width.input * pixel, plane = height.input * line;
  // A step that is never taken may be vast, so each is capped to keep the products in range.
  const auto capped = [](int64_t step, const Window::Axis& axis) {
    return std::min(step, axis.input);
  };
  fill_grid(rows.get(), {window.batch, depth.output, height.output, width.output},
            {depth.input * plane, capped(depth.stride, depth) * plane,
             capped(height.stride, height) * line, capped(width.stride, width) * pixel});
  fill_grid(columns.get(), {depth.size, height.size, width.size, channels},
            {capped(depth.dilation, depth) * plane, capped(height.dilation, height) * line,
             capped(width.dilation, width) * pixel, 1});
}

}  // namespace tapeflow
