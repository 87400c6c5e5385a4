#pragma once

#include <algorithm>

#include "core/shape.h"

namespace tapeflow {

// A window that slides over a batch of images with up to three spatial axes and channels last.
// A position numbers a pixel over the whole batch, and a tap numbers a pixel of the window.
struct Window {
  struct Axis {
    int64_t origin(int64_t index) const { return index * stride - padding; }
    int64_t span() const { return (size - 1) * dilation + 1; }
    // How many taps of an output lie before an input pixel.
    int64_t taps_before(int64_t index, int64_t pixel) const {
      const int64_t gap = std::max<int64_t>(0, pixel - origin(index));
      return std::min(size, dilation == 1 ? gap : ceil_div(gap, dilation));
    }

    int64_t input = 1, output = 1, size = 1, stride = 1, dilation = 1, padding = 0;
  };

  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }
  int64_t outputs_per_image() const { return axes[0].output * axes[1].output * axes[2].output; }
  int64_t inputs_per_image() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t outputs() const { return batch * outputs_per_image(); }

  // Calls `visit(tap, input_position)` for the taps of an output that do not fall on padding.
  template <class Visit>
  void for_each_tap(int64_t output_position, const Visit& visit) const {
    int64_t origin[3], first[3], last[3];
    for (int i = 2; i >= 0; --i) {
      const Axis& axis = axes[i];
      const int64_t index = output_position % axis.output;
      output_position /= axis.output;
      origin[i] = axis.origin(index);
      first[i] = axis.taps_before(index, 0);
      last[i] = axis.taps_before(index, axis.input);
    }
    for (int64_t d = first[0]; d < last[0]; ++d) {
      const int64_t plane = output_position * axes[0].input + origin[0] + d * axes[0].dilation;
      for (int64_t h = first[1]; h < last[1]; ++h) {
        const int64_t row = plane * axes[1].input + origin[1] + h * axes[1].dilation;
        for (int64_t w = first[2]; w < last[2]; ++w) {
          visit((d * axes[1].size + h) * axes[2].size + w,
                row * axes[2].input + origin[2] + w * axes[2].dilation);
        }
      }
    }
  }

  // Calls `visit(output_position, count)` for runs that cover the lines [first, last) of outputs
  // along the last axis. Within a run, the same taps fall on padding.
  template <class Visit>
  void for_each_run(int64_t first, int64_t last, const Visit& visit) const {
    const Axis& axis = axes[2];
    const int64_t room = axis.input + axis.padding - axis.span();
    const int64_t inner_end = room < 0 ? 0 : std::min(axis.output, room / axis.stride + 1);
    for (int64_t line = first; line < last; ++line) {
      for (int64_t i = 0, count; i < axis.output; i += count) {
        count = axis.origin(i) >= 0 && i < inner_end ? inner_end - i : 1;
        visit(line * axis.output + i, count);
      }
    }
  }

  int64_t batch = 0;
  Axis axes[3];
};

}  // namespace tapeflow
