// The binary operations that elementwise ops, reductions and scatters have in common.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "core/dtype.h"
#include "kernels/kernel_table.h"

namespace tapeflow::scalar {

// Integers wrap on overflow, which C++ promises only for unsigned ones.
template <class T>
auto wrapping(T x) {
  if constexpr (!std::is_integral_v<T>) {
    return x;
  } else {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(x);
  }
}

// Variables are updated under a lock, where Python cannot run, so these two take complex numbers.
struct Add {
  static constexpr DTypeSet kDTypes = kNumbers | kComplexes;
  static constexpr auto kVectorized = &FloatKernels::add;
  template <class T>
  static T apply(T x, T y) {
    return static_cast<T>(wrapping(x) + wrapping(y));
  }
  template <class T>
  static T neutral() {
    return 0;
  }
};

struct Subtract {
  static constexpr DTypeSet kDTypes = kNumbers | kComplexes;
  static constexpr auto kVectorized = &FloatKernels::subtract;
  template <class T>
  static T apply(T x, T y) {
    return static_cast<T>(wrapping(x) - wrapping(y));
  }
};

struct Multiply {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr auto kVectorized = &FloatKernels::multiply;
  template <class T>
  static T apply(T x, T y) {
    return static_cast<T>(wrapping(x) * wrapping(y));
  }
  template <class T>
  static T neutral() {
    return 1;
  }
};

struct Maximum {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr auto kVectorized = &FloatKernels::maximum;
  template <class T>
  static T apply(T x, T y) {
    return y > x ? y : x;
  }
  template <class T>
  static T neutral() {
    if constexpr (std::is_floating_point_v<T>) return -std::numeric_limits<T>::infinity();
    return std::numeric_limits<T>::lowest();
  }
};

struct Minimum {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr auto kVectorized = &FloatKernels::minimum;
  template <class T>
  static T apply(T x, T y) {
    return y < x ? y : x;
  }
  template <class T>
  static T neutral() {
    if constexpr (std::is_floating_point_v<T>) return std::numeric_limits<T>::infinity();
    return std::numeric_limits<T>::max();
  }
};

}  // namespace tapeflow::scalar
