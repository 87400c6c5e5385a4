#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

// One float32 or float64 product, cut over at most `threads` threads.
void multiply(DType dtype, const Product& product, int threads);

// The products of the last two axes, with the others broadcast.
void matmul(const Array& a, bool transpose_a, const Array& b, bool transpose_b, const Array& out);

}  // namespace tapeflow
