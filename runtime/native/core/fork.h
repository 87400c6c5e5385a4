#pragma once

#ifndef _WIN32
#include <pthread.h>
#endif

namespace tapeflow {

// Registers what to run around `fork`, where the platform has it. Any handler may be null.
inline void on_fork([[maybe_unused]] void (*before)(), [[maybe_unused]] void (*in_parent)(),
                    [[maybe_unused]] void (*in_child)()) {
#ifndef _WIN32
  pthread_atfork(before, in_parent, in_child);
#endif
}

}  // namespace tapeflow
