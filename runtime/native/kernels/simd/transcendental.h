// Transcendental functions. tests/runtime/kernels/ holds them to 4 ULP.
#pragma once

#include "kernels/simd/batch.h"
#include "kernels/simd/math.h"

namespace tapeflow {
namespace {

// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
template <class T>
constexpr T kLn2High = kIsSingle<T> ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
template <class T>
constexpr T kLn2Low = static_cast<T>(kIsSingle<T> ? 0x1.7f7d1cf79abcap-20 : 0x1.473de6af278edp-34);
template <class T>
constexpr T kLog2E = static_cast<T>(1.4426950408889634);
// Adding this rounds a small number to an integer, which then sits in the low bits of the sum.
template <class T>
constexpr T kRounder = kIsSingle<T> ? 0x1.8p23 : 0x1.8p52;

template <class T, int Terms>
struct Series {
  T coefficients[Terms];
};

// (exp(r) - 1 - r) / r^2, to under half an ULP for |r| <= ln(2) / 2: Taylor's 1/2!, 1/3!, ... for
// doubles. This and the other series of floats alone are minimax fits of the relative error.
template <class T>
constexpr auto kExpSeries = [] {
  if constexpr (kIsSingle<T>) {
    return Series<T, 5>{0.49999997f, 0.16666546f, 0.041667435f, 0.008366272f, 0.0013870696f};
  } else {
    Series<T, 12> series = {};
    double factorial = 1;
    for (int i = 0; i < 12; ++i) series.coefficients[i] = 1 / (factorial *= i + 2);
    return series;
  }
}();

// (tanh(h) / h - 1) / h^2 in powers of h^2, for |h| <= ln(2) / 4.
template <class T>
constexpr auto kTanhSeries = [] {
  if constexpr (kIsSingle<T>) {
    return Series<T, 3>{-0.33333322f, 0.13331142f, -0.052715182f};
  } else {
    return Series<T, 8>{
        -1.0 / 3,         2.0 / 15,          -17.0 / 315,           62.0 / 2835,
        -1382.0 / 155925, 21844.0 / 6081075, -929569.0 / 638512875, 6404582.0 / 10854718875};
  }
}();

// erf(x) / x - 1 in powers of x^2, for |x| <= 1.
constexpr Series<float, 7> kErfSeries = {0.12837917f,  -0.37612626f,   0.11283579f,  -0.026853347f,
                                         0.005187162f, -0.0007997853f, 7.806903e-05f};
// erfc(x) exp(x^2) (1 + 2x) - 1 in powers of (x - 2) / (x + 2), for 0 <= x <= 10.1.
constexpr Series<float, 10> kErfcSeries = {
    0.2769784f,    -0.09276385f, -0.16603144f,  0.16405381f,   -0.05420521f,
    -0.008054834f, 0.008636287f, 0.0013090462f, -0.001235872f, -0.00040198496f};

// 2/3, 2/5, ...: (2 atanh(s) - 2s) / s^3 in powers of s^2, for |s| <= 0.172.
template <class T, int Terms = kIsSingle<T> ? 4 : 10>
constexpr Series<T, Terms> kAtanhSeries = [] {
  Series<T, Terms> series = {};
  for (int i = 0; i < Terms; ++i) series.coefficients[i] = static_cast<T>(2.0 / (2 * i + 3));
  return series;
}();

template <class T, int Terms, int N>
TAPEFLOW_INLINE Batch<T, N> evaluate(const Series<T, Terms>& series, Batch<T, N> x) {
  Batch<T, N> sum = series.coefficients[Terms - 1];
  TAPEFLOW_UNROLL
  for (int i = Terms - 2; i >= 0; --i) sum = times_plus(sum, x, series.coefficients[i]);
  return sum;
}

// 2^n, for the integer n nearest to x * factor.
template <class T, int N>
struct PowerOfTwo {
  using B = Batch<T, N>;

  TAPEFLOW_INLINE PowerOfTwo(B x, T factor) : shifted(times_plus(x, factor, kRounder<T>)) {}

  TAPEFLOW_INLINE B exponent() const { return shifted - kRounder<T>; }

  // For a mantissa and a result that are both normal numbers.
  TAPEFLOW_INLINE B times_normal(B mantissa) const {
    return each(
        [](Vector<T> m, Vector<T> n) { return (Vector<T>)((Bits<T>)m + as_field((Bits<T>)n)); },
        mantissa, shifted);
  }

  // Two steps get overflow and denormals right.
  TAPEFLOW_INLINE B times(B mantissa) const {
    return each(
        [](Vector<T> m, Vector<T> n) {
          const Bits<T> both = (Bits<T>)n + 2 * Format<T>::kExponentBias, half = both >> 1;
          return m * (Vector<T>)as_field(half) * (Vector<T>)as_field(both - half);
        },
        mantissa, shifted);
  }

 private:
  // The bits of the rounder fall off the top.
  TAPEFLOW_INLINE static Bits<T> as_field(Bits<T> exponent) {
    return exponent << Format<T>::kMantissaBits;
  }

  B shifted;  // Its low bits hold n.
};

template <class T, int N>
TAPEFLOW_INLINE Batch<T, N> clamped(Batch<T, N> x, T lowest, T highest) {
  return each([=](Vector<T> v) { return at_least<T>(at_most<T>(v, highest), lowest); }, x);
}

template <class T, int N>
TAPEFLOW_INLINE Batch<T, N> capped_magnitude(Batch<T, N> x, T limit) {
  return each([limit](Vector<T> v) { return at_most<T>(magnitude<T>(v), limit); }, x);
}

// For a value that is not negative.
template <class T>
TAPEFLOW_INLINE Vector<T> with_sign_of(Vector<T> value, Vector<T> x) {
  return (Vector<T>)((Bits<T>)value | sign_bit<T>(x));
}

// 2^n exp(r), with r = x - n ln 2.
struct Exp {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    // Both ways give the same bits, and the first is a third quicker.
    Ints<T> is_extreme = {};
    TAPEFLOW_UNROLL
    for (const Vector<T> v : x.vectors)
      is_extreme |= (Ints<T>)magnitude<T>(v) > (Ints<T>)splat<T>(kIsSingle<T> ? 86 : 706);
    if (N > 1 && !has_any<T>(is_extreme)) [[likely]] {
      const PowerOfTwo power(x, kLog2E<T>);
      return power.times_normal(of_small(less_logs(x, power.exponent())));
    }
    x = clamped<T>(x, kIsSingle<T> ? -104 : -746, kIsSingle<T> ? 89 : 710);
    const PowerOfTwo power(x, kLog2E<T>);
    return power.times(of_small(less_logs(x, power.exponent())));
  }

  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> less_logs(Batch<T, N> x, Batch<T, N> n) {
    return times_plus(n, -kLn2Low<T>, times_plus(n, -kLn2High<T>, x));
  }
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of_small(Batch<T, N> r) {
    return times_plus(times_plus(evaluate(kExpSeries<T>, r), r, T{1}), r, T{1});
  }
};

// The formula for tanh(a + h), where a = n ln(2) / 2 has tanh(a) = (2^n - 1) / (2^n + 1).
struct Tanh {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    constexpr T kSaturated = kIsSingle<T> ? 10 : 20, kHalfLn2 = static_cast<T>(0.34657359027997264);
    x = clamped<T>(x, -kSaturated, kSaturated);
    const PowerOfTwo power(x, 2 * kLog2E<T>);
    const auto h = times_plus(power.exponent(), -kHalfLn2, x), square = h * h;
    const auto t = h * times_plus(evaluate(kTanhSeries<T>, square), square, T{1});
    // Negating 1 - 2^n gives -0 where n is zero, which keeps the sign of a zero x.
    const auto scale = power.times_normal(T{1}), sum = scale + T{1};
    const auto difference = each(negative<T>, T{1} - scale);
    return times_plus(sum, t, difference) / times_plus(difference, t, sum);
  }
};

struct Sigmoid {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    const auto e = Exp::of(each([](Vector<T> v) { return -magnitude<T>(v); }, x));
    const auto numerator = [](Vector<T> v, Vector<T> small) {
      return v >= T{0} ? splat(T{1}) : small;
    };
    return each(numerator, x, e) / (e + T{1});
  }
};

// For a product with a gate that is zero at minus infinity.
template <class T, int N>
TAPEFLOW_INLINE Batch<T, N> finite_below(Batch<T, N> x) {
  return each([](Vector<T> v) { return at_least<T>(v, T{-1e30}); }, x);
}

struct Silu {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    return finite_below(x) * Sigmoid::of(x);
  }
};

// Unlike silu, it has the bits of the two ops that it stands for, and so is NaN at minus infinity.
struct Swish {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    return x * Sigmoid::of(x);
  }
};

struct Softsign {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    const auto finite = clamped<T>(x, T{-1e30}, T{1e30});
    return finite / each([](Vector<T> v) { return magnitude<T>(v) + T{1}; }, finite);
  }
};

// Below zero, exp(x) - 1 = 2^n (exp(r) - 1) + (2^n - 1), which loses nothing near zero.
struct Elu {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    constexpr T kSaturated = kIsSingle<T> ? -18 : -38;
    const auto below = clamped<T>(x, kSaturated, 0);
    const PowerOfTwo power(below, kLog2E<T>);
    const auto r = Exp::less_logs(below, power.exponent()), scale = power.times_normal(T{1});
    const auto fraction = times_plus(r * r, evaluate(kExpSeries<T>, r), r);
    const auto choose = [](Vector<T> v, Vector<T> curved) { return v < T{0} ? curved : v; };
    return each(choose, x, times_plus(scale, fraction, scale - T{1}));
  }
};

// The approximation of gelu by tanh. Like TensorFlow, it rounds the cube's factor to a float.
template <class T>
constexpr T kGeluLinear = static_cast<T>(0.7978845608028654);  // sqrt(2 / pi)
template <class T>
constexpr T kGeluCubic = static_cast<T>(0.7978845608028654 * 0.044715f);

struct GeluTanh {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> tanh_of(Batch<T, N> x) {
    return Tanh::of(x * times_plus(x * x, kGeluCubic<T>, kGeluLinear<T>));
  }
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    return finite_below(x) * times_plus(tanh_of(x), T{0.5}, T{0.5});
  }
};

struct GeluTanhGradient {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> upstream, Batch<T, N> unbounded) {
    const auto x = clamped<T>(unbounded, -20, 20);  // The slope is 0 or 1 beyond.
    const auto t = GeluTanh::tanh_of(x);
    const auto inner_slope = times_plus(x * x, 3 * kGeluCubic<T>, kGeluLinear<T>);
    const auto gate = times_plus(t, T{0.5}, T{0.5});
    return upstream * times_plus(gate * (T{1} - t) * x, inner_slope, gate);
  }
};

// erf, or its complement, of floats. Each is taken from the other only where that loses nothing.
template <bool Complement>
struct ErrorFunction {
  template <int N>
  TAPEFLOW_INLINE static Batch<float, N> of(Batch<float, N> x) {
    using V = Vector<float>;
    const auto a = capped_magnitude(x, 10.1f);
    // The square of the upper half of the digits is exact.
    const auto upper = each([](V v) { return (V)((Bits<float>)v & 0xfffff000); }, a);
    const auto high = 0.0f - upper * upper, low = (upper - a) * (upper + a);
    const PowerOfTwo power(high + low, kLog2E<float>);
    const auto n = power.exponent();
    const auto r = times_plus(n, -kLn2High<float>, high) + times_plus(n, -kLn2Low<float>, low);
    const auto fraction = times_plus(r * r, evaluate(kExpSeries<float>, r), r);
    const auto factor =
        (evaluate(kErfcSeries, (a - 2.0f) / (a + 2.0f)) + 1.0f) / times_plus(a, 2.0f, 1.0f);
    const auto erfc = power.times(times_plus(fraction, factor, factor));
    const auto erf = times_plus(a, evaluate(kErfSeries, a * a), a);
    return each(
        [](V v, V near, V far) {
          const V size = magnitude<float>(v);
          if constexpr (!Complement) return with_sign_of<float>(size < 1.0f ? near : 1.0f - far, v);
          const V positive = size < 0.5f ? 1.0f - near : far;
          return v < 0.0f ? 2.0f - positive : positive;
        },
        x, erf, erfc);
  }
};

template <class T, bool Complement>
void error_function_loop(const void* x, void* out, int64_t count) {
  if constexpr (kIsSingle<T>) {
    batch_loop<T, ErrorFunction<Complement>>(x, out, count);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      const T value = static_cast<const T*>(x)[i];
      static_cast<T*>(out)[i] = Complement ? __builtin_erfc(value) : __builtin_erf(value);
    }
  }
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
  const Vector<T> tail =
      multiply_add<T>(z, evaluate(kAtanhSeries<T>, Batch<T, 1>(z)).vectors[0], half_square);
  const Vector<T> small_terms = multiply_add<T>(s, tail, n * kLn2Low<T>) - half_square;
  const Vector<T> result = multiply_add<T>(n, splat(kLn2High<T>), small_terms + f);

  const Vector<T> infinity = splat(kInfinity<T>), nan = splat<T>(__builtin_nanf(""));
  return x > T{0} ? (x < infinity ? result : infinity) : (x == T{0} ? -infinity : nan);
}

}  // namespace
}  // namespace tapeflow
