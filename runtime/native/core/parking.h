#pragma once

namespace tapeflow {

// Calls `function(argument)`, which must not throw. If that ends the thread, the thread sleeps for
// good instead.
//
// While it shuts down, CPython before 3.14 ends any daemon thread that asks for the GIL. glibc then
// unwinds the thread's stack, which C++ frames answer by crashing the process.
void park_on_thread_exit(void (*function)(void*), void* argument);

}  // namespace tapeflow
