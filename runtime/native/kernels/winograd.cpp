#include "kernels/winograd.h"

#include <atomic>
#include <vector>

#include "core/thread_pool.h"
#include "kernels/isa.h"
#include "kernels/packing.h"

namespace tapeflow {
namespace {

int64_t patch_count(const Window& window) {
  return window.batch * ceil_div(window.axes[1].output, 2) * ceil_div(window.axes[2].output, 2);
}

// The transforms pay only when each of their results is used often.
bool suits_winograd(const Window& window, const Array& images, const Array& filters) {
  const auto is_dense_three = [](const Window::Axis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return images.dtype == DType::kFloat32 && images.rank() == 4 && is_dense_three(window.axes[1]) &&
         is_dense_three(window.axes[2]) && filters.dim(-2) == images.dim(-1) &&
         std::min(filters.dim(-2), filters.dim(-1)) >= 32 && patch_count(window) >= 12 &&
         window.outputs() >= 3 * patch_count(window);
}

}  // namespace

bool convolve_by_winograd(const Window& window, const Array& images, const Array& filters,
                          const Array& features, const Epilogue& epilogue) {
  if (!suits_winograd(window, images, filters)) return false;
  const int64_t channels = filters.dim(-2), width = filters.dim(-1), patches = patch_count(window);
  const std::vector<float> zeros(channels);
  const auto axis = [&](int i) {
    return WinogradBlock::Axis{window.axes[i].input, window.axes[i].output, window.axes[i].padding};
  };
  const void* packed = packed_copy(filters, {filters.at(0), width, 1}, 9 * channels, width).data;

  // Threads share the patches if there are enough, and else the features, so that each transforms
  // only its own filters.
  const int64_t threads = thread_count(), panel = kernels().float32.panel_width;
  const int64_t panels = ceil_div(width, panel), fewest = ceil_div(patches, kWinogradPatches);
  const int64_t across = fewest >= 2 * threads ? 1 : std::min(threads, panels);
  const int64_t sharers = ceil_div(threads, across);
  const int64_t down = std::min(patches, ceil_div(fewest, sharers) * sharers);
  std::atomic<bool> is_finite{true};
  parallel_for(down * across, 1, [&](int64_t first, int64_t last) {
    // Each block of channels is filled up to whole vectors, which cannot double them.
    const Scratch<float> scratch(16 * (kWinogradFilterBlock + kWinogradPatches * panel + 32 +
                                       (kWinogradPatches + 1) * 2 * channels));
    for (int64_t index = first; index < last && is_finite; ++index) {
      const auto patch_at = [&](int64_t part) {
        return part * (patches / down) + std::min(part, patches % down);
      };
      const auto feature_at = [&](int64_t part) {
        return std::min(width, part * panels / across * panel);
      };
      const int64_t row = index % down, column = index / down;
      const WinogradBlock block = {.images = images.data<float>(),
                                   .zeros = zeros.data(),
                                   .filters = filters.data<float>(),
                                   .packed = static_cast<const float*>(packed),
                                   .out = features.data<float>(),
                                   .y = axis(1),
                                   .x = axis(2),
                                   .channels = channels,
                                   .features = width,
                                   .first_patch = patch_at(row),
                                   .patches = patch_at(row + 1) - patch_at(row),
                                   .first_feature = feature_at(column),
                                   .feature_count = feature_at(column + 1) - feature_at(column),
                                   .epilogue = epilogue};
      if (!kernels().winograd(block, scratch.get())) is_finite = false;
    }
  });
  return is_finite;
}

}  // namespace tapeflow
