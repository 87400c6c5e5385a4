// Convolution and pooling. Their attributes are `same`, then five numbers for each spatial axis:
// the window's size (which a convolution takes from its filters instead), its stride and dilation,
// and the padding before and after. If `same` is set, the padding is chosen as TensorFlow's "SAME".
#include "kernels/convolution.h"
#include "kernels/pooling.h"
#include "ops/epilogue.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

constexpr int kNumbersPerAxis = 5;
constexpr int64_t kLargestSetting = INT32_MAX;

struct Geometry {
  Geometry(const Call& call, const Dims& images, const Dims* filters = nullptr)
      : Geometry(call.attributes, images, filters) {}

  Geometry(const Dims& settings, const Dims& images, const Dims* filters) {
    const int spatial = (settings.size() - 1) / kNumbersPerAxis;
    require(spatial >= 1 && spatial <= 3 && settings.size() == 1 + spatial * kNumbersPerAxis,
            "a window has one to three axes");
    require(images.size() == spatial + 2, "the input must have ", spatial + 2,
            " dimensions, not shape ", images);
    checked_size(images);
    if (filters) check_filters(images, *filters);
    window.batch = images[0];
    result = images;
    if (filters) result.back() = filters->back();
    for (int i = 0; i < spatial; ++i) {
      const int64_t* given = &settings[1 + i * kNumbersPerAxis];
      Window::Axis& axis = window.axes[3 - spatial + i];
      axis = {images[i + 1], 0, filters ? (*filters)[i] : given[0], given[1], given[2], given[3]};
      for (int64_t setting : {axis.size, axis.stride, axis.dilation}) {
        require(setting > 0 && setting <= kLargestSetting,
                "window sizes, strides and dilations must be positive 32-bit integers, not ",
                setting);
      }
      for (int64_t padding : {given[3], given[4]}) {
        require(padding >= 0 && padding <= kLargestSetting,
                "padding must be a 32-bit integer of at least zero, not ", padding);
      }
      const int64_t span = axis.span();
      if (settings[0]) {
        axis.output = ceil_div(axis.input, axis.stride);
        axis.padding =
            std::max<int64_t>(0, (axis.output - 1) * axis.stride + span - axis.input) / 2;
      } else {
        const int64_t padded = axis.input + given[3] + given[4];
        axis.output = (padded - span + axis.stride) / axis.stride;
        require(axis.output >= 0, "a window of ", span, " does not fit an axis of ", padded);
      }
      result[i + 1] = axis.output;
    }
    checked_size({window.axes[0].size, window.axes[1].size, window.axes[2].size});
  }

  static void check_filters(const Dims& images, const Dims& filters) {
    require(filters.size() == images.size(), "filters must have ", images.size(),
            " dimensions, not shape ", filters);
    require(checked_size(filters) > 0, "filters of shape ", filters, " are empty");
    const int64_t channels = images.back(), per_group = filters[filters.size() - 2];
    require(channels > 0 && channels % per_group == 0, "the input's ", channels,
            " channels are no multiple of the filters' ", per_group);
    require(filters.back() % (channels / per_group) == 0, "the ", filters.back(),
            " filters cannot be shared among ", channels / per_group, " groups of channels");
  }

  void require_result(const Array& given) const {
    require(given.shape == result, "these sizes and strides give shape ", result, ", not ",
            given.shape);
  }

  Window window;
  Dims result;
};

void convolve_rule(Call& call) {
  call.declare(call.in(0).dtype, Geometry(call, call.in(0).shape, &call.in(1).shape).result);
}

void convolve_kernel(Call& call) {
  const Array &images = call.in(0), &filters = call.in(1);
  convolve(Geometry(call, images.shape, &filters.shape).window, images, filters, call.out());
}

Geometry fused_geometry(const Call& call) {
  const Dims window = product_attributes(call);
  return Geometry(window, call.in(0).shape, &call.in(1).shape);
}

void fused_convolve_rule(Call& call) {
  call.declare(call.in(0).dtype, fused_geometry(call).result);
  check_epilogue(call, call.out());
}

void fused_convolve_kernel(Call& call) {
  const FusedEpilogue epilogue(call, call.out());
  const Window window = fused_geometry(call).window;
  // A residual that nothing else reads takes the result, which so stays in the cache.
  for (int i = 2; i < call.inputs.size(); ++i) {
    if (call.expendable >> i & 1 && call.in(i).size == call.out().size &&
        stores_features_once(window, call.in(0), call.in(1)))
      call.out().buffer = call.in(i).buffer;
  }
  convolve(window, call.in(0), call.in(1), call.out(), epilogue.get());
}

void to_images_rule(Call& call) {
  call.declare(call.in(0).dtype, call.integers(2));
  Geometry(call, call.out().shape, &call.in(1).shape).require_result(call.in(0));
}

void to_images_kernel(Call& call) {
  const Array &images = call.out(), &filters = call.in(1);
  convolve_to_images(Geometry(call, images.shape, &filters.shape).window, images, filters,
                     call.in(0));
}

void to_filters_rule(Call& call) {
  call.declare(call.in(0).dtype, call.integers(2));
  Geometry(call, call.in(1).shape, &call.out().shape).require_result(call.in(0));
}

void to_filters_kernel(Call& call) {
  const Array &images = call.in(1), &filters = call.out();
  convolve_to_filters(Geometry(call, images.shape, &filters.shape).window, images, filters,
                      call.in(0));
}

void pool_rule(Call& call) {
  call.declare(call.in(0).dtype, Geometry(call, call.in(0).shape).result);
}

void positions_rule(Call& call) {
  call.declare(DType::kInt64, Geometry(call, call.in(0).shape).result);
}

void max_pool_gradient_rule(Call& call) {
  Geometry(call, call.in(1).shape).require_result(call.in(0));
  call.declare(call.in(1).dtype, call.in(1).shape);
}

void max_pool_gradient_kernel(Call& call) {
  max_unpool(Geometry(call, call.in(1).shape).window, call.in(1), call.in(0), call.out());
}

template <void (*Pool)(const Window&, const Array&, const Array&)>
void pool_kernel(Call& call) {
  Pool(Geometry(call, call.in(0).shape).window, call.in(0), call.out());
}

void unpool_rule(Call& call) {
  call.declare(call.in(0).dtype, call.integers(1));
  Geometry(call, call.out().shape).require_result(call.in(0));
}

void unpool_kernel(Call& call) {
  average_unpool(Geometry(call, call.out().shape).window, call.in(0), call.out());
}

constexpr const char* kWindow = "window*";

constexpr Definition kWindowFamily[] = {
    {"convolve", "images filters", kWindow, kFloats, convolve_rule, convolve_kernel, kWidensHalves},
    {"fused_convolve", "values*", "settings*", kWideFloats, fused_convolve_rule,
     fused_convolve_kernel},
    {"convolve_to_images", "features filters shape:index", kWindow, kFloats, to_images_rule,
     to_images_kernel, kWidensHalves},
    {"convolve_to_filters", "features images shape:index", kWindow, kFloats, to_filters_rule,
     to_filters_kernel, kWidensHalves},
    {"max_pool", "images", kWindow, kNumbers, pool_rule, pool_kernel<max_pool>, kWidensHalves},
    {"max_pool_gradient", "upstream images", kWindow, kFloats, max_pool_gradient_rule,
     max_pool_gradient_kernel, kWidensHalves},
    {"max_pool_positions", "images", kWindow, kFloats, positions_rule,
     pool_kernel<max_pool_positions>, kWidensHalves},
    {"average_pool", "images", kWindow, kFloats, pool_rule, pool_kernel<average_pool>,
     kWidensHalves},
    {"average_unpool", "pooled shape:index", kWindow, kFloats, unpool_rule, unpool_kernel,
     kWidensHalves},
};

}  // namespace

Family window_family() { return kWindowFamily; }

}  // namespace tapeflow
