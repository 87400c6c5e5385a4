#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "kernels/reduce.h"
#include "kernels/softmax.h"
#include "ops/families.h"

namespace tapeflow {
namespace {

uint64_t reduced_axes(const Call& call) {
  uint64_t axes = 0;
  for (int i = 1; i < call.attributes.size(); ++i) {
    const int axis = normalize_axis(call.attributes[i], call.in(0).rank());
    require(!(axes >> axis & 1), "axis ", axis, " is given twice");
    axes |= uint64_t{1} << axis;
  }
  return axes;
}

void reduce_rule(Call& call) {
  const Array& x = call.in(0);
  const uint64_t axes = reduced_axes(call);
  const bool keeps_dims = call.attributes[0];
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = axes >> axis & 1;
    if (!is_reduced || keeps_dims) shape.push_back(is_reduced ? 1 : x.shape[axis]);
  }
  call.declare(x.dtype, shape);
}

constexpr const char* kReduceAttributes = "keepdims axes*";

template <Reducer Kind>
constexpr Definition reduction(const char* name, DTypeSet dtypes) {
  const auto kernel = [](Call& call) { reduce(Kind, call.in(0), reduced_axes(call), call.out()); };
  return {name, "x", kReduceAttributes, dtypes, reduce_rule, kernel, kWidensHalves};
}

void mean_kernel(Call& call) { reduce_mean(call.in(0), reduced_axes(call), call.out()); }

const Primitive &square_primitive = primitive_named("square"),
                &abs_primitive = primitive_named("abs"),
                &divide_primitive = primitive_named("divide"),
                &max_primitive = primitive_named("reduce_max");

// If a sum of squares has left the range, the elements are first divided by their largest.
template <class T>
void norm_of(Call& call) {
  const Array& x = call.in(0);
  const std::span<T> results(call.out().data<T>(), call.out().size);
  const auto sum_squares = [&](const Array& terms) {
    reduce(Reducer::kSum, square_primitive.run({&terms}, {}), reduced_axes(call), call.out());
  };
  using Limits = std::numeric_limits<T>;
  const auto is_safe = [](T sum) {
    return sum >= Limits::min() / Limits::epsilon() && sum <= Limits::max();
  };
  sum_squares(x);
  if (std::all_of(results.begin(), results.end(), is_safe)) {
    for (T& result : results) result = std::sqrt(result);
    return;
  }
  Dims keeping_dims = call.attributes;
  keeping_dims[0] = true;
  const Array magnitudes = abs_primitive.run({&x}, {}),
              peaks = max_primitive.run({&magnitudes}, keeping_dims);
  const std::span<T> scales(peaks.data<T>(), peaks.size);
  for (T& scale : scales) scale = scale > 0 && std::isfinite(scale) ? scale : 1;
  sum_squares(divide_primitive.run({&x, &peaks}, {}));
  for (size_t i = 0; i < results.size(); ++i) results[i] = std::sqrt(results[i]) * scales[i];
}

void norm_kernel(Call& call) {
  visit<kWideFloats>(call.in(0).dtype, [&]<class T>(T) { norm_of<T>(call); });
}

int axis_of(const Call& call) { return normalize_axis(call.attributes[0], call.in(0).rank()); }

template <bool Largest>
constexpr Definition arg_reduction(const char* name) {
  const auto rule = [](Call& call) {
    const Dims& input = call.in(0).shape;
    const int axis = axis_of(call);
    require(input[axis] > 0, "axis ", axis, " is empty");
    Dims shape = input.slice(0, axis);
    shape.append(input.from(axis + 1));
    call.declare(DType::kInt64, shape);
  };
  const auto kernel = [](Call& call) {
    arg_extreme(Largest, call.in(0), axis_of(call), call.out());
  };
  return {name, "x", "axis", kReals, rule, kernel, kWidensHalves};
}

template <Reducer Kind>
constexpr Definition cumulative(const char* name) {
  const auto rule = [](Call& call) {
    axis_of(call);
    like_first_operand(call);
  };
  const auto kernel = [](Call& call) {
    scan(Kind, call.in(0), axis_of(call), call.attributes[1], call.attributes[2], call.out());
  };
  return {name, "x", "axis exclusive reverse", kNumbers, rule, kernel, kWidensHalves};
}

template <bool Logarithmic>
constexpr Definition normalization(const char* name) {
  const auto rule = [](Call& call) {
    require(call.in(0).rank() > 0, "logits must have at least one dimension");
    like_first_operand(call);
  };
  const auto kernel = [](Call& call) { softmax(Logarithmic, call.in(0), call.out()); };
  return {name, "logits", "", kFloats, rule, kernel, kWidensHalves};
}

// The logits and the labels are the last two operands.
void check_labels(const Call& call) {
  const Array &logits = call.in(call.inputs.size() - 2), &labels = call.in(call.inputs.size() - 1);
  require(logits.rank() > 0 && labels.shape == logits.shape.slice(0, logits.rank() - 1),
          "logits of shape ", logits.shape, " need one label for each row, not shape ",
          labels.shape);
}

void cross_entropy_rule(Call& call) {
  check_labels(call);
  call.declare(call.in(0).dtype, call.in(1).shape);
}

void cross_entropy_kernel(Call& call) { sparse_cross_entropy(call.in(0), call.in(1), call.out()); }

void cross_entropy_gradient_rule(Call& call) {
  check_labels(call);
  require(call.in(0).shape == call.in(2).shape, "the gradient has shape ", call.in(0).shape,
          ", but the labels ", call.in(2).shape);
  call.declare(call.in(1).dtype, call.in(1).shape);
}

void cross_entropy_gradient_kernel(Call& call) {
  sparse_cross_entropy_gradient(call.in(0), call.in(1), call.in(2), call.out());
}

constexpr Definition kReductionFamily[] = {
    reduction<Reducer::kSum>("reduce_sum", kNumbers),
    reduction<Reducer::kProduct>("reduce_prod", kNumbers),
    reduction<Reducer::kMax>("reduce_max", kNumbers),
    reduction<Reducer::kMin>("reduce_min", kNumbers),
    reduction<Reducer::kMax>("reduce_any", kBools),
    reduction<Reducer::kMin>("reduce_all", kBools),
    {"reduce_mean", "x", kReduceAttributes, kFloats, reduce_rule, mean_kernel, kWidensHalves},
    {"reduce_norm", "x", kReduceAttributes, kFloats, reduce_rule, norm_kernel, kWidensHalves},
    arg_reduction<true>("argmax"),
    arg_reduction<false>("argmin"),
    cumulative<Reducer::kSum>("cumsum"),
    cumulative<Reducer::kProduct>("cumprod"),
    normalization<false>("softmax"),
    normalization<true>("log_softmax"),
    {"sparse_cross_entropy", "logits labels:index", "", kFloats, cross_entropy_rule,
     cross_entropy_kernel, kWidensHalves},
    {"sparse_cross_entropy_gradient", "upstream logits labels:index", "", kFloats,
     cross_entropy_gradient_rule, cross_entropy_gradient_kernel, kWidensHalves},
};

}  // namespace

Family reduction_family() { return kReductionFamily; }

}  // namespace tapeflow
