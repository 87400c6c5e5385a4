// Operations on two elements, in the form that kernels/elementwise.h describes.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.h"
#include "kernels/arithmetic.h"
#include "kernels/polygamma.h"

namespace tapeflow::scalar {

// The remainder with the sign of the dividend.
template <class T>
T truncated_remainder(T x, T y) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    require(y != 0, "integer division by zero");
    // The lowest value divided by -1 would trap.
    return std::is_signed_v<T> && y == static_cast<T>(-1) ? 0 : x % y;
  }
}

template <class T>
bool rounds_toward_zero_from_below(T remainder, T y) {
  if constexpr (std::is_signed_v<T>) return remainder != 0 && (remainder < 0) != (y < 0);
  return false;
}

struct FloorDivide {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr int kCost = 16;
  template <class T>
  static T apply(T x, T y) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::floor(x / y);
    } else {
      const T remainder = truncated_remainder(x, y);
      if (std::is_signed_v<T> && y == static_cast<T>(-1)) return Subtract::apply(T{0}, x);
      return static_cast<T>(x / y - rounds_toward_zero_from_below(remainder, y));
    }
  }
};

struct FloorMod {
  static constexpr DTypeSet kDTypes = kNumbers;
  static constexpr int kCost = 16;
  template <class T>
  static T apply(T x, T y) {
    const T remainder = truncated_remainder(x, y);
    return rounds_toward_zero_from_below(remainder, y) ? static_cast<T>(remainder + y) : remainder;
  }
};

struct Pow {
  static constexpr DTypeSet kDTypes = kSigned | kFloats;
  static constexpr int kCost = 32;
  template <class T>
  static T apply(T base, T exponent) {
    if constexpr (std::is_floating_point_v<T>) {
      // Squares, and the first powers in their gradients, are most of all uses.
      return exponent == 2 ? base * base : exponent == 1 ? base : std::pow(base, exponent);
    } else {
      require(exponent >= 0, "an integer cannot be raised to a negative power; cast it to a float");
      T result = 1;
      for (; exponent > 0; exponent /= 2, base = Multiply::apply(base, base)) {
        if (exponent & 1) result = Multiply::apply(result, base);
      }
      return result;
    }
  }
};

struct Polygamma {
  static constexpr DTypeSet kDTypes = kFloats;
  static constexpr int kCost = 128;
  template <class T>
  static T apply(T order, T x) {
    return static_cast<T>(polygamma(order, x));
  }
};

// With a mask, as compilers do not vectorize a branch around arithmetic that may trap.
template <class T>
T zero_unless(bool keeps, T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  return std::bit_cast<T>(std::bit_cast<Bits>(x) & -Bits{keeps});
}

struct MultiplyNoNan {
  static constexpr DTypeSet kDTypes = kFloats;
  template <class T>
  static T apply(T x, T y) {
    return zero_unless(y != 0, x * y);
  }
};

struct DivideNoNan {
  static constexpr DTypeSet kDTypes = kFloats;
  template <class T>
  static T apply(T x, T y) {
    return zero_unless(y != 0, x / y);
  }
};

template <DTypeSet DTypes, BinaryLoop FloatKernels::* Loop>
struct Comparison {
  static constexpr DTypeSet kDTypes = DTypes;
  static constexpr auto kVectorized = Loop;
  static constexpr bool kIsPredicate = true;
};

struct Equal : Comparison<kReals, &FloatKernels::equal> {
  template <class T>
  static bool apply(T x, T y) {
    return x == y;
  }
};
struct NotEqual : Comparison<kReals, &FloatKernels::not_equal> {
  template <class T>
  static bool apply(T x, T y) {
    return x != y;
  }
};
struct Less : Comparison<kNumbers, &FloatKernels::less> {
  template <class T>
  static bool apply(T x, T y) {
    return x < y;
  }
};
struct LessEqual : Comparison<kNumbers, &FloatKernels::less_equal> {
  template <class T>
  static bool apply(T x, T y) {
    return x <= y;
  }
};

struct BitwiseAnd {
  static constexpr DTypeSet kDTypes = kIntegers | kBools;
  template <class T>
  static T apply(T x, T y) {
    return x & y;
  }
};
struct BitwiseOr {
  static constexpr DTypeSet kDTypes = kIntegers | kBools;
  template <class T>
  static T apply(T x, T y) {
    return x | y;
  }
};
struct BitwiseXor {
  static constexpr DTypeSet kDTypes = kIntegers | kBools;
  template <class T>
  static T apply(T x, T y) {
    return x ^ y;
  }
};

template <class T>
T clamped_shift(T bits) {
  return std::clamp<T>(bits, 0, 8 * sizeof(T) - 1);
}

struct LeftShift {
  static constexpr DTypeSet kDTypes = kIntegers;
  template <class T>
  static T apply(T x, T bits) {
    return static_cast<T>(wrapping(x) << clamped_shift(bits));
  }
};
struct RightShift {
  static constexpr DTypeSet kDTypes = kIntegers;
  template <class T>
  static T apply(T x, T bits) {
    return x >> clamped_shift(bits);
  }
};

}  // namespace tapeflow::scalar
