#pragma once

#include "core/array.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

// One float32 or float64 product, cut over at most `threads` threads. If b is the whole of an
// array, pass that as `weights`, so that a packed copy of it may be kept.
void multiply(DType dtype, Product product, int threads, const Array* weights = nullptr);

// For sums that are already stored.
void apply_epilogue(DType dtype, const Epilogue& epilogue, void* c, int64_t row_stride,
                    int64_t rows, int64_t columns);

// The products of the last two axes, with the others broadcast. Only floats take an epilogue.
void matmul(const Array& a, bool transpose_a, const Array& b, bool transpose_b, const Array& out,
            const Epilogue& epilogue = {});

}  // namespace tapeflow
