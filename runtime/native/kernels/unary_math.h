// Operations on one element, in the form that kernels/elementwise.h describes.
#pragma once

#include <cmath>

#include "kernels/arithmetic.h"

namespace tapeflow::scalar {

struct LibraryCall {
  static constexpr DTypeSet kDTypes = kFloats;
  static constexpr int kCost = 32;
};

#define TAPEFLOW_FROM_LIBM(Name, function) \
  struct Name : LibraryCall {              \
    template <class T>                     \
    static T apply(T x) {                  \
      return std::function(x);             \
    }                                      \
  };
TAPEFLOW_FROM_LIBM(Expm1, expm1)
TAPEFLOW_FROM_LIBM(Log1p, log1p)
TAPEFLOW_FROM_LIBM(Sinh, sinh)
TAPEFLOW_FROM_LIBM(Cosh, cosh)
TAPEFLOW_FROM_LIBM(Asinh, asinh)
TAPEFLOW_FROM_LIBM(Acosh, acosh)
TAPEFLOW_FROM_LIBM(Atanh, atanh)
TAPEFLOW_FROM_LIBM(Lgamma, lgamma)
TAPEFLOW_FROM_LIBM(Floor, floor)
TAPEFLOW_FROM_LIBM(Ceil, ceil)
TAPEFLOW_FROM_LIBM(Round, rint)
#undef TAPEFLOW_FROM_LIBM

struct Softplus : LibraryCall {
  template <class T>
  static T apply(T x) {
    return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
  }
};

struct Negative {
  static constexpr DTypeSet kDTypes = kSigned | kFloats;
  static constexpr auto kVectorized = &FloatKernels::negative;
  template <class T>
  static T apply(T x) {
    return Subtract::apply(T{0}, x);
  }
};

struct Abs {
  static constexpr DTypeSet kDTypes = kSigned | kFloats;
  static constexpr auto kVectorized = &FloatKernels::abs;
  template <class T>
  static T apply(T x) {
    return x < 0 ? Negative::apply(x) : x;
  }
};

struct Sign {
  static constexpr DTypeSet kDTypes = kSigned | kFloats;
  template <class T>
  static T apply(T x) {
    return std::isnan(x) ? x : static_cast<T>((x > 0) - (x < 0));
  }
};

struct Square {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr auto kVectorized = &FloatKernels::square;
  template <class T>
  static T apply(T x) {
    return Multiply::apply(x, x);
  }
};

struct Relu {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr auto kVectorized = &FloatKernels::relu;
  template <class T>
  static T apply(T x) {
    return Maximum::apply(x, T{0});
  }
};

struct Invert {
  static constexpr DTypeSet kDTypes = kIntegers;
  template <class T>
  static T apply(T x) {
    return static_cast<T>(~x);
  }
};

struct LogicalNot {
  static constexpr DTypeSet kDTypes = kBools;
  static uint8_t apply(uint8_t x) { return x == 0; }
};

}  // namespace tapeflow::scalar
