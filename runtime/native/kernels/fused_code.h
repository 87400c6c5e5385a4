// Translates the steps of a fused program for the interpreter.
#pragma once

#include "kernels/fused.h"

namespace tapeflow {

// The program runs over a block of elements in stages. A stage is one step that is a loop, or the
// steps between two such, which the interpreter takes a tile at a time. Long functions such as tanh
// stay loops, since they need all the registers and a long run to reach their speed.
class FusedCode {
 public:
  explicit FusedCode(const FusedProgram& program);
  FusedCode(const FusedCode&) = delete;

  // How much room a value needs, if it is a scalar or no array holds it.
  bool needs_block(int value) const { return in_blocks_ >> value & 1; }
  bool needs_tile(int value) const { return in_tiles_ >> value & 1; }

  // `places` has one for each value. `upcoming` is where the next block will be read from.
  void run(const FusedPlace* places, int64_t count, Upcoming upcoming);

 private:
  struct Stage {
    int step;
    const FusedInstruction* instructions;  // Null for a loop.
  };
  // A step as the interpreter takes it, with x in the registers.
  struct Form {
    FusedAction action;
    int x, y, z;
  };
  struct Use {
    FusedPlace* place;
    int value;
  };

  void translate(int first, int last);
  bool take_product(int i, int last, Form& step) const;
  Form cheapest_form(const FusedStep& given, int in_registers) const;
  void write(FusedAction action, int first = -1, int second = -1);

  const FusedProgram& program_;
  uint64_t in_blocks_ = 0, in_tiles_ = 0;
  int last_reader_[kMostFusedValues];
  // For each step there are at most a load, an action, a store and an end, with four uses in all.
  Stage stages_[kMostFusedValues];
  FusedInstruction instructions_[4 * kMostFusedValues];
  Use uses_[4 * kMostFusedValues];
  int stage_count_ = 0, instruction_count_ = 0, use_count_ = 0;
};

}  // namespace tapeflow
