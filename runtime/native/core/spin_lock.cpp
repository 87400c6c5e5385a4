#include "core/spin_lock.h"

#include <unordered_set>

#include "core/fork.h"

namespace tapeflow {

class SpinLock::Enlisted {
 public:
  // Made on first use, after the buffer cache. So `fork` takes these locks before the cache's,
  // which their holders may need. Never destroyed: variables may outlive static destructors.
  static Enlisted& instance() {
    static Enlisted* const enlisted = [] {
      on_fork([] { instance().take_all(); }, [] { instance().release_all(); },
              [] { instance().release_all(); });
      return new Enlisted;
    }();
    return *enlisted;
  }

  void add(SpinLock* lock) {
    const std::lock_guard guard(mutex_);
    locks_.insert(lock);
  }
  void remove(SpinLock* lock) {
    const std::lock_guard guard(mutex_);
    locks_.erase(lock);
  }

 private:
  void take_all() {
    mutex_.lock();
    is_forking_ = true;
    for (SpinLock* lock : locks_) {
      while (!lock->try_lock()) std::this_thread::yield();
    }
  }
  void release_all() {
    for (SpinLock* lock : locks_) lock->unlock();
    is_forking_ = false;
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::unordered_set<SpinLock*> locks_;
};

void SpinLock::enlist_for_forks() { Enlisted::instance().add(this); }
void SpinLock::dismiss_from_forks() { Enlisted::instance().remove(this); }

}  // namespace tapeflow
