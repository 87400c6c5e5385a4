#include "bindings/narrowing.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <utility>

#include "kernels/cast.h"

namespace tapeflow {
namespace {

template <class T>
std::string spelled(T number) {
  if constexpr (std::is_integral_v<T>) {
    return std::to_string(number);
  } else {
    char text[32];
    std::snprintf(text, sizeof text, "%.*g", std::numeric_limits<T>::digits10, double{number});
    return text;
  }
}

// Null if there is none. The first pass has no branches, so that it is vectorized.
template <class T, class Predicate>
const T* find_rare(const Array& x, Predicate is_sought) {
  const T *first = x.data<T>(), *last = first + x.size;
  T found = 0;
  for (const T* each = first; each != last; ++each) found = is_sought(*each) ? 1 : found;
  return found ? std::find_if(first, last, is_sought) : nullptr;
}

template <class T>
void require_float_range(const Array& x, const DTypeInfo& to, Role role) {
  // Half a step above the highest value, rounding turns to infinity.
  const double limit = std::ldexp(1 - std::ldexp(0.5, -to.digits), to.max_exponent);
  const auto overflows = [limit](T number) {
    constexpr double kLargest = std::numeric_limits<double>::max();
    const double size = std::abs(static_cast<double>(number));
    return (size >= limit) & (size <= kLargest);
  };
  if (limit <= static_cast<double>(std::numeric_limits<T>::max())) {
    if (const T* number = find_rare<T>(x, overflows)) throw Misfit(spelled(*number), to.dtype);
  }
  if (role == Role::kOperand && x.size == 1) {
    const double size = std::abs(static_cast<double>(*x.data<T>()));
    if (size > 0 && size < std::ldexp(4, -to.max_exponent))
      throw Misfit(spelled(*x.data<T>()), to.dtype);
  }
}

template <class T>
void require_integer_range(const Array& x, const DTypeInfo& to) {
  const uint64_t highest = ~uint64_t{0} >> (64 - to.digits);
  const int64_t lowest = to.kind == DTypeKind::kSigned ? static_cast<int64_t>(~highest) : 0;
  const T* outlier = nullptr;
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const T low = std::in_range<T>(lowest) ? static_cast<T>(lowest) : Limits::min();
    const T high = std::in_range<T>(highest) ? static_cast<T>(highest) : Limits::max();
    outlier = find_rare<T>(x, [=](T number) { return (number < low) | (number > high); });
  } else {
    if (const T* number = find_rare<T>(x, [](T each) { return each != std::trunc(each); })) {
      fail(ErrorKind::kType, "cannot convert ", spelled(*number), " to ", to.dtype,
           " without changing it; use tf.cast to change a dtype");
    }
    const T low = static_cast<T>(lowest), end = std::ldexp(T{1}, to.digits);
    outlier = find_rare<T>(x, [=](T number) { return (number < low) | (number >= end); });
  }
  if (outlier) throw Misfit(spelled(*outlier), to.dtype);
}

}  // namespace

Misfit::Misfit(const std::string& number, DType dtype)
    : Error(ErrorKind::kValue, number + " is out of the range of " + name_of(dtype) +
                                   "; use a wider dtype, or tf.cast to " +
                                   (is_floating(dtype) ? "make it infinite" : "force it")),
      dtype(dtype) {}

Array narrowed(const Array& x, DType dtype, Role role) {
  const bool is_truth = dtype == DType::kBool && role == Role::kValue;
  if (x.dtype != dtype && dtype != DType::kFloat64 && !is_truth) {
    const Array source = contains(kHalves, x.dtype) ? cast(x, DType::kFloat32) : x;
    visit<kAnyDType>(source.dtype, [&]<class T>(T) {
      is_floating(dtype) ? require_float_range<T>(source, info_of(dtype), role)
                         : require_integer_range<T>(source, info_of(dtype));
    });
  }
  return cast(x, dtype);
}

}  // namespace tapeflow
