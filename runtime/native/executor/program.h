// A graph in the form that runs: steps over numbered registers.
#pragma once

#include <memory>
#include <vector>

#include "executor/cell.h"
#include "executor/memory.h"

namespace tapeflow {

struct Program;

// Where a step finds an operand.
struct Source {
  bool is_constant() const { return place < 0; }

  int place;  // A register, or the complement of a constant's index.
  bool is_last_use = false;
  bool is_only_use = true;  // In its step.
};

inline constexpr int kUnused = -1;

struct Step {
  // The order is that of tapeflow._src.passes.lowering.
  enum Kind {
    kPrimitive,
    kRead,
    kAssign,
    kUpdate,
    kCall,
    kRemember,
    kCond,
    kWhile,
    kHost,
    kHostUnlessTrue
  };

  Kind kind;
  std::vector<Source> sources;
  std::vector<int> results;  // Registers, or kUnused.
  const Primitive* primitive = nullptr;
  Dims attributes;
  Cell cell = {};
  std::vector<std::shared_ptr<const Program>> programs;
  std::unique_ptr<Memory> memory;  // For kRemember, which is a call of a program without effects.
  void* node = nullptr;            // What the host knows this step by.
};

// It never changes once built, but for the memory of a step, so any number of threads may run it.
struct Program {
  // At first, places count values: the inputs, then the results of each step in turn. This checks
  // them, and gives each value a register that is free again after its last use.
  void assign_registers();

  std::vector<int> inputs;  // Registers, or kUnused.
  std::vector<Array> constants;
  std::vector<Step> steps;
  std::vector<Source> outputs;
  int register_count = 0, nesting = 0;
};

}  // namespace tapeflow
