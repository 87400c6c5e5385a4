// A depthwise convolution, on a vector of channels of several adjacent outputs at a time.
#pragma once

#include "kernels/simd/epilogue.h"

namespace tapeflow {
namespace {

// A tile reads and writes more runs of memory than the CPU follows by itself, so it asks for their
// later channels. The address need not be valid.
TAPEFLOW_INLINE void ask_for_later_channels(const void* place) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(place) + 128));
}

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
        const int64_t new_rows = line == 0 ? band.rows : band.line_rows;
        for (int64_t row = 1; row <= new_rows; ++row) {
          TAPEFLOW_UNROLL
          for (int place = 0; place < kPixels; ++place)
            ask_for_later_channels(static_cast<const T*>(pixels[place - row * band.row_length]) +
                                   channel);
        }
        for (int64_t tap = 1; line + first == 0 && tap <= band.rows * Size; ++tap)
          ask_for_later_channels(filter - tap * channels);
        const int64_t output = line * band.line_length + first;
        tile.apply(band.epilogue, output, channel, count, read);
        tile.for_each_place(static_cast<T*>(band.features) + output * channels + channel, channels,
                            count, [&](Vector<T>& sum, T* place) {
                              ask_for_later_channels(place);
                              write(place, sum);
                            });
      }
    });
  }
}

template <class T, int Size, int Stride>
constexpr DepthwiseLoop kDepthwiseLoop = {Size, Stride, depthwise_band<T, Size, Stride>};

}  // namespace
}  // namespace tapeflow
