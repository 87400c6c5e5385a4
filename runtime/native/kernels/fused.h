// Runs a chain of elementwise operations in one pass over memory. Each step does the arithmetic of
// the unfused op, so the results are the same.
#pragma once

#include "core/array.h"
#include "kernels/fused_steps.h"

namespace tapeflow {

// Operands and steps together, so that a set of them is one word.
inline constexpr int kMostFusedValues = 64;

// Values are numbered: first the operands, then the result of each step.
struct FusedStep {
  FusedAction action;
  // The values that it reads. Those that it does not take are negative.
  int x, y, z;
  bool gives_bool;
  // Where its values go, or null. All results have the shape that the operands broadcast to.
  const Array* result;
  UnaryLoop unary;
  BinaryLoop binary;
};

// A program that is known to be valid. Its values are of `dtype`, or bool.
struct FusedProgram {
  DType dtype;
  int cost = 0;
  SmallVector<const Array*, 8> operands;
  // The last has a result, which may share the buffer of an operand.
  SmallVector<FusedStep, 12> steps;
};

void run_fused(const FusedProgram& program);

}  // namespace tapeflow
