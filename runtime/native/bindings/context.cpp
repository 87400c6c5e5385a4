#include "bindings/context.h"

namespace tapeflow {
namespace {

struct RootContext : Context {
  // A thread ends without the GIL, so what it never left is leaked rather than released.
  ~RootContext() {
    for (Recorder& recorder : recorders) recorder.owner.release();
    executor.release();
  }
};

thread_local Context* current = nullptr;

nb::object current_executor() {
  return current_context().executor ? current_context().executor : nb::none();
}

nb::object swap_executor(nb::object executor) {
  nb::object previous = current_executor();
  current_context().executor = executor.is_none() ? nb::object() : executor;
  return previous;
}

}  // namespace

Context& current_context() {
  if (!current) [[unlikely]] {
    static thread_local RootContext root;
    current = &root;
  }
  return *current;
}

NestedContext::NestedContext(size_t count, bool keeps_executor) {
  Context& context = current_context();
  const std::vector<Recorder>& outer = context.recorders;
  enclosing_.recorders.assign(
      outer.begin(), outer.begin() + static_cast<ptrdiff_t>(std::min(count, outer.size())));
  if (keeps_executor) enclosing_.executor = context.executor;
  std::swap(context, enclosing_);
}

void bind_context(nb::module_& module) {
  using namespace nb::literals;
  module.def("current_executor", current_executor);
  module.def("swap_executor", swap_executor, "executor"_a.none());
}

}  // namespace tapeflow
