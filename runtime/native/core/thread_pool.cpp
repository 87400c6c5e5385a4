#include "core/thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/cpu_count.h"
#include "core/fork.h"

namespace tapeflow {
namespace {

// Waking a sleeping worker takes some 20 us; one that still spins answers in under 1 us.
constexpr auto kSpinTime = std::chrono::microseconds(100);
// More chunks than threads, so that a worker that starts late delays nobody.
constexpr int64_t kChunksPerThread = 4;

int default_threads() { return std::min(available_cpus(), kMaxThreads); }

std::atomic<int> configured_threads{default_threads()};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Each thread starts on its own share of the chunks, which is the same for every loop of one size,
// so it finds in its cache what it wrote in the loop before. Then it helps with the others' shares.
struct Job {
  struct alignas(64) Share {
    std::atomic<int64_t> taken{0};
  };

  void work(int thread) {
    const int64_t total = threads * chunks_per_thread, size = count / total, rest = count % total;
    const auto start_of = [&](int64_t chunk) { return chunk * size + chunk * rest / total; };
    for (int turn = 0; turn < threads; ++turn) {
      const int owner = (thread + turn) % threads;
      std::atomic<int64_t>& taken = shares[owner].taken;
      for (int64_t index; taken < chunks_per_thread && (index = taken++) < chunks_per_thread;) {
        const int64_t chunk = owner * chunks_per_thread + index;
        run(start_of(chunk), start_of(chunk + 1));
      }
    }
  }

  void run(int64_t first, int64_t last) {
    try {
      function(body, first, last);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  const int64_t count, chunks_per_thread;
  const int threads;
  const detail::RangeFunction function;
  const void* const body;
  Share* shares = nullptr;
  std::atomic<bool> failed{false};
  std::exception_ptr error{};
};

class Pool {
 public:
  // Returns false if the pool is in use, by another thread or by an enclosing loop.
  bool try_run(Job& job) {
    if (busy_.exchange(true)) return false;
    start_workers(job.threads - 1);
    job.shares = shares_;
    for (int i = 0; i < job.threads; ++i) shares_[i].taken.store(0, std::memory_order_relaxed);
    wanted_workers_.store(job.threads - 1, std::memory_order_relaxed);
    job_ = &job;
    ++epoch_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work(0);
    job_ = nullptr;
    for (int spins = 0; visitors_ > 0; ++spins) spins < 4096 ? relax() : std::this_thread::yield();
    busy_ = false;
    return true;
  }

 private:
  void start_workers(int count) {
    try {
      for (; workers_ < count; ++workers_) {
        std::thread([this, index = workers_, seen = epoch_.load()] {
          serve(index, seen);
        }).detach();
      }
    } catch (const std::system_error&) {
      // The system allows no more threads; those that exist do the work.
    }
  }

  void serve(int index, uint64_t seen) {
    for (;;) {
      wait_for_job(index, seen);
      seen = epoch_;
      // The job lives on its caller's stack, and the caller waits until no worker is visiting.
      ++visitors_;
      if (Job* job = job_; job && index + 1 < job->threads) job->work(index + 1);
      --visitors_;
    }
  }

  void wait_for_job(int index, uint64_t seen) {
    const auto has_job = [&] { return epoch_ != seen && index < wanted_workers_; };
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int spins = 0; spins < 64; ++spins) {
        if (has_job()) return;
        relax();
      }
    } while (std::chrono::steady_clock::now() < deadline);
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, has_job);
    --sleepers_;
  }

  std::atomic<bool> busy_{false};
  int workers_ = 0;
  Job::Share shares_[kMaxThreads];
  alignas(64) std::atomic<Job*> job_{nullptr};
  std::atomic<uint64_t> epoch_{0};
  std::atomic<int> wanted_workers_{0}, visitors_{0}, sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed, as its workers never end. A forked child has none of them, and takes a new one.
Pool* pool = [] {
  on_fork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int thread_count() { return configured_threads.load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  configured_threads = count > 0 ? std::min(count, kMaxThreads) : default_threads();
}

void detail::run_in_pool(int64_t count, int64_t grain, RangeFunction function, const void* body) {
  if (thread_count() == 1) return function(body, 0, count);
  const int64_t grains = count / grain;
  const int threads = static_cast<int>(std::min<int64_t>(thread_count(), grains));
  Job job{count, std::min(grains / threads, kChunksPerThread), threads, function, body};
  if (!pool->try_run(job)) return function(body, 0, count);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace tapeflow
