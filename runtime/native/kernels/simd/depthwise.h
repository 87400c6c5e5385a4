// A depthwise convolution, on a vector of channels of several adjacent outputs at a time.
#pragma once

#include "kernels/simd/epilogue.h"

namespace tapeflow {
namespace {

// Each pixel is loaded once for a row of `Size` taps, and serves every output whose window has it.
// The next line finds most of its pixels in the first cache.
template <class T, int Size, int Stride>
[[gnu::flatten]] void depthwise_band(const DepthwiseBand& shared_band) {
  constexpr int kPixels = (kDepthwiseOutputs - 1) * Stride + Size;
  const DepthwiseBand band = shared_band;
  const int64_t channels = band.channels;
  for (int64_t first = 0; first < band.outputs; first += kDepthwiseOutputs) {
    const int64_t count = smaller(kDepthwiseOutputs, band.outputs - first);
    for_each_vector<T>(channels, [&](int64_t channel, auto read, auto write) {
      for (int64_t line = 0; line < band.lines; ++line) {
        Sums<T, kDepthwiseOutputs, 1> tile = {};
        const void* const* pixels =
            band.pixels + line * band.line_rows * band.row_length + first * Stride;
        const T* filter = static_cast<const T*>(band.filters) + channel;
        for (int64_t row = 0; row < band.rows; ++row, pixels += band.row_length) {
          Vector<T> weights[Size];
          TAPEFLOW_UNROLL
          for (int tap = 0; tap < Size; ++tap, filter += channels) weights[tap] = read(filter);
          TAPEFLOW_UNROLL
          for (int place = 0; place < kPixels; ++place) {
            Vector<T> pixel = read(static_cast<const T*>(pixels[place]) + channel);
            keep_in_register(pixel);
            tile.for_each_sum([&](Vector<T>& sum, int output, int) {
              const int tap = place - output * Stride;
              if (tap >= 0 && tap < Size) sum = multiply_add<T>(pixel, weights[tap], sum);
            });
          }
        }
        const int64_t output = line * band.line_length + first;
        tile.apply(band.epilogue, output, channel, count, read);
        tile.for_each_place(static_cast<T*>(band.features) + output * channels + channel, channels,
                            count, [&](Vector<T>& sum, T* place) { write(place, sum); });
      }
    });
  }
}

template <class T, int Size, int Stride>
constexpr DepthwiseLoop kDepthwiseLoop = {Size, Stride, depthwise_band<T, Size, Stride>};

}  // namespace
}  // namespace tapeflow
