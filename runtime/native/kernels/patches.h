#pragma once

#include "core/array.h"
#include "kernels/window.h"

namespace tapeflow {

// The pixels under a window, seen as a matrix with a row for each output and a column for each tap
// and channel: element (i, j) is pixels[rows[i] + columns[j]]. The matrix itself is never built.
// Images that need padding are copied once, with it.
struct Patches {
  // The columns cover the first `channels` of each pixel.
  Patches(const Window& window, const Array& images, int64_t channels);

  Array pixels;
  const Scratch<int64_t> rows, columns;
};

}  // namespace tapeflow
