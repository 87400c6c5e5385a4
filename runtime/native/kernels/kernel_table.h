// The loops that are compiled once for each instruction set. This header is all that the copies
// share with the rest of the runtime, so it declares plain types only: an inline function here
// would become a weak symbol, and the linker could keep the AVX-512 copy for every caller.
#pragma once

#include <stdint.h>

#include "kernels/vector_functions.h"

namespace tapeflow {

// Which operand of a binary loop is one element, used for the whole run.
enum class Repeat { kNeither, kFirst, kSecond };

// In the elementwise loops, `out` may be one of the operands.
using UnaryLoop = void (*)(const void* x, void* out, int64_t count);
using BinaryLoop = void (*)(const void* x, const void* y, void* out, int64_t count, Repeat repeat);
using RowLoop = void (*)(const void* x, void* out, int64_t rows, int64_t length);

// The addresses of two runs of memory that will be needed next. They need not be valid.
struct Upcoming {
  uintptr_t first, second;
};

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

// The order is that of tapeflow._src.passes.products. A limit keeps a NaN among the sums.
enum class EpilogueAction { kAdd, kMultiply, kAtLeast, kAtMost };

struct EpilogueStep {
  EpilogueAction action;
  // A matrix like the whole result, or one row of it with a stride of 0. A limit is one number.
  const void* operand;
  int64_t row_stride;
};

// What becomes of the sums of a product as they are stored.
struct Epilogue {
  const EpilogueStep *steps, *end;
  int64_t row, column;  // Where the first sum lies in the whole result.
};

// A matrix in panels of `panel_width` columns, each with all its rows, one panel after the other.
// The rows of the last one are filled up with zeros to whole vectors.
struct PackedMatrix {
  const void* data;
  int64_t rows, first_row;
};

// c = a b, for an m x k matrix a and a k x n matrix b. No size is zero.
struct Product {
  int64_t m, k, n;
  MatrixView a, b;
  void* c;
  int64_t c_row_stride;
  Epilogue epilogue = {};
  // If set, these replace the strides of a: its element (i, j) is at a_rows[i] + a_columns[j].
  // Then only a tiled product can read it.
  const int64_t *a_rows = nullptr, *a_columns = nullptr;
  PackedMatrix packed_b = {};  // If its data is set, a tiled product reads this in place of b.
};

// The limits of a block of a, which stays in the second cache, and room for packed copies.
constexpr int64_t kRowBlock = 516, kDepthBlock = 512, kBlockBytesOfA = 288 << 10;
constexpr int64_t kScratchBytesOfA = kBlockBytesOfA + kRowBlock * 128, kScratchBytesOfB = 2 << 20;

// With no more rows than this, and sums in runs no deeper, b is read in place along its rows.
constexpr int64_t kStreamingRows = 12, kStreamingDepth = 16;

// A product whose elements are rows of `channels` values, multiplied channel by channel:
// c[i] is the sum over j of a[a_rows[i] + a_columns[j]] * b[j].
struct ChannelProduct {
  const void* a;
  const int64_t *a_rows, *a_columns;
  int64_t m, k, channels;
  const void* b;
  void* c;
};

constexpr int kDepthwiseOutputs = 8;

// The same adjacent outputs of a few lines of a depthwise convolution. For each of a window's
// `rows` of taps, `pixels` has the addresses of those that the row slides over, as far as the next
// multiple of kDepthwiseOutputs would need. The rows of each line start `line_rows` after the last
// one's.
struct DepthwiseBand {
  const void* const* pixels;
  int64_t rows, row_length, line_rows;
  int64_t lines, line_length, outputs, channels;
  const void* filters;
  void* features;
  Epilogue epilogue;
};

// For rows of `size` taps, which move on by `stride` pixels for each output.
struct DepthwiseLoop {
  int64_t size, stride;
  void (*run)(const DepthwiseBand& band);
};

// The most patches of a block, and the elements of each plane of its transformed filters.
constexpr int64_t kWinogradPatches = 60, kWinogradFilterBlock = 4096;

// Some patches of 2 x 2 outputs, numbered over the whole batch, and some panels of the features.
struct WinogradBlock {
  struct Axis {
    int64_t input, output, padding;
  };
  const float *images, *zeros, *filters;
  const float* packed;  // Null, or the filters as a packed matrix.
  float* out;
  Axis y, x;
  int64_t channels, features, first_patch, patches, first_feature, feature_count;
  Epilogue epilogue;
};

// Adjacent outputs of a window, whose taps lie at the same offsets from each one's origin.
struct WindowRun {
  const int64_t* taps;
  int64_t tap_count, outputs, origin_step, channels;
};

struct FusedInstruction;

struct FloatKernels {
#define TAPEFLOW_UNARY_MEMBER(name, ...) UnaryLoop name;
#define TAPEFLOW_BINARY_MEMBER(name, ...) BinaryLoop name;
  TAPEFLOW_UNARY_VECTOR_FUNCTIONS(TAPEFLOW_UNARY_MEMBER)
  TAPEFLOW_BINARY_VECTOR_FUNCTIONS(TAPEFLOW_BINARY_MEMBER)
  UnaryLoop negative, abs, square, relu;
  BinaryLoop add, subtract, multiply, divide, maximum, minimum;
  BinaryLoop relu_gradient, tanh_gradient, sigmoid_gradient;
  BinaryLoop equal, not_equal, less, less_equal;
  ReduceLoops sum, product, max, min;
  RowLoop softmax, log_softmax;
  // Each element is summed in runs of `depth` terms, at most kDepthBlock. The scratch has
  // kScratchBytesOfA + kScratchBytesOfB bytes.
  void (*tiled_product)(const Product& product, int64_t depth, void* scratch);
  int64_t panel_width;
  void (*pack_panel)(const MatrixView& matrix, int64_t rows, int64_t columns, void* packed);
  // Applies an epilogue to sums that are in memory.
  void (*finish_rows)(const Epilogue& epilogue, const void* source, int64_t source_stride,
                      void* target, int64_t target_stride, int64_t rows, int64_t columns);
  // For a thin product whose operands are both contiguous along k.
  void (*dot_product)(const Product& product);
  // Works on whole tiles of `fused_tile` elements, so it may touch any element of the last one.
  void (*fused)(const FusedInstruction* program, int64_t count);
  int64_t fused_tile;
  // Runs any unary loop. A long one of this table also asks for as many bytes as it reads.
  void (*run_unary)(UnaryLoop loop, const void* x, void* out, int64_t count, Upcoming upcoming);
  void (*channel_product)(const ChannelProduct& product);
  DepthwiseLoop depthwise[6];  // The last has rows of one tap, and so suits any window.
  void (*max_pool)(const WindowRun& run, const void* images, void* pooled);
  // Adds each of `upstream` to `gradient` at the place of its window's first maximum.
  void (*max_unpool)(const WindowRun& run, const void* images, const void* upstream,
                     void* gradient);
  // target[c][r] = source[r][c], for a block that fits the cache. It only moves bits.
  void (*transpose)(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                    int64_t rows, int64_t columns);
};

struct KernelTable {
  FloatKernels float32, float64;
  UnaryLoop float16_to_float32, float32_to_float16, bfloat16_to_float32, float32_to_bfloat16;
  // False if an output is not finite.
  bool (*winograd)(const WinogradBlock& block, void* scratch);
};

}  // namespace tapeflow
