// Each thread has a context: where its ops run, and the tapes that see them.
#pragma once

#include <vector>

#include "bindings/tensor.h"

namespace tapeflow {

class Tape;

struct Recorder {
  Tape* tape;
  nb::object owner;
};

struct Context {
  std::vector<Recorder> recorders;  // Outermost first.
  nb::object executor;              // Null for here and now; see tapeflow._src.base.executors.
};

Context& current_context();

// The context's executor, or else that of the first operand with a handle, or else null.
inline nb::object executor_for(const Context& context, const References& operands) {
  if (context.executor) return context.executor;
  for (PyObject* operand : operands) {
    if (PyObject* handle = fields(operand).handle) return nb::handle(handle).attr("executor");
  }
  return {};
}

// While it lives, the context has only its outermost `count` recorders.
class NestedContext {
 public:
  explicit NestedContext(size_t count, bool keeps_executor = true);
  NestedContext(const NestedContext&) = delete;
  ~NestedContext() { std::swap(current_context(), enclosing_); }

 private:
  Context enclosing_;
};

template <class... Arguments>
nb::object call_executor(nb::handle executor, const char* method, const Arguments&... arguments) {
  const NestedContext bare(0, false);
  return call_method(executor, method, arguments...);
}

void bind_context(nb::module_& module);

}  // namespace tapeflow
