#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

// Converts the elements of `x` to the dtype of `out`, which has as many.
void cast_into(const Array& x, const Array& out);
// Shares the buffer if the dtype is already right.
Array cast(const Array& x, DType dtype);

// The loops between float16 or bfloat16 and float32.
UnaryLoop widening_loop(DType half);
UnaryLoop narrowing_loop(DType half);

}  // namespace tapeflow
