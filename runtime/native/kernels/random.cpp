#include "kernels/random.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/thread_pool.h"
#include "kernels/cast.h"

namespace tapeflow {
namespace {

using Words = std::array<uint32_t, 4>;

Words philox(const PhiloxState& state, uint64_t offset) {
  const uint64_t low = state.counter_low + offset, high = state.counter_high + (low < offset);
  Words x = {uint32_t(low), uint32_t(low >> 32), uint32_t(high), uint32_t(high >> 32)};
  uint32_t key0 = uint32_t(state.key), key1 = uint32_t(state.key >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const uint64_t p = uint64_t{0xD2511F53} * x[0], q = uint64_t{0xCD9E8D57} * x[2];
    x = {uint32_t(q >> 32) ^ x[1] ^ key0, uint32_t(q), uint32_t(p >> 32) ^ x[3] ^ key1,
         uint32_t(p)};
  }
  return x;
}

// What one step of the counter gives: four numbers of up to 32 bits, or two of 64.
template <class T>
using Group = std::array<T, sizeof(T) == 8 ? 2 : 4>;

// The low bits of a word fill the mantissa of a number in [1, 2).
template <int MantissaBits>
Group<float> unit_floats(const Words& words) {
  Group<float> group;
  for (int i = 0; i < 4; ++i) {
    const uint32_t mantissa = (words[i] & ((1u << MantissaBits) - 1)) << (23 - MantissaBits);
    group[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(1.0f) | mantissa) - 1;
  }
  return group;
}

Group<double> unit_doubles(const Words& words) {
  const auto join = [](uint64_t high, uint64_t low) {
    return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | (high & 0xfffff) << 32 | low) - 1;
  };
  return {join(words[0], words[1]), join(words[2], words[3])};
}

// The Box-Muller transform.
template <class T>
Group<T> normals(const Words& words) {
  Group<T> group;
  if constexpr (sizeof(T) == 8) {
    group = unit_doubles(words);
  } else {
    group = unit_floats<23>(words);
  }
  for (size_t i = 0; i < group.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(std::max(group[i], static_cast<T>(1e-7))));
    const T angle = static_cast<T>(2 * std::numbers::pi * group[i + 1]);
    group[i] = radius * std::sin(angle);
    group[i + 1] = radius * std::cos(angle);
  }
  return group;
}

template <class T>
Group<T> truncated_normals(const PhiloxState& state, uint64_t index) {
  Group<T> group;
  size_t filled = 0;
  // Each group has its own stretch of the stream, of 256 words for each number.
  for (uint64_t offset = index * group.size() * 64; filled < group.size(); ++offset) {
    for (T value : normals<T>(philox(state, offset))) {
      if (std::abs(value) < 2 && filled < group.size()) group[filled++] = value;
    }
  }
  return group;
}

template <class T, class Draw>
void fill_groups(const Array& out, const Draw& draw) {
  constexpr int64_t kSize = std::tuple_size_v<Group<T>>;
  parallel_for(ceil_div(out.size, kSize), grain_for(64), [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const Group<T> group = draw(index);
      std::copy_n(group.begin(), std::min(kSize, out.size - index * kSize),
                  out.data<T>() + index * kSize);
    }
  });
}

template <int MantissaBits>
void fill_uniform_halves(const PhiloxState& state, const Array& out) {
  const Array wide = Array::uninitialized(DType::kFloat32, out.shape);
  fill_groups<float>(wide, [&](int64_t i) { return unit_floats<MantissaBits>(philox(state, i)); });
  cast_into(wide, out);
}

}  // namespace

void fill_uniform(const PhiloxState& state, const Array& out) {
  switch (out.dtype) {
    case DType::kFloat16:
      return fill_uniform_halves<10>(state, out);
    case DType::kBfloat16:
      return fill_uniform_halves<7>(state, out);
    case DType::kFloat32:
      return fill_groups<float>(out, [&](int64_t i) { return unit_floats<23>(philox(state, i)); });
    case DType::kFloat64:
      return fill_groups<double>(out, [&](int64_t i) { return unit_doubles(philox(state, i)); });
    case DType::kInt64:
    case DType::kUint64:
      return fill_groups<uint64_t>(
          out, [&](int64_t i) { return std::bit_cast<Group<uint64_t>>(philox(state, i)); });
    case DType::kInt32:
    case DType::kUint32:
      return fill_groups<uint32_t>(out, [&](int64_t i) { return philox(state, i); });
    default:
      fail_without_kernel(out.dtype);
  }
}

void fill_normal(const PhiloxState& state, bool truncated, const Array& out) {
  visit<kWideFloats>(out.dtype, [&]<class T>(T) {
    fill_groups<T>(out, [&](int64_t i) {
      return truncated ? truncated_normals<T>(state, i) : normals<T>(philox(state, i));
    });
  });
}

}  // namespace tapeflow
