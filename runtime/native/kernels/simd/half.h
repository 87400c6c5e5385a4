// float16 and bfloat16 to and from float32, rounding to even. Branch-free, for the vectorizer.
#pragma once

#include "kernels/simd/vector.h"

namespace tapeflow {
namespace {

TAPEFLOW_INLINE uint32_t bits_of(float x) { return __builtin_bit_cast(uint32_t, x); }
TAPEFLOW_INLINE float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }
TAPEFLOW_INLINE uint32_t pick(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = 0u - condition;
  return (yes & mask) | (no & ~mask);
}

constexpr uint32_t kFloatInfinity = 0x7f800000, kFloatSign = 0x80000000;
// float32's exponent bias less float16's, in float32's exponent field.
constexpr uint32_t kRebias = (127 - 15) << 23;

TAPEFLOW_INLINE float widen_float16(uint16_t half) {
  const uint32_t body = half & 0x7fffu;
  const uint32_t normal = (body << 13) + pick(body >= 0x7c00, 2 * kRebias, kRebias);
  const uint32_t denormal = bits_of(static_cast<float>(static_cast<int32_t>(body)) * 0x1p-24f);
  return float_of(pick(body < 0x400, denormal, normal) | (half & 0x8000u) << 16);
}

TAPEFLOW_INLINE uint16_t narrow_to_float16(float x) {
  const uint32_t body = bits_of(x) & ~kFloatSign;
  const uint32_t normal = (body - kRebias + 0xfff + ((body >> 13) & 1)) >> 13;
  // Floats near 0.5 are 2^-24 apart, like float16's denormals, so the addition does the rounding.
  const uint32_t denormal = bits_of(float_of(body) + 0.5f) - bits_of(0.5f);
  const uint32_t finite = pick(body < bits_of(0x1p-14f), denormal, normal);
  const uint32_t special = pick(body > kFloatInfinity, 0x7e00, 0x7c00);
  return static_cast<uint16_t>(pick(body < bits_of(0x1p16f), finite, special) |
                               (bits_of(x) & kFloatSign) >> 16);
}

TAPEFLOW_INLINE float widen_bfloat16(uint16_t half) { return float_of(uint32_t{half} << 16); }

TAPEFLOW_INLINE uint16_t narrow_to_bfloat16(float x) {
  const uint32_t bits = bits_of(x), rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return static_cast<uint16_t>(
      pick((bits & ~kFloatSign) > kFloatInfinity, bits | 0x400000, rounded) >> 16);
}

template <class From, class To, To (*Convert)(From)>
void convert_loop(const void* x, void* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<To*>(out)[i] = Convert(static_cast<const From*>(x)[i]);
}

}  // namespace
}  // namespace tapeflow
