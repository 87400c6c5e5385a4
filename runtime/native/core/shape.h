#pragma once

#include <cstdint>
#include <string>

#include "core/small_vector.h"

namespace tapeflow {

// A short list of integers: a shape, strides, axes or attributes.
using Dims = SmallVector<int64_t, 6>;

inline constexpr int kMaxRank = 64;
// Far beyond any memory, and low enough that byte counts and sums of sizes cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

// Checks the rank, the signs and the product of a shape, which it returns.
int64_t checked_size(const Dims& shape);

// The product of shape[first:last], for a shape that has passed `checked_size`.
inline int64_t product(const Dims& shape, int first, int last) {
  int64_t result = 1;
  for (int i = first; i < last; ++i) result *= shape[i];
  return result;
}
inline int64_t product(const Dims& shape) { return product(shape, 0, shape.size()); }

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Strides, like all offsets, count elements.
Dims contiguous_strides(const Dims& shape);
// The strides that read a contiguous `shape` as if it were broadcast to `rank` dimensions.
Dims broadcast_strides(const Dims& shape, int rank);
bool can_broadcast(const Dims& a, const Dims& b);
Dims broadcast_shapes(const Dims& a, const Dims& b);

// Whether `shape` matches `sizes`, in which -1 matches any.
bool fits(const Dims& shape, const Dims& sizes);

// Checks an axis, which may count from the end.
int normalize_axis(int64_t axis, int rank);

// A shape seen as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Dims& shape, int axis)
      : outer(product(shape, 0, axis)),
        length(shape[axis]),
        inner(product(shape, axis + 1, shape.size())) {}
  int64_t outer, length, inner;
};

std::string to_string(const Dims& dims);

}  // namespace tapeflow
