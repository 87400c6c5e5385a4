#include "bindings/narrowing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>
#include <span>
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

template <class T, class Predicate>
const T* first_where(const Array& x, Predicate is_sought) {
  const T *last = x.data<T>() + x.size,
          *found = std::find_if(x.data<T>(), x.data<T>() + x.size, is_sought);
  return found == last ? nullptr : found;
}

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Unlike a search, this is vectorized with the baseline's instructions. It spares most searches.
template <class T, class Function>
BitsOf<T> union_of_bits(const Array& x, Function bits_of) {
  BitsOf<T> bits = 0;
  for (const T number : std::span(x.data<T>(), x.size)) bits |= bits_of(number);
  return bits;
}

// Infinities and NaN count too.
template <class T>
bool has_magnitude_above(const Array& x, T limit) {
  constexpr BitsOf<T> kSign = BitsOf<T>{1} << (8 * sizeof(T) - 1);
  const auto room = [most = std::bit_cast<BitsOf<T>>(limit)](T number) {
    return most - (std::bit_cast<BitsOf<T>>(number) & ~kSign);
  };
  return union_of_bits<T>(x, room) & kSign;
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

template <class T>
void require_float_range(const Array& x, const DTypeInfo& to, Role role) {
  // Half a step above the highest value, rounding turns to infinity.
  const double limit = (1 - power_of_two(-to.digits - 1)) * power_of_two(to.max_exponent);
  const auto overflows = [limit](T number) {
    return std::abs(static_cast<double>(number)) >= limit &&
           std::isfinite(static_cast<double>(number));
  };
  bool may_overflow = limit <= static_cast<double>(std::numeric_limits<T>::max());
  if constexpr (std::is_floating_point_v<T>)
    may_overflow = may_overflow && has_magnitude_above(x, static_cast<T>(limit / 2));
  if (const T* number = may_overflow ? first_where<T>(x, overflows) : nullptr)
    throw Misfit(spelled(*number), to.dtype);
  if (role != Role::kValue && x.size == 1) {
    const double size = std::abs(static_cast<double>(*x.data<T>()));
    const double least_normal = power_of_two(2 - to.max_exponent);
    const bool is_lost = role == Role::kCompared ? size <= least_normal * power_of_two(-to.digits)
                                                 : size < least_normal;
    if (size > 0 && is_lost) throw Misfit(spelled(*x.data<T>()), to.dtype);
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
    // The range is a power of two long, so an outlier has a bit that its highest offset lacks.
    const auto offset = [low](T number) {
      return static_cast<BitsOf<T>>(number) - static_cast<BitsOf<T>>(low);
    };
    if (union_of_bits<T>(x, offset) & ~offset(high))
      outlier = first_where<T>(x, [=](T number) { return number < low || number > high; });
  } else {
    if (const T* number = first_where<T>(x, [](T each) { return each != std::trunc(each); })) {
      fail(ErrorKind::kType, "cannot convert ", spelled(*number), " to ", to.dtype,
           " without changing it; use tf.cast to change a dtype");
    }
    const T low = static_cast<T>(lowest), end = static_cast<T>(power_of_two(to.digits));
    outlier = first_where<T>(x, [=](T number) { return number < low || number >= end; });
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
  if (contains(kComplexes, x.dtype))
    fail(ErrorKind::kType, "cannot convert ", x.dtype, " to ", dtype, "; use tf.math.real");
  const bool is_truth = dtype == DType::kBool && role == Role::kValue;
  if (x.dtype != dtype && dtype != DType::kFloat64 && !is_truth) {
    const Array source = contains(kHalves, x.dtype) ? cast(x, DType::kFloat32) : x;
    visit<kReals>(source.dtype, [&]<class T>(T) {
      is_floating(dtype) ? require_float_range<T>(source, info_of(dtype), role)
                         : require_integer_range<T>(source, info_of(dtype));
    });
  }
  return cast(x, dtype);
}

}  // namespace tapeflow
