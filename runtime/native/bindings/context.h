// Each thread has a stack of contexts. An op runs in the innermost, and is shown to its recorders.
#pragma once

#include <vector>

#include "bindings/python.h"

namespace tapeflow {

class Tape;

struct Recorder {
  Tape* tape;
  nb::object owner;
};

struct Context {
  std::vector<Recorder> recorders;  // Outermost first.
};

Context& current_context();

// Enters a context that has only the outermost `count` recorders of the current one.
class NestedContext {
 public:
  explicit NestedContext(size_t count);
  NestedContext(const NestedContext&) = delete;
  ~NestedContext();

 private:
  Context context_;
  Context* const enclosing_;
};

}  // namespace tapeflow
