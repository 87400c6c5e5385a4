// The loops that are compiled once for each instruction set. This header is all that the copies
// share with the rest of the runtime, so it declares plain types only: an inline function here
// would become a weak symbol, and the linker could keep the AVX-512 copy for every caller.
#pragma once

#include <stdint.h>

namespace tapeflow {

// Which operand of a binary loop is one element, used for the whole run.
enum class Repeat { kNeither, kFirst, kSecond };

// In the elementwise loops, `out` may be one of the operands.
using UnaryLoop = void (*)(const void* x, void* out, int64_t count);
using BinaryLoop = void (*)(const void* x, const void* y, void* out, int64_t count, Repeat repeat);
using RowLoop = void (*)(const void* x, void* out, int64_t rows, int64_t length);

struct ReduceLoops {
  RowLoop rows;  // One result for each row.
  // One result for each of `columns` columns, whose rows lie `stride` elements apart.
  void (*columns)(const void* x, void* out, int64_t rows, int64_t columns, int64_t stride);
};

// One of the two strides is 1.
struct MatrixView {
  const void* data;
  int64_t row_stride, column_stride;
};

// c = a b, for an m x k matrix a and a k x n matrix b. No size is zero.
struct Product {
  int64_t m, k, n;
  MatrixView a, b;
  void* c;
  int64_t c_row_stride;
};

// Blocks of a tiled product: the rows of a, the depth and the columns of b that are packed at once.
constexpr int64_t kRowBlock = 144, kDepthBlock = 256, kColumnBlockBytes = 4096;
constexpr int64_t kProductScratchBytes =
    kDepthBlock * kColumnBlockBytes + kRowBlock * (kDepthBlock + 16) * 8;

struct FusedInstruction;

struct FloatKernels {
  UnaryLoop negative, abs, square, reciprocal, sqrt, rsqrt, exp, log, tanh, sigmoid, relu;
  BinaryLoop add, subtract, multiply, divide, maximum, minimum;
  BinaryLoop relu_gradient, tanh_gradient, sigmoid_gradient;
  BinaryLoop equal, not_equal, less, less_equal;
  ReduceLoops sum, product, max, min;
  RowLoop softmax, log_softmax;
  // Each element is summed in runs of `depth` terms, at most kDepthBlock.
  void (*tiled_product)(const Product& product, int64_t depth, void* scratch);
  // For a thin product whose operands are both contiguous along k.
  void (*dot_product)(const Product& product);
  void (*fused)(const FusedInstruction* program, int64_t count);
};

struct KernelTable {
  FloatKernels float32, float64;
  UnaryLoop float16_to_float32, float32_to_float16, bfloat16_to_float32, float32_to_bfloat16;
};

}  // namespace tapeflow
