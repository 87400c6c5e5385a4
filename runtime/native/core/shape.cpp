#include "core/shape.h"

#include "core/error.h"

namespace tapeflow {

int64_t checked_size(const Dims& shape) {
  require(shape.size() <= kMaxRank, "a tensor has at most ", kMaxRank, " dimensions, not ",
          shape.size());
  // Zeros are left out of the bound, so that every partial product is in range too.
  int64_t bound = 1;
  bool empty = false;
  for (int64_t dim : shape) {
    require(dim >= 0, "shape ", shape, " has a negative dimension");
    empty |= dim == 0;
    const bool overflows = __builtin_mul_overflow(bound, dim == 0 ? 1 : dim, &bound);
    require(!overflows && bound <= kMaxElements, "shape ", shape, " has too many elements");
  }
  return empty ? 0 : bound;
}

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int i = shape.size() - 1; i >= 0; --i) {
    strides[i] = stride;
    stride *= shape[i];
  }
  return strides;
}

Dims broadcast_strides(const Dims& shape, int rank) {
  Dims strides = Dims::filled(rank, 0);
  int64_t stride = 1;
  for (int back = 1; back <= shape.size(); ++back) {
    const int64_t dim = shape[shape.size() - back];
    if (dim != 1) strides[rank - back] = stride;
    stride *= dim;
  }
  return strides;
}

bool can_broadcast(const Dims& a, const Dims& b) {
  for (int i = a.size() - 1, j = b.size() - 1; i >= 0 && j >= 0; --i, --j) {
    if (a[i] != b[j] && a[i] != 1 && b[j] != 1) return false;
  }
  return true;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  require(can_broadcast(a, b), "shapes ", a, " and ", b, " do not broadcast");
  const bool a_is_longer = a.size() >= b.size();
  const Dims& shorter = a_is_longer ? b : a;
  Dims result = a_is_longer ? a : b;
  const int lead = result.size() - shorter.size();
  for (int i = 0; i < shorter.size(); ++i) {
    if (shorter[i] != 1) result[lead + i] = shorter[i];
  }
  return result;
}

bool fits(const Dims& shape, const Dims& sizes) {
  return std::equal(shape.begin(), shape.end(), sizes.begin(), sizes.end(),
                    [](int64_t size, int64_t wanted) { return wanted == -1 || size == wanted; });
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for ", rank,
          " dimensions");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (int i = 0; i < dims.size(); ++i) {
    if (i == kMaxRank) return text + ", ...]";
    text += (i ? ", " : "") + std::to_string(dims[i]);
  }
  return text + "]";
}

}  // namespace tapeflow
