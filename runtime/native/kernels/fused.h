// Runs a chain of elementwise operations in one pass over memory. Each step does the arithmetic of
// the unfused op, so the results are the same.
#pragma once

#include "core/array.h"
#include "kernels/fused_steps.h"
#include "kernels/kernel_table.h"

namespace tapeflow {

// Operands and steps together, so that a set of them is one word.
inline constexpr int kMostFusedValues = 64;

// Values are numbered: first the operands, then the result of each step.
struct FusedStep {
  bool is_loop() const { return unary || binary; }

  // A step is either an action of the interpreter, or a call of the unfused op's loop.
  FusedAction action;
  UnaryLoop unary;
  BinaryLoop binary;
  // The values that it reads. Those that it does not take are negative.
  int x, y, z;
  // Where its values go, or null. All results have the shape that the operands broadcast to.
  const Array* result;
};

inline bool gives_bool(FusedAction action) {
  return action >= FusedAction::kEqual && action <= FusedAction::kLessEqual;
}

// A program that is known to be valid. Its values are of `dtype`, or bool.
struct FusedProgram {
  // The array of an operand or a result, or null.
  const Array* array_of(int value) const {
    return value < operands.size() ? operands[value] : steps[value - operands.size()].result;
  }
  bool is_scalar(int value) const { return value < operands.size() && operands[value]->size == 1; }
  bool is_bool(int value) const {
    return value < operands.size() ? operands[value]->dtype == DType::kBool
                                   : gives_bool(steps[value - operands.size()].action);
  }

  DType dtype;
  int cost = 0;
  SmallVector<const Array*, 8> operands;
  // The last has a result, which may share the buffer of an operand.
  SmallVector<FusedStep, 8> steps;
};

void run_fused(const FusedProgram& program);

}  // namespace tapeflow
