#pragma once

#ifndef _WIN32
#include <pthread.h>
#endif

namespace tapeflow {

// Registers what to run around `fork`, where the platform has it. Any handler may be null.
// Of those for `before`, the last to be registered runs first. Code that runs without the GIL must
// not initialize a static in a function: a child could find its guard held for good.
inline void on_fork([[maybe_unused]] void (*before)(), [[maybe_unused]] void (*in_parent)(),
                    [[maybe_unused]] void (*in_child)()) {
#ifndef _WIN32
  pthread_atfork(before, in_parent, in_child);
#endif
}

}  // namespace tapeflow
