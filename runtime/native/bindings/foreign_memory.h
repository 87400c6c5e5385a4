#pragma once

#include <cstring>

#include "core/array.h"
#include "kernels/copy.h"

namespace tapeflow {

// Copies another library's array, whose strides count bytes and which may be unaligned.
inline Array copy_foreign(DType dtype, const Dims& shape, const void* data, Dims byte_strides) {
  Array copy = Array::uninitialized(dtype, shape);
  const int width = size_of(dtype);
  uintptr_t low_bits = reinterpret_cast<uintptr_t>(data);
  for (int64_t stride : byte_strides) low_bits |= static_cast<uintptr_t>(stride);
  if (low_bits % width == 0) {
    for (int64_t& stride : byte_strides) stride /= width;
    copy_into(copy, data, byte_strides);
  } else {
    Dims bytes = shape;
    bytes.push_back(width);
    byte_strides.push_back(1);
    copy_strided(DType::kUint8, bytes, data, byte_strides, copy.at(0), contiguous_strides(bytes));
  }
  return copy;
}

inline Dims in_bytes(Dims strides, DType dtype) {
  for (int64_t& stride : strides) stride *= size_of(dtype);
  return strides;
}

}  // namespace tapeflow
