// The instructions that kernels/fused.cpp writes for the interpreter in kernels/simd/fused.h. Plain
// types only, for the reason that kernel_table.h gives.
#pragma once

#include <stdint.h>

namespace tapeflow {

// Each acts on the tile in the registers, which is the first operand and becomes the result. There
// a bool is a mask. The interpreter lists its labels in this order.
enum class FusedAction : uint8_t {
  kEnd,
  kLoad,
  kStore,
  kLoadBools,
  kStoreBools,
  kAdd,
  kAddScalar,
  kAddProduct,
  kSubtract,
  kSubtractFrom,
  kSubtractProduct,
  kMultiply,
  kMultiplyScalar,
  kDivide,
  kMaximum,
  kMinimum,
  kReluGradient,
  kTanhGradient,
  kSigmoidGradient,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kSelect,
  kNegative,
  kAbs,
  kSquare,
  kRelu,
};

// Element i of a value is at data + i * width. With a width of zero, one tile serves for all.
struct FusedPlace {
  char* data;
  int64_t width;
};

struct FusedInstruction {
  FusedAction action;
  // What is loaded or stored, or the operands after the first.
  FusedPlace places[2];
};

}  // namespace tapeflow
