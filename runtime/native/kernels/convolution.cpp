#include "kernels/convolution.h"

#include <cstring>

#include "core/thread_pool.h"
#include "kernels/isa.h"
#include "kernels/matmul.h"
#include "kernels/reduce.h"

namespace tapeflow {
namespace {

// The patches under a chunk of outputs are copied into the rows of a matrix that stays in cache,
// which makes each of the three convolutions a matrix product for each group of channels.
template <class T>
class Convolution {
 public:
  Convolution(const Window& window, const Array& images, const Array& filters,
              const Array& features)
      : window_(window),
        dtype_(images.dtype),
        images_(images.data<T>()),
        filters_(filters.data<T>()),
        features_(features.data<T>()),
        channels_(images.dim(-1)),
        width_(filters.dim(-1)),
        group_channels_(filters.dim(-2)),
        groups_(channels_ / group_channels_),
        group_width_(width_ / groups_),
        patch_(window.taps() * group_channels_),
        chunk_(std::clamp<int64_t>(32768 / patch_ / 48, 1, 12) * 48) {}

  void to_features() const {
    parallel_for(ceil_div(window_.outputs(), chunk_), grain_for(chunk_ * output_cost()),
                 [&](int64_t first, int64_t last) {
                   const int64_t begin = first * chunk_,
                                 end = std::min(last * chunk_, window_.outputs());
                   if (is_depthwise()) {
                     std::fill(features_ + begin * width_, features_ + end * width_, T{0});
                     return for_each_term(begin, end, filters_, [](T pixel, T weight, T& feature) {
                       feature += pixel * weight;
                     });
                   }
                   for_each_block(begin, end, [&](const Block& block) {
                     copy_patches(block);
                     multiply(dtype_,
                              {block.rows,
                               patch_,
                               group_width_,
                               {block.patches, patch_, 1},
                               {filters_ + block.column, width_, 1},
                               features_of(block),
                               width_},
                              1);
                   });
                 });
  }

  // Windows overlap within an image, so only whole images go to different threads.
  void to_images() const {
    const int64_t per_image = window_.outputs_per_image();
    parallel_for(
        window_.batch, grain_for(per_image * output_cost()), [&](int64_t first, int64_t last) {
          for (int64_t begin = first * per_image; begin < last * per_image; begin += per_image) {
            if (is_depthwise()) {
              for_each_term(begin, begin + per_image, filters_,
                            [](T& pixel, T weight, T feature) { pixel += weight * feature; });
              continue;
            }
            for_each_block(begin, begin + per_image, [&](const Block& block) {
              multiply(dtype_,
                       {block.rows,
                        group_width_,
                        patch_,
                        {features_of(block), width_, 1},
                        {filters_ + block.column, 1, width_},
                        block.patches,
                        patch_},
                       1);
              for_each_patch_pixel(block, [&](T* pixel, const T* entry) {
                for (int64_t c = 0; c < group_channels_; ++c) pixel[c] += entry[c];
              });
            });
          }
        });
  }

  // The outputs are cut into slabs by their number alone, and the slabs' sums are added last.
  void to_filters(const Array& filters) const {
    const int64_t slab = ceil_div(ceil_div(window_.outputs(), chunk_), kMostSlabs) * chunk_;
    const int64_t slabs = ceil_div(window_.outputs(), slab);
    const Array sums = Array::uninitialized(dtype_, {slabs, filters.size});
    std::fill_n(sums.data<T>(), sums.size, T{0});
    parallel_for(slabs, grain_for(slab * output_cost()), [&](int64_t first, int64_t last) {
      const Scratch<T> term(filters.size);
      for (int64_t index = first; index < last; ++index) {
        const int64_t begin = index * slab, end = std::min(begin + slab, window_.outputs());
        T* sum = sums.data<T>() + index * filters.size;
        if (is_depthwise()) {
          for_each_term(begin, end, sum,
                        [](T pixel, T& weight, T feature) { weight += pixel * feature; });
          continue;
        }
        for_each_block(begin, end, [&](const Block& block) {
          copy_patches(block);
          multiply(dtype_,
                   {patch_,
                    block.rows,
                    group_width_,
                    {block.patches, 1, patch_},
                    {features_of(block), width_, 1},
                    &term[block.column],
                    width_},
                   1);
          if (block.column + group_width_ == width_)
            float_kernels(dtype_).add(sum, term.get(), sum, filters.size, Repeat::kNeither);
        });
      }
    });
    reduce(Reducer::kSum, sums, 1, filters);
  }

 private:
  static constexpr int64_t kMostSlabs = 16;

  // One group's share of a chunk of outputs.
  struct Block {
    int64_t first, rows, channel, column;
    T* patches;
  };

  bool is_depthwise() const { return group_channels_ == 1 && groups_ > 1; }
  int64_t output_cost() const { return std::min<int64_t>(patch_ * width_ / 8 + patch_, 1 << 15); }
  T* features_of(const Block& block) const {
    return features_ + block.first * width_ + block.column;
  }

  template <class Visit>
  void for_each_block(int64_t begin, int64_t end, const Visit& visit) const {
    const Scratch<T> patches(std::min(chunk_, end - begin) * patch_);
    for (int64_t first = begin; first < end; first += chunk_) {
      for (int64_t group = 0; group < groups_; ++group) {
        visit(Block{first, std::min(chunk_, end - first), group * group_channels_,
                    group * group_width_, patches.get()});
      }
    }
  }

  template <class Visit>
  void for_each_patch_pixel(const Block& block, const Visit& visit) const {
    for (int64_t row = 0; row < block.rows; ++row) {
      window_.for_each_tap(block.first + row, [&](int64_t tap, int64_t position) {
        visit(images_ + position * channels_ + block.channel,
              block.patches + row * patch_ + tap * group_channels_);
      });
    }
  }

  void copy_patches(const Block& block) const {
    std::fill_n(block.patches, block.rows * patch_, T{0});
    if (group_channels_ == 1)
      return for_each_patch_pixel(block, [](const T* pixel, T* entry) { *entry = *pixel; });
    for_each_patch_pixel(block, [&](const T* pixel, T* entry) {
      std::memcpy(entry, pixel, group_channels_ * sizeof(T));
    });
  }

  // A depthwise convolution's products would be slivers, so its terms are visited directly.
  template <class Visit>
  void for_each_term(int64_t begin, int64_t end, T* filters, const Visit& visit) const {
    const int64_t channels = channels_, copies = group_width_;
    for (int64_t output = begin; output < end; ++output) {
      window_.for_each_tap(output, [&](int64_t tap, int64_t position) {
        T *pixels = images_ + position * channels, *weights = filters + tap * width_,
          *features = features_ + output * width_;
        if (copies == 1) {
          for (int64_t c = 0; c < channels; ++c) visit(pixels[c], weights[c], features[c]);
          return;
        }
        for (int64_t c = 0; c < channels; ++c) {
          for (int64_t f = c * copies; f < (c + 1) * copies; ++f)
            visit(pixels[c], weights[f], features[f]);
        }
      });
    }
  }

  const Window& window_;
  const DType dtype_;
  T *const images_, *const filters_, *const features_;
  const int64_t channels_, width_, group_channels_, groups_, group_width_, patch_, chunk_;
};

void clear(const Array& x) { std::memset(x.at(0), 0, x.bytes()); }

}  // namespace

void convolve(const Window& window, const Array& images, const Array& filters,
              const Array& features) {
  if (images.size == 0) return clear(features);
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    Convolution<T>(window, images, filters, features).to_features();
  });
}

void convolve_to_images(const Window& window, const Array& images, const Array& filters,
                        const Array& features) {
  clear(images);
  if (features.size == 0) return;
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    Convolution<T>(window, images, filters, features).to_images();
  });
}

void convolve_to_filters(const Window& window, const Array& images, const Array& filters,
                         const Array& features) {
  if (images.size == 0 || features.size == 0) return clear(filters);
  visit<kWideFloats>(images.dtype, [&]<class T>(T) {
    Convolution<T>(window, images, filters, features).to_filters(filters);
  });
}

}  // namespace tapeflow
