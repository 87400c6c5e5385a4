// Compiled without exceptions, so that the handler runs before any C++ frame is unwound.
#include "core/parking.h"

#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

namespace tapeflow {

#ifdef _WIN32

void park_on_thread_exit(void (*function)(void*), void* argument) { function(argument); }

#else

static void sleep_for_good(void*) {
  for (;;) pause();
}

void park_on_thread_exit(void (*function)(void*), void* argument) {
  pthread_cleanup_push(sleep_for_good, nullptr);
  function(argument);
  pthread_cleanup_pop(0);
}

#endif

}  // namespace tapeflow
