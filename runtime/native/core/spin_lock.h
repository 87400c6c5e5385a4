#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace tapeflow {

// A lock of one byte, unlocked when zeroed. Its holder must not wait for the GIL or for another.
class SpinLock {
 public:
  void lock() {
    while (is_forking_.load(std::memory_order_relaxed) || !try_lock()) std::this_thread::yield();
  }
  bool try_lock() { return !is_held_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_held_.store(false, std::memory_order_release); }

  // Between these two, `fork` waits for the lock, so that a child finds it free and what it guards
  // whole.
  void enlist_for_forks();
  void dismiss_from_forks();

 private:
  class Enlisted;

  // Holds other threads back, as one that updates in a loop would seldom let `fork` in.
  inline static std::atomic<bool> is_forking_{false};
  std::atomic<bool> is_held_{false};
};

}  // namespace tapeflow
