// Trigonometric functions and their inverses. tests/runtime/kernels/ holds them to 4 ULP.
#pragma once

#include "kernels/simd/transcendental.h"

namespace tapeflow {
namespace {

// pi / 2 in four parts. The products of the first three with a count of quarter turns are exact.
template <class T>
constexpr auto kHalfPi = [] {
  if constexpr (kIsSingle<T>) {
    return Series<T, 4>{0x1.92p0f, 0x1.fap-12f, 0x1.54p-20f, 0x1.10b462p-30f};
  } else {
    return Series<T, 4>{0x1.921fb5p0, 0x1.110b46p-26, 0x1.1a6262p-54, 0x1.3145c06e0e689p-78};
  }
}();
template <class T>
constexpr T kQuarterPiHigh = static_cast<T>(0x1.921fb54442d18p-1);
template <class T>
constexpr T kQuarterPiLow = static_cast<T>(kIsSingle<T> ? -0x1.777a5cp-26 : 0x1.1a62633145c07p-55);

// -1/n!, 1/(n + 2)!, ...: Taylor's series of sin or cos past its first term, for |r| <= pi / 4.
template <class T, int Terms>
constexpr Series<T, Terms> alternating_factorials(int n) {
  Series<T, Terms> series = {};
  double term = 1;
  for (int i = 0; i < Terms; ++i, n += 2) {
    term /= -n * (n - 1);
    series.coefficients[i] = static_cast<T>(term);
  }
  return series;
}
template <class T>
constexpr auto kSinSeries = alternating_factorials<T, (kIsSingle<T> ? 4 : 8)>(3);
template <class T>
constexpr auto kCosSeries = alternating_factorials<T, (kIsSingle<T> ? 5 : 8)>(2);

// -1/3, 1/5, ...: (atan(t) - t) / t^3 in powers of t^2, for |t| <= tan(pi / 8).
template <class T, int Terms = kIsSingle<T> ? 8 : 19>
constexpr Series<T, Terms> kAtanSeries = [] {
  Series<T, Terms> series = {};
  for (int i = 0; i < Terms; ++i)
    series.coefficients[i] = static_cast<T>((i % 2 ? 1.0 : -1.0) / (2 * i + 3));
  return series;
}();

template <class T>
TAPEFLOW_INLINE Vector<T> times_sign_of(Vector<T> value, Vector<T> x) {
  return (Vector<T>)((Bits<T>)value ^ sign_bit<T>(x));
}

// Gives the lanes that are marked to the C library, whatever their neighbors hold.
template <class T, class Library>
[[gnu::noinline, gnu::cold]] void redo_lanes(T* results, const T* marks, const T* x, const T* y,
                                             int count, Library library) {
  for (int i = 0; i < count; ++i) {
    if (marks[i] != 0) results[i] = static_cast<T>(library(x[i], y[i]));
  }
}

template <class T, int N, class Library>
TAPEFLOW_INLINE Batch<T, N> unless_marked(Batch<T, N> result, Batch<T, N> marks, Batch<T, N> x,
                                          Batch<T, N> y, Library library) {
  Ints<T> any = {};
  TAPEFLOW_UNROLL
  for (const Vector<T> mark : marks.vectors) any |= (Ints<T>)mark;
  if (!has_any<T>(any)) [[likely]]
    return result;
  T lanes[4][N * kLanes<T>];
  result.write(lanes[0]), marks.write(lanes[1]), x.write(lanes[2]), y.write(lanes[3]);
  redo_lanes(lanes[0], lanes[1], lanes[2], lanes[3], N * kLanes<T>, library);
  return Batch<T, N>::read(lanes[0]);
}

// The sine and cosine of r = |x| - n pi / 2, for the nearest integer n.
template <class T, int N>
struct QuarterTurns {
  using B = Batch<T, N>;

  TAPEFLOW_INLINE explicit QuarterTurns(B x) {
    const auto& [a, b, c, d] = kHalfPi<T>.coefficients;
    const B size = each(magnitude<T>, x);
    shifted = times_plus(size, static_cast<T>(0.6366197723675814), kRounder<T>);
    const B n = shifted - kRounder<T>, exact = times_plus(n, -b, times_plus(n, -a, size));
    const B high = times_plus(n, -c, exact);
    const B r = high + times_plus(n, -d, times_plus(n, -c, exact - high)), square = r * r;
    sin = times_plus(r * square, evaluate(kSinSeries<T>, square), r);
    cos = times_plus(square, evaluate(kCosSeries<T>, square), T{1});
    const auto is_unsure = [](Vector<T> turns, Vector<T> rest) {
      constexpr T kMostTurns = kIsSingle<T> ? 0x1p14 : 0x1p27;
      constexpr T kCancelled = kIsSingle<T> ? 0x1p-27 : 0x1p-74;
      return (Vector<T>)((turns >= kMostTurns) | (magnitude<T>(rest) < turns * kCancelled));
    };
    marks = each(is_unsure, n, r);
  }

  // sin(|x| + Ahead pi / 2)
  template <int Ahead>
  TAPEFLOW_INLINE B sine() const {
    const auto choose = [](Vector<T> count, Vector<T> s, Vector<T> c) {
      const Bits<T> n = (Bits<T>)count + Ahead;
      return times_sign_of<T>((n & 1) != 0 ? c : s, (Vector<T>)(n << (8 * sizeof(T) - 2)));
    };
    return each(choose, shifted, sin, cos);
  }

  B shifted;  // Its low bits hold n.
  B sin, cos;
  B marks;  // All ones where r lacks digits.
};

struct Sin {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    const QuarterTurns turns(x);
    return unless_marked(each(times_sign_of<T>, turns.template sine<0>(), x), turns.marks, x, x,
                         [](double value, double) { return __builtin_sin(value); });
  }
};

struct Cos {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    const QuarterTurns turns(x);
    return unless_marked(turns.template sine<1>(), turns.marks, x, x,
                         [](double value, double) { return __builtin_cos(value); });
  }
};

struct Tan {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    const QuarterTurns turns(x);
    const auto ratio = turns.template sine<0>() / turns.template sine<1>();
    return unless_marked(each(times_sign_of<T>, ratio, x), turns.marks, x, x,
                         [](double value, double) { return __builtin_tan(value); });
  }
};

// atan2(|y|, x), as a count of eighths of a turn and the arc tangent of what is left.
template <class T, int N>
TAPEFLOW_INLINE Batch<T, N> angle(Batch<T, N> y, Batch<T, N> x) {
  constexpr T kTanOfSixteenth = static_cast<T>(0.41421356237309503);
  Batch<T, N> t, eighths;
  TAPEFLOW_UNROLL
  for (int i = 0; i < N; ++i) {
    const Vector<T> up = magnitude<T>(y.vectors[i]), along = magnitude<T>(x.vectors[i]);
    const auto is_flat = up <= along * kTanOfSixteenth, is_steep = along <= up * kTanOfSixteenth;
    const Vector<T> above = is_flat ? up : (is_steep ? -along : up - along);
    const Vector<T> below = is_flat ? along : (is_steep ? up : up + along);
    const Vector<T> count = is_flat ? splat(T{0}) : (is_steep ? splat(T{2}) : splat(T{1}));
    t.vectors[i] = times_sign_of<T>(above / below, x.vectors[i]);
    eighths.vectors[i] = (Ints<T>)x.vectors[i] < 0 ? T{4} - count : count;
  }
  const auto square = t * t;
  const auto small =
      times_plus(t * square, evaluate(kAtanSeries<T>, square), eighths * kQuarterPiLow<T>);
  return times_plus(eighths, kQuarterPiHigh<T>, t + small);
}

// sqrt(1 - x^2)
template <class T, int N>
TAPEFLOW_INLINE Batch<T, N> other_side(Batch<T, N> x) {
  return each(square_root<T>, (T{1} - x) * (T{1} + x));
}

struct Asin {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    return each(times_sign_of<T>, angle(x, other_side(x)), x);
  }
};

struct Acos {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    return angle(other_side(x), x);
  }
};

struct Atan {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> x) {
    return each(times_sign_of<T>, angle(x, Batch<T, N>(T{1})), x);
  }
};

struct Atan2 {
  template <class T, int N>
  TAPEFLOW_INLINE static Batch<T, N> of(Batch<T, N> y, Batch<T, N> x) {
    const auto is_extreme = [](Vector<T> up, Vector<T> along) {
      const Vector<T> sum = magnitude<T>(up) + magnitude<T>(along);
      return (Vector<T>)~((sum > T{1e-30}) & (sum < T{1e30}));
    };
    return unless_marked(each(times_sign_of<T>, angle(y, x), y), each(is_extreme, y, x), y, x,
                         [](double up, double along) { return __builtin_atan2(up, along); });
  }
};

}  // namespace
}  // namespace tapeflow
