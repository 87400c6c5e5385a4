// Vectors as wide as the instruction set being compiled. Everything under simd/ has internal
// linkage and uses nothing from std, so that the copies share no symbol.
#pragma once

#include <stdint.h>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(TAPEFLOW_NEON_FMA)
#include <arm_neon.h>
#endif

#define TAPEFLOW_INLINE [[gnu::always_inline]] inline
// Clang takes a count to mean a partial unrolling, which comes too late to keep arrays in
// registers.
#ifdef __clang__
#define TAPEFLOW_UNROLL _Pragma("clang loop unroll(full)")
#else
#define TAPEFLOW_UNROLL _Pragma("GCC unroll 32")
#endif

namespace tapeflow {
namespace {

constexpr int kVectorBytes = TAPEFLOW_VECTOR_BYTES;

template <class T>
struct Format;

template <>
struct Format<float> {
  typedef float Vector __attribute__((vector_size(kVectorBytes)));
  typedef int32_t Ints __attribute__((vector_size(kVectorBytes)));
  typedef uint32_t Bits __attribute__((vector_size(kVectorBytes)));
  static constexpr int kMantissaBits = 23, kExponentBias = 127;
};

template <>
struct Format<double> {
  typedef double Vector __attribute__((vector_size(kVectorBytes)));
  typedef int64_t Ints __attribute__((vector_size(kVectorBytes)));
  typedef uint64_t Bits __attribute__((vector_size(kVectorBytes)));
  static constexpr int kMantissaBits = 52, kExponentBias = 1023;
};

template <class T>
using Vector = typename Format<T>::Vector;
template <class T>
using Ints = typename Format<T>::Ints;
template <class T>
using Bits = typename Format<T>::Bits;
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);
template <class T>
constexpr bool kIsSingle = sizeof(T) == 4;
template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_inff());

TAPEFLOW_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

template <class T>
TAPEFLOW_INLINE Vector<T> splat(T value) {
  return value - Vector<T>{};
}

template <class T>
TAPEFLOW_INLINE Vector<T> load(const T* source) {
  Vector<T> v;
  __builtin_memcpy(&v, source, sizeof v);
  return v;
}

template <class T>
TAPEFLOW_INLINE void store(T* target, Vector<T> v) {
  __builtin_memcpy(target, &v, sizeof v);
}

// Makes Clang have this value in a register here, and keep the order of such places. GCC keeps the
// order by itself, and would only be hindered.
template <class V>
TAPEFLOW_INLINE void pin([[maybe_unused]] V& vector) {
#if !defined(__clang__)
#elif defined(__AVX512F__)
  asm volatile("" : "+v"(vector));
#elif defined(__x86_64__) && TAPEFLOW_VECTOR_BYTES <= 32
  asm volatile("" : "+x"(vector));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(vector));
#endif
}

// Keeps a loaded value from being read from memory again at each use.
template <class V>
TAPEFLOW_INLINE void keep_in_register([[maybe_unused]] V& vector) {
#if defined(__AVX512F__)
  asm("" : "+v"(vector));
#elif defined(__x86_64__) && TAPEFLOW_VECTOR_BYTES <= 32
  asm("" : "+x"(vector));
#endif
}

// All ones in the first `count` lanes.
template <class T>
TAPEFLOW_INLINE Ints<T> first_lanes(int64_t count) {
  Ints<T> lanes = {};
  TAPEFLOW_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) lanes[i] = i;
  return lanes < static_cast<int32_t>(count);
}

// Tails go through the same vector code as the rest, so an element's result never depends on its
// position. These read and write only the first `count` lanes; the others load as zero.
template <class T>
TAPEFLOW_INLINE Vector<T> load_part(const T* source, int64_t count) {
#if defined(__AVX512F__)
  if constexpr (kIsSingle<T>)
    return _mm512_maskz_loadu_ps((1u << count) - 1, source);
  else
    return _mm512_maskz_loadu_pd((1u << count) - 1, source);
#elif defined(__AVX2__) && TAPEFLOW_VECTOR_BYTES == 32
  if constexpr (kIsSingle<T>)
    return _mm256_maskload_ps(source, (__m256i)first_lanes<T>(count));
  else
    return _mm256_maskload_pd(source, (__m256i)first_lanes<T>(count));
#else
  Vector<T> v = {};
  for (int64_t i = 0; i < count; ++i) v[i] = source[i];
  return v;
#endif
}

template <class T>
TAPEFLOW_INLINE void store_part(T* target, Vector<T> v, int64_t count) {
#if defined(__AVX512F__)
  if constexpr (kIsSingle<T>)
    _mm512_mask_storeu_ps(target, (1u << count) - 1, v);
  else
    _mm512_mask_storeu_pd(target, (1u << count) - 1, v);
#else
  // In pieces of fixed size: AVX2's masked store takes some 40 micro-ops on AMD.
  T lanes[kLanes<T>];
  store(lanes, v);
  const T* source = lanes;
  TAPEFLOW_UNROLL
  for (int piece = kLanes<T>; piece > 0; piece /= 2) {
    if (count & piece) {
      __builtin_memcpy(target, source, piece * sizeof(T));
      target += piece;
      source += piece;
    }
  }
#endif
}

// Calls `visit(offset, read, write)` for each vector of `count` elements. Those two load and store
// only the lanes that exist.
template <class T, class Visit>
TAPEFLOW_INLINE void for_each_vector(int64_t count, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    visit(i, [](const T* x) { return load(x); }, [](T* x, Vector<T> v) { store(x, v); });
  if (const int64_t rest = count - i) {
    visit(
        i, [rest](const T* x) { return load_part(x, rest); },
        [rest](T* x, Vector<T> v) { store_part(x, v, rest); });
  }
}

// a * b + c, rounded once where the instruction set can. The compiler never fuses by itself.
template <class T>
TAPEFLOW_INLINE Vector<T> multiply_add(Vector<T> a, Vector<T> b, Vector<T> c) {
#if defined(__AVX512F__)
  if constexpr (kIsSingle<T>)
    return _mm512_fmadd_ps(a, b, c);
  else
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  __m256 as[kVectorBytes / 32], bs[kVectorBytes / 32], cs[kVectorBytes / 32];
  __builtin_memcpy(as, &a, sizeof a);
  __builtin_memcpy(bs, &b, sizeof b);
  __builtin_memcpy(cs, &c, sizeof c);
  TAPEFLOW_UNROLL
  for (int i = 0; i < kVectorBytes / 32; ++i) {
    if constexpr (kIsSingle<T>)
      cs[i] = _mm256_fmadd_ps(as[i], bs[i], cs[i]);
    else
      cs[i] = (__m256)_mm256_fmadd_pd((__m256d)as[i], (__m256d)bs[i], (__m256d)cs[i]);
  }
  __builtin_memcpy(&c, cs, sizeof c);
  return c;
#elif defined(TAPEFLOW_NEON_FMA)
  if constexpr (kIsSingle<T>)
    return (Vector<T>)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
  else
    return (Vector<T>)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
  return a * b + c;
#endif
}

// Compilers turn this loop into one instruction, given -fno-math-errno.
template <class T>
TAPEFLOW_INLINE Vector<T> square_root(Vector<T> x) {
  T lanes[kLanes<T>];
  store(lanes, x);
  for (T& lane : lanes) {
    if constexpr (kIsSingle<T>)
      lane = __builtin_sqrtf(lane);
    else
      lane = __builtin_sqrt(lane);
  }
  return load(lanes);
}

template <class T>
TAPEFLOW_INLINE bool has_any(Ints<T> mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(__AVX2__) && TAPEFLOW_VECTOR_BYTES == 32
  return _mm256_movemask_ps((__m256)mask) != 0;
#else
  uint64_t words[kVectorBytes / 8], all = 0;
  __builtin_memcpy(words, &mask, sizeof mask);
  for (uint64_t word : words) all |= word;
  return all != 0;
#endif
}

// Combines the lanes as a balanced tree. `Combine` takes vectors, of which one lane is used.
template <class T, auto Combine>
TAPEFLOW_INLINE T fold_lanes(Vector<T> v) {
  TAPEFLOW_UNROLL
  for (int width = kLanes<T> / 2; width > 0; width /= 2) {
    Vector<T> partner;
    TAPEFLOW_UNROLL
    for (int i = 0; i < kLanes<T>; ++i) partner[i] = v[i ^ width];
    v = Combine(v, partner);
  }
  return v[0];
}

}  // namespace
}  // namespace tapeflow
