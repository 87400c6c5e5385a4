// Winograd's F(2x2, 3x3): a patch of 2 x 2 outputs takes 16 multiplications for each channel and
// feature, in place of 36. The larger patches would save more, but they lose digits and let a pixel
// disturb outputs whose windows do not have it.
//
// Pixels and filters are each transformed to 16 planes, which are multiplied as matrices. Filters
// are transformed a block at a time, in the cache, which is quicker than reading a stored
// transform.
#pragma once

#include "kernels/simd/product.h"

namespace tapeflow {
namespace {

class Winograd {
  using V = Vector<float>;
  static constexpr int64_t L = kLanes<float>, W = kTileColumns<float>, kPlanes = 16;
  // A gap after each plane keeps them in different sets of the cache.
  static constexpr int64_t kGap = 16, kFilterPlane = kWinogradFilterBlock + kGap;

 public:
  Winograd(const WinogradBlock& block, void* scratch)
      : b_(block),
        depth_(even_piece((b_.channels + L - 1) / L * L, kWinogradFilterBlock / W, L)),
        pixel_plane_(b_.patches * depth_ + kGap),
        sum_plane_(b_.patches * W + kGap),
        filters_(static_cast<float*>(scratch)),
        sums_(filters_ + kPlanes * kFilterPlane),
        pixels_(sums_ + kPlanes * sum_plane_) {
    fill_multiples(rows_, b_.patches, depth_);
    fill_multiples(terms_, depth_, 1);
  }

  bool run() {
    transform_pixels();
    const int64_t end = b_.first_feature + b_.feature_count;
    for (int64_t feature = b_.first_feature; feature < end; feature += W) {
      for (int64_t channel = 0; channel < b_.channels; channel += depth_) {
        const Span channels = {channel, smaller(depth_, b_.channels - channel)};
        const bool is_last = channel + depth_ >= b_.channels;
        transform_filters(channels, feature);
        multiply_planes(channels, feature,
                        is_last ? filters_at(0, feature + W < end ? feature + W : b_.first_feature)
                                : filters_at(channel + depth_, feature));
      }
      if (!transform_sums(feature)) return false;
    }
    return true;
  }

 private:
  struct Patch {
    int64_t image, y, x;  // Of its first output.
  };

  Patch first_patch() const {
    const int64_t across = (b_.x.output + 1) / 2, down = (b_.y.output + 1) / 2;
    return {b_.first_patch / across / down, b_.first_patch / across % down * 2,
            b_.first_patch % across * 2};
  }

  void advance(Patch& patch) const {
    if ((patch.x += 2) < b_.x.output) return;
    patch.x = 0;
    if ((patch.y += 2) < b_.y.output) return;
    patch.y = 0;
    ++patch.image;
  }

  int64_t columns_at(int64_t feature) const { return smaller(W, b_.features - feature); }

  MatrixView filters_at(int64_t channel, int64_t feature) const {
    if (!b_.packed) return {b_.filters + channel * b_.features + feature, b_.features, 1};
    const int64_t stride = packed_row_length<float>(columns_at(feature));
    return {b_.packed + feature * 9 * b_.channels + channel * stride, stride, 1};
  }

  const float* pixel_at(int64_t image, int64_t y, int64_t x) const {
    y -= b_.y.padding, x -= b_.x.padding;
    if (y < 0 || y >= b_.y.input || x < 0 || x >= b_.x.input) return b_.zeros;
    return b_.images + ((image * b_.y.input + y) * b_.x.input + x) * b_.channels;
  }

  TAPEFLOW_INLINE static void mix_pixels(V& a, V& b, V& c, V& d) {
    const V second = b;
    a -= c, b += c, c -= second, d = second - d;
  }

  // The last takes the place of `c`, which is the third tap.
  TAPEFLOW_INLINE static void mix_taps(V& a, V& b, V& c, V& last) {
    const V half_ends = (a + c) * 0.5f, middle = b;
    last = c;
    b = multiply_add<float>(middle, splat(0.5f), half_ends);
    c = multiply_add<float>(middle, splat(-0.5f), half_ends);
  }

  TAPEFLOW_INLINE static void store_planes(const V (&values)[kPlanes], float* place,
                                           int64_t stride) {
    TAPEFLOW_UNROLL
    for (int plane = 0; plane < kPlanes; ++plane) store(place + plane * stride, values[plane]);
  }

  [[gnu::noinline, gnu::flatten]] void transform_pixels() const {
    const int64_t plane = pixel_plane_;
    Patch patch = first_patch();
    for (int64_t index = 0; index < b_.patches; ++index, advance(patch)) {
      const float* sources[kPlanes];
      for (int i = 0; i < kPlanes; ++i)
        sources[i] = pixel_at(patch.image, patch.y + i / 4, patch.x + i % 4);
      float* target = pixels_ + index * depth_;
      for (int64_t first = 0; first < b_.channels; first += depth_, target += kPlanes * plane) {
        for_each_vector<float>(smaller(depth_, b_.channels - first),
                               [&](int64_t c, auto read, auto) {
                                 V d[kPlanes];
                                 TAPEFLOW_UNROLL
                                 for (int i = 0; i < kPlanes; ++i)
                                   d[i] = read(sources[i] + first + c);
                                 TAPEFLOW_UNROLL
                                 for (int i = 0; i < 4; ++i)
                                   mix_pixels(d[i], d[4 + i], d[8 + i], d[12 + i]);
                                 TAPEFLOW_UNROLL
                                 for (int i = 0; i < kPlanes; i += 4)
                                   mix_pixels(d[i], d[i + 1], d[i + 2], d[i + 3]);
                                 store_planes(d, target + c, plane);
                               });
      }
    }
  }

  [[gnu::noinline, gnu::flatten]] void transform_filters(Span channels, int64_t feature) const {
    const MatrixView source = filters_at(channels.first, feature);
    const int64_t tap_stride = b_.channels * source.row_stride, columns = columns_at(feature);
    float* const target = filters_;
    for (int64_t c = 0; c < channels.count; ++c) {
      for_each_vector<float>(columns, [&](int64_t column, auto read, auto) {
        const float* const first = element<float>(source, c, column);
        V g[kPlanes];
        TAPEFLOW_UNROLL
        for (int tap = 0; tap < 9; ++tap) g[tap / 3 * 4 + tap % 3] = read(first + tap * tap_stride);
        TAPEFLOW_UNROLL
        for (int i = 0; i < 3; ++i) mix_taps(g[i], g[4 + i], g[8 + i], g[12 + i]);
        TAPEFLOW_UNROLL
        for (int i = 0; i < kPlanes; i += 4) mix_taps(g[i], g[i + 1], g[i + 2], g[i + 3]);
        store_planes(g, target + c * W + column, kFilterPlane);
      });
    }
  }

  // Each plane's product asks for half a tap of the next filters. The addresses need not be valid.
  Lookahead ahead_of(const MatrixView& filters, int64_t plane) const {
    const int64_t tiles = (b_.patches + kTileRows - 1) / kTileRows, rounds = (depth_ + 1) / 2;
    const int64_t row_bytes = filters.row_stride * int64_t{sizeof(float)};
    const int64_t first_row = plane / 2 * b_.channels + plane % 2 * depth_ / 2;
    const int64_t step = depth_ / 2 * row_bytes / (tiles * rounds) + 1;
    return Lookahead::even(reinterpret_cast<uintptr_t>(filters.data) + first_row * row_bytes, step,
                           rounds * step, tiles);
  }

  void multiply_planes(Span channels, int64_t feature, const MatrixView& next_filters) {
    for (int64_t plane = 0; plane < kPlanes; ++plane) {
      Panel<float> panel = {
          .a = pixels_ + (channels.first / depth_ * kPlanes + plane) * pixel_plane_,
          .rows = rows_,
          .terms = terms_,
          .depth = channels.count,
          .columns = packed_row_length<float>(columns_at(feature)),
          .b = filters_ + plane * kFilterPlane,
          .b_row_stride = W,
          .c = sums_ + plane * sum_plane_,
          .c_row_stride = W,
          .accumulates = channels.first > 0,
          .epilogue = {},
          .ahead = ahead_of(next_filters, plane)};
      multiply_panel(panel, b_.patches);
    }
  }

  // False if an output is not finite.
  [[gnu::noinline, gnu::flatten]] bool transform_sums(int64_t feature) const {
    const int64_t columns = columns_at(feature), plane = sum_plane_;
    alignas(kVectorBytes) float lines[2][2 * kWinogradPatches][W];
    V zero_if_finite = {};
    Patch patch = first_patch();
    for (int64_t index = 0; index < b_.patches;) {
      const Patch start = patch;
      int64_t length = 0;
      do {
        for (int64_t column = 0; column < columns; column += L) {
          const float* const sums = sums_ + index * W + column;
          V halves[2][4];
          TAPEFLOW_UNROLL
          for (int i = 0; i < 4; ++i) {
            const V second = load(sums + (4 + i) * plane), third = load(sums + (8 + i) * plane);
            halves[0][i] = load(sums + i * plane) + (second + third);
            halves[1][i] = (second - third) - load(sums + (12 + i) * plane);
          }
          V total = {};
          TAPEFLOW_UNROLL
          for (int y = 0; y < 2; ++y) {
            const V* const m = halves[y];
            const V left = m[0] + (m[1] + m[2]), right = (m[1] - m[2]) - m[3];
            store(&lines[y][length][column], left);
            store(&lines[y][length + 1][column], right);
            total += left + right;
          }
          zero_if_finite += total * 0.0f;
        }
        length += 2;
        advance(patch);
      } while (++index < b_.patches && patch.x > 0);
      for (int64_t y = start.y; y < smaller(start.y + 2, b_.y.output); ++y) {
        const int64_t row = (start.image * b_.y.output + y) * b_.x.output + start.x;
        finish_rows<float>({b_.epilogue.steps, b_.epilogue.end, row, feature}, lines[y - start.y],
                           W, b_.out + row * b_.features + feature, b_.features,
                           smaller(length, b_.x.output - start.x), columns);
      }
    }
    return !has_any<float>(zero_if_finite != 0.0f);
  }

  const WinogradBlock b_;
  const int64_t depth_, pixel_plane_, sum_plane_;
  float *const filters_, *const sums_, *const pixels_;
  int64_t rows_[kWinogradPatches], terms_[kWinogradFilterBlock / W];
};

bool winograd_block(const WinogradBlock& block, void* scratch) {
  return Winograd(block, scratch).run();
}

}  // namespace
}  // namespace tapeflow
