#include "bindings/context.h"

namespace tapeflow {
namespace {

struct RootContext : Context {
  // A thread ends without the GIL, so a tape that it never left is leaked rather than released.
  ~RootContext() {
    for (Recorder& recorder : recorders) recorder.owner.release();
  }
};

thread_local Context* current = nullptr;

}  // namespace

Context& current_context() {
  if (!current) [[unlikely]] {
    static thread_local RootContext root;
    current = &root;
  }
  return *current;
}

NestedContext::NestedContext(size_t count) : enclosing_(&current_context()) {
  const std::vector<Recorder>& outer = enclosing_->recorders;
  context_.recorders.assign(outer.begin(),
                            outer.begin() + static_cast<ptrdiff_t>(std::min(count, outer.size())));
  current = &context_;
}

NestedContext::~NestedContext() { current = enclosing_; }

}  // namespace tapeflow
