// Elementwise functions of one or two vectors. tests/runtime/kernels/ holds the transcendental
// ones to 4 ULP.
#pragma once

#include "kernels/simd/vector.h"

namespace tapeflow {
namespace {

template <class T>
TAPEFLOW_INLINE Vector<T> add(Vector<T> x, Vector<T> y) {
  return x + y;
}
template <class T>
TAPEFLOW_INLINE Vector<T> subtract(Vector<T> x, Vector<T> y) {
  return x - y;
}
template <class T>
TAPEFLOW_INLINE Vector<T> multiply(Vector<T> x, Vector<T> y) {
  return x * y;
}
template <class T>
TAPEFLOW_INLINE Vector<T> divide(Vector<T> x, Vector<T> y) {
  return x / y;
}
template <class T>
TAPEFLOW_INLINE Vector<T> negative(Vector<T> x) {
  return -x;
}
template <class T>
TAPEFLOW_INLINE Vector<T> square(Vector<T> x) {
  return x * x;
}
template <class T>
TAPEFLOW_INLINE Vector<T> reciprocal(Vector<T> x) {
  return T{1} / x;
}
template <class T>
TAPEFLOW_INLINE Vector<T> inverse_root(Vector<T> x) {
  return T{1} / square_root<T>(x);
}

// A NaN on either side wins, and x wins a tie.
template <class T>
TAPEFLOW_INLINE Vector<T> maximum(Vector<T> x, Vector<T> y) {
  return y != y ? y : (y > x ? y : x);
}
template <class T>
TAPEFLOW_INLINE Vector<T> minimum(Vector<T> x, Vector<T> y) {
  return y != y ? y : (y < x ? y : x);
}

template <class T>
TAPEFLOW_INLINE Vector<T> relu(Vector<T> x) {
  return x < T{0} ? Vector<T>{} : x;
}

template <class T>
TAPEFLOW_INLINE Vector<T> relu_gradient(Vector<T> upstream, Vector<T> result) {
  return result > T{0} ? upstream : Vector<T>{};
}
template <class T>
TAPEFLOW_INLINE Vector<T> tanh_gradient(Vector<T> upstream, Vector<T> result) {
  return upstream * (T{1} - result * result);
}
template <class T>
TAPEFLOW_INLINE Vector<T> sigmoid_gradient(Vector<T> upstream, Vector<T> result) {
  return upstream * result * (T{1} - result);
}

template <class T>
TAPEFLOW_INLINE Bits<T> sign_bit(Vector<T> x) {
  return (Bits<T>)x & (Bits<T>)splat(-T{0});
}
template <class T>
TAPEFLOW_INLINE Vector<T> magnitude(Vector<T> x) {
  return (Vector<T>)((Bits<T>)x & ~(Bits<T>)splat(-T{0}));
}

// These keep a NaN.
template <class T>
TAPEFLOW_INLINE Vector<T> at_most(Vector<T> x, T limit) {
  return splat(limit) < x ? splat(limit) : x;
}
template <class T>
TAPEFLOW_INLINE Vector<T> at_least(Vector<T> x, T limit) {
  return splat(limit) > x ? splat(limit) : x;
}

// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
template <class T>
constexpr T kLn2High = kIsSingle<T> ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
template <class T>
constexpr T kLn2Low = static_cast<T>(kIsSingle<T> ? 0x1.7f7d1cf79abcap-20 : 0x1.473de6af278edp-34);
// Adding this rounds a small number to an integer, which then sits in the low bits of the sum.
template <class T>
constexpr T kRounder = kIsSingle<T> ? 0x1.8p23 : 0x1.8p52;

template <class T, int Terms>
struct Series {
  T coefficients[Terms];
};

// 1/2!, 1/3!, ...: (exp(r) - 1 - r) / r^2, to under half an ULP for |r| <= ln(2) / 2.
template <class T, int Terms = kIsSingle<T> ? 6 : 12>
constexpr Series<T, Terms> kExpSeries = [] {
  Series<T, Terms> series = {};
  double factorial = 1;
  for (int i = 0; i < Terms; ++i) series.coefficients[i] = static_cast<T>(1 / (factorial *= i + 2));
  return series;
}();

// 2/3, 2/5, ...: (2 atanh(s) - 2s) / s^3 in powers of s^2, for |s| <= 0.172.
template <class T, int Terms = kIsSingle<T> ? 4 : 10>
constexpr Series<T, Terms> kAtanhSeries = [] {
  Series<T, Terms> series = {};
  for (int i = 0; i < Terms; ++i) series.coefficients[i] = static_cast<T>(2.0 / (2 * i + 3));
  return series;
}();

template <class T, int Terms>
TAPEFLOW_INLINE Vector<T> evaluate(const Series<T, Terms>& series, Vector<T> x) {
  Vector<T> sum = splat(series.coefficients[Terms - 1]);
  TAPEFLOW_UNROLL
  for (int i = Terms - 2; i >= 0; --i) sum = multiply_add<T>(sum, x, splat(series.coefficients[i]));
  return sum;
}

template <class T>
TAPEFLOW_INLINE Vector<T> power_of_two(Bits<T> exponent) {
  return (Vector<T>)((exponent + Format<T>::kExponentBias) << Format<T>::kMantissaBits);
}

// exp(x) = 2^exponent (1 + fraction)
template <class T>
struct SplitExp {
  TAPEFLOW_INLINE explicit SplitExp(Vector<T> x) {
    const Vector<T> rounder = splat(kRounder<T>);
    const Vector<T> shifted =
        multiply_add<T>(x, splat(static_cast<T>(1.4426950408889634)), rounder);
    const Vector<T> n = shifted - rounder;
    const Vector<T> r =
        multiply_add<T>(n, splat(-kLn2Low<T>), multiply_add<T>(n, splat(-kLn2High<T>), x));
    exponent = (Bits<T>)shifted - (Bits<T>)rounder;
    fraction = multiply_add<T>(r * r, evaluate(kExpSeries<T>, r), r);
  }
  Bits<T> exponent;
  Vector<T> fraction;
};

template <class T>
TAPEFLOW_INLINE Vector<T> exponential(Vector<T> x) {
  const SplitExp<T> e(
      at_least<T>(at_most<T>(x, kIsSingle<T> ? 89 : 710), kIsSingle<T> ? -104 : -746));
  // Scaling in two steps gets overflow and denormals right. The bit that a logical shift gets wrong
  // falls off the top of the exponent field.
  const Bits<T> half = e.exponent >> 1;
  const Vector<T> scale = power_of_two<T>(half);
  return multiply_add<T>(e.fraction, scale, scale) * power_of_two<T>(e.exponent - half);
}

// q / (q + 2) with q = expm1(2 |x|), which has no cancellation near zero.
template <class T>
TAPEFLOW_INLINE Vector<T> hyperbolic_tangent(Vector<T> x) {
  const Vector<T> a = at_most<T>(magnitude<T>(x), kIsSingle<T> ? 10 : 20);
  const SplitExp<T> e(a + a);
  const Vector<T> scale = power_of_two<T>(e.exponent);
  const Vector<T> q = multiply_add<T>(e.fraction, scale, scale - T{1});
  return (Vector<T>)((Bits<T>)(q / (q + T{2})) | sign_bit<T>(x));
}

template <class T>
TAPEFLOW_INLINE Vector<T> sigmoid(Vector<T> x) {
  const Vector<T> e = exponential<T>(-magnitude<T>(x));
  return (x >= T{0} ? splat(T{1}) : e) / (T{1} + e);
}

// With x = 2^n (1 + f) and s = f / (2 + f), log(x) = n ln 2 + 2 atanh(s).
template <class T>
TAPEFLOW_INLINE Vector<T> logarithm(Vector<T> x) {
  constexpr int kShift = Format<T>::kMantissaBits, kBias = Format<T>::kExponentBias;
  const auto is_tiny = x < static_cast<T>(0x1p-100);
  const Bits<T> bits = (Bits<T>)(is_tiny ? x * static_cast<T>(0x1p64) : x);
  // This offset makes the exponent field step at sqrt(1/2), so that 1 + f stays near one.
  const Bits<T> offset = (Bits<T>)splat(T{1}) - (Bits<T>)splat(static_cast<T>(0.7071067811865476));
  const Bits<T> field = (bits + offset) >> kShift;
  const Vector<T> f = (Vector<T>)(bits - ((field - kBias) << kShift)) - T{1};
  const Vector<T> biased = (Vector<T>)((Bits<T>)splat(kRounder<T>) + field) - kRounder<T>;
  const Vector<T> n = biased - (is_tiny ? splat<T>(kBias + 64) : splat<T>(kBias));

  const Vector<T> s = f / (T{2} + f), z = s * s, half_square = T{0.5} * f * f;
  const Vector<T> tail = multiply_add<T>(z, evaluate(kAtanhSeries<T>, z), half_square);
  const Vector<T> small_terms = multiply_add<T>(s, tail, n * kLn2Low<T>) - half_square;
  const Vector<T> result = multiply_add<T>(n, splat(kLn2High<T>), small_terms + f);

  const Vector<T> infinity = splat(kInfinity<T>), nan = splat<T>(__builtin_nanf(""));
  return x > T{0} ? (x < infinity ? result : infinity) : (x == T{0} ? -infinity : nan);
}

}  // namespace
}  // namespace tapeflow
