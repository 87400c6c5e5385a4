// Elementwise arithmetic on one or two vectors.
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

// Given a constant, GCC compares and blends where one instruction would do.
template <class T>
TAPEFLOW_INLINE Vector<T> opaque_splat(T value) {
#if defined(__x86_64__)
  asm("" : "+x"(value));
#endif
  return splat(value);
}

// These keep a NaN.
template <class T>
TAPEFLOW_INLINE Vector<T> at_most(Vector<T> x, T limit) {
  const Vector<T> most = opaque_splat(limit);
  return most < x ? most : x;
}
template <class T>
TAPEFLOW_INLINE Vector<T> at_least(Vector<T> x, T limit) {
  const Vector<T> least = opaque_splat(limit);
  return least > x ? least : x;
}

}  // namespace
}  // namespace tapeflow
