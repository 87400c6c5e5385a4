// Kernels that move elements without reading them as numbers.
#pragma once

#include "core/array.h"

namespace tapeflow {

// Copies between two layouts of one shape, which must not overlap. Strides may be zero or negative.
void copy_strided(DType dtype, const Dims& shape, const void* source, const Dims& source_strides,
                  void* target, const Dims& target_strides);

// Fills the contiguous `target` from a strided source.
void copy_into(const Array& target, const void* source, const Dims& source_strides);

// Copies the bytes of `source`, unless the two already share them.
void copy_bytes(const Array& source, const Array& target);

// out = condition ? x : y, with broadcasting.
void select(const Array& condition, const Array& x, const Array& y, const Array& out);

}  // namespace tapeflow
