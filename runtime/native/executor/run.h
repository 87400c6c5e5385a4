// Runs programs. Every step is checked by its primitive's rule, so no graph can corrupt memory.
#pragma once

#include "core/small_blocks.h"
#include "executor/program.h"

namespace tapeflow {

using Arrays = BlockVector<Array>;

// What a run needs of the code that started it.
class Host {
 public:
  // Called before a long step, and after every so many short ones. It may throw to end the run.
  virtual void breathe() = 0;
  virtual Arrays call(const Step& step, Arrays operands) = 0;

 protected:
  ~Host() = default;
};

struct Timing {
  void* node;
  int64_t start, end;  // In nanoseconds.
};

// The error of the innermost step that failed.
struct StepError : PrimitiveError {
  StepError(const PrimitiveError& cause, void* node) : PrimitiveError(cause), node(node) {}
  void* node;
};

// Gives the outputs. With `timings`, each step adds one there.
Arrays run(const Program& program, const Inputs& inputs, Host& host, std::vector<Timing>* timings);

}  // namespace tapeflow
