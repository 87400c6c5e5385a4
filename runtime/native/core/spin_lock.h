#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace tapeflow {

// A lock of one byte, unlocked when zeroed. Its holder must not wait for the GIL.
class SpinLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_{false};
};

}  // namespace tapeflow
