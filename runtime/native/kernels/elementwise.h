// Turns an operation on single elements into a kernel over whole arrays.
//
// An operation is a struct with `kDTypes`, and `apply` on scalars, or `kVectorized` naming a loop
// of the kernel table, or both: then floats take the table's loop and integers take `apply`.
#pragma once

#include "core/array.h"
#include "kernels/isa.h"

namespace tapeflow {

// For a half dtype, `loop` works on float32, and blocks are converted on the way in and out.
struct UnaryKernel {
  void operator()(const void* x, void* out, int64_t count) const;
  UnaryLoop loop;
  DType dtype;
};

struct BinaryKernel {
  void operator()(const void* x, const void* y, void* out, int64_t count, Repeat repeat) const {
    contains(kHalves, dtype) ? run_widened(x, y, out, count, repeat)
                             : loop(x, y, out, count, repeat);
  }
  void run_widened(const void* x, const void* y, void* out, int64_t count, Repeat repeat) const;

  BinaryLoop loop;
  DType dtype;
  bool gives_bool;
};

// `cost` is the rough work for one element, where an addition is 1.
void map(const UnaryKernel& kernel, int cost, const Array& x, const Array& out);
void map_broadcast(const BinaryKernel& kernel, int cost, const Array& x, const Array& y,
                   const Array& out);

namespace detail {

template <class Op, class T>
void scalar_unary_loop(const void* x, void* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<T*>(out)[i] = Op::apply(static_cast<const T*>(x)[i]);
}

template <class Op, class T>
void scalar_binary_loop(const void* first, const void* second, void* output, int64_t count,
                        Repeat repeat) {
  const T *x = static_cast<const T*>(first), *y = static_cast<const T*>(second);
  auto* out = static_cast<decltype(Op::apply(*x, *y))*>(output);
  if (repeat == Repeat::kNeither) {
    for (int64_t i = 0; i < count; ++i) out[i] = Op::apply(x[i], y[i]);
  } else if (repeat == Repeat::kSecond) {
    const T same = *y;
    for (int64_t i = 0; i < count; ++i) out[i] = Op::apply(x[i], same);
  } else {
    const T same = *x;
    for (int64_t i = 0; i < count; ++i) out[i] = Op::apply(same, y[i]);
  }
}

template <class Op>
concept Vectorized = requires { Op::kVectorized; };

template <class Op>
constexpr DTypeSet kScalarDTypes = Vectorized<Op> ? Op::kDTypes & ~kFloats : Op::kDTypes;

inline DType widened(DType dtype) { return contains(kHalves, dtype) ? DType::kFloat32 : dtype; }

}  // namespace detail

// An operation on floats alone, which is all in its loop of the kernel table.
template <auto Loop, int Cost = 1>
struct FromTable {
  static constexpr DTypeSet kDTypes = kFloats;
  static constexpr auto kVectorized = Loop;
  static constexpr int kCost = Cost;
};

template <class Op>
constexpr bool kGivesBool = requires { Op::kIsPredicate; };

template <class Op>
constexpr int cost_of() {
  if constexpr (requires { Op::kCost; }) return Op::kCost;
  return 1;
}

template <class Op>
UnaryKernel unary_kernel(DType dtype) {
  const DType wide = detail::widened(dtype);
  if constexpr (detail::Vectorized<Op>) {
    if (is_floating(dtype)) return {float_kernels(wide).*Op::kVectorized, dtype};
  }
  UnaryLoop loop = nullptr;
  visit<detail::kScalarDTypes<Op>>(wide,
                                   [&]<class T>(T) { loop = detail::scalar_unary_loop<Op, T>; });
  return {loop, dtype};
}

template <class Op>
BinaryKernel binary_kernel(DType dtype) {
  const DType wide = detail::widened(dtype);
  if constexpr (detail::Vectorized<Op>) {
    if (is_floating(dtype)) return {float_kernels(wide).*Op::kVectorized, dtype, kGivesBool<Op>};
  }
  BinaryLoop loop = nullptr;
  visit<detail::kScalarDTypes<Op>>(wide,
                                   [&]<class T>(T) { loop = detail::scalar_binary_loop<Op, T>; });
  return {loop, dtype, kGivesBool<Op>};
}

}  // namespace tapeflow
