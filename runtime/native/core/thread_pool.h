#pragma once

#include <algorithm>
#include <cstdint>

namespace tapeflow {

inline constexpr int kMaxThreads = 1024;

// The number of threads that a kernel may use, the caller included.
int thread_count();
// Zero means one for each available CPU.
void set_thread_count(int count);

namespace detail {
using RangeFunction = void (*)(const void* body, int64_t first, int64_t last);
void run_in_pool(int64_t count, int64_t grain, RangeFunction function, const void* body);
}  // namespace detail

// Calls `body(first, last)` on ranges that cover [0, count), each of about `grain` items or more.
// How the range is cut depends on the threads, so the result of an item must not depend on it.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  if (count < 2 * grain) return body(int64_t{0}, count);
  const auto call = [](const void* erased, int64_t first, int64_t last) {
    (*static_cast<const Body*>(erased))(first, last);
  };
  detail::run_in_pool(count, grain, call, &body);
}

// Work of fewer simple operations than this is not worth a thread.
inline constexpr int64_t kCostOfGrain = 32768;

// The fewest items worth a thread, when each takes about `cost` simple operations on one element.
inline int64_t grain_for(int64_t cost) {
  return std::max<int64_t>(1, kCostOfGrain / std::max<int64_t>(1, cost));
}

}  // namespace tapeflow
