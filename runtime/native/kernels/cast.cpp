#include "kernels/cast.h"

#include <cstring>
#include <limits>

#include "core/thread_pool.h"
#include "kernels/copy.h"
#include "kernels/isa.h"

namespace tapeflow {
namespace {

// C++ leaves a float outside an integer's range undefined. This gives, on every platform, what
// TensorFlow gives on x86: truncation to 32 or 64 bits, their lowest value if that fails, then a
// wrap.
template <class To, class From>
To truncate(From x) {
  if constexpr (std::is_same_v<To, uint64_t>) {
    if (x >= 0 && x < static_cast<From>(0x1p64)) return static_cast<To>(x);
  }
  using Via = std::conditional_t<sizeof(To) == 8 || std::is_same_v<To, uint32_t>, int64_t, int32_t>;
  constexpr From kLowest = static_cast<From>(std::numeric_limits<Via>::min());
  return static_cast<To>(static_cast<Via>(x >= kLowest && x < -kLowest ? x : kLowest));
}

template <class From, class To>
void convert_loop(const void* input, void* output, int64_t count) {
  const From* x = static_cast<const From*>(input);
  To* __restrict out = static_cast<To*>(output);
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      out[i] = truncate<To>(x[i]);
    } else {
      out[i] = static_cast<To>(x[i]);
    }
  }
}

// Null if there is no direct way.
UnaryLoop direct_loop(DType from, DType to) {
  if (contains(kHalves, from)) return to == DType::kFloat32 ? widening_loop(from) : nullptr;
  if (contains(kHalves, to)) return from == DType::kFloat32 ? narrowing_loop(to) : nullptr;
  UnaryLoop loop = nullptr;
  visit<kReals>(from, [&]<class From>(From) {
    if (to == DType::kBool) {
      loop = convert_loop<From, bool>;
    } else {
      visit<kNumbers>(to, [&]<class To>(To) { loop = convert_loop<From, To>; });
    }
  });
  return loop;
}

// A complex array as twice as many floats.
Array parts_of(const Array& x) {
  Array parts(part_of(x.dtype), {2 * x.size});
  parts.buffer = x.buffer;
  return parts;
}

// As in TensorFlow, a real dtype drops the imaginary part.
void cast_complex_into(const Array& x, const Array& out) {
  if (!contains(kComplexes, x.dtype)) {
    const Array real = cast(x, part_of(out.dtype));
    std::memset(out.at(0), 0, out.bytes());
    copy_strided(real.dtype, {x.size}, real.at(0), {1}, out.at(0), {2});
  } else if (contains(kComplexes, out.dtype)) {
    cast_into(parts_of(x), parts_of(out));
  } else if (out.dtype == DType::kBool) {
    const Array truths = cast(parts_of(x), DType::kBool);
    const uint8_t* part = truths.data<uint8_t>();
    for (int64_t i = 0; i < x.size; ++i) out.data<uint8_t>()[i] = part[2 * i] | part[2 * i + 1];
  } else {
    const Array real = Array::uninitialized(part_of(x.dtype), {x.size});
    copy_into(real, x.at(0), {2});
    cast_into(real, out);
  }
}

}  // namespace

UnaryLoop widening_loop(DType half) {
  return half == DType::kFloat16 ? kernels().float16_to_float32 : kernels().bfloat16_to_float32;
}

UnaryLoop narrowing_loop(DType half) {
  return half == DType::kFloat16 ? kernels().float32_to_float16 : kernels().float32_to_bfloat16;
}

void cast_into(const Array& x, const Array& out) {
  if (kComplexes & set_of(x.dtype, out.dtype)) return cast_complex_into(x, out);
  const UnaryLoop loop = direct_loop(x.dtype, out.dtype);
  if (!loop) return cast_into(cast(x, DType::kFloat32), out);
  parallel_for(x.size, grain_for(1), [&](int64_t first, int64_t last) {
    loop(x.at(first), out.at(first), last - first);
  });
}

Array cast(const Array& x, DType dtype) {
  if (x.dtype == dtype) return x;
  Array out = Array::uninitialized(dtype, x.shape);
  cast_into(x, out);
  return out;
}

}  // namespace tapeflow
