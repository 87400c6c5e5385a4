#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace tapeflow {

struct Notes;

// A counted reference to a block of memory. Large blocks are recycled, because the page faults of
// fresh ones cost more than most kernels.
class Buffer {
 public:
  using Release = void (*)(void* owner);

  static Buffer allocate(int64_t bytes);
  // Wraps memory that another library owns. `release(owner)` runs with the last reference.
  static Buffer borrow(void* data, void* owner, Release release);

  Buffer() = default;
  Buffer(const Buffer& other) : header_(other.header_) {
    if (header_) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Buffer() {
    // The only owner needs no atomic update, which takes longer than many a small kernel.
    if (header_ &&
        (!is_shared() || header_->references.fetch_sub(1, std::memory_order_acq_rel) == 1)) {
      destroy(header_);
    }
  }

  explicit operator bool() const { return header_ != nullptr; }
  void* data() const { return header_->data; }
  bool is_borrowed() const { return header_->release != nullptr; }
  bool is_shared() const { return header_->references.load(std::memory_order_acquire) != 1; }
  // Whether writing here can be seen by nobody else. If so, the notes are dropped.
  bool prepare_to_write() const {
    if (is_shared() || is_borrowed()) return false;
    if (header_->notes.load(std::memory_order_relaxed)) drop_notes(header_);
    return true;
  }
  // Null if another library may change the contents.
  Notes* notes() const;

 private:
  struct alignas(16) Header {
    std::atomic<int64_t> references{1};
    void* data = nullptr;
    int64_t capacity = 0;
    Release release = nullptr;
    void* owner = nullptr;  // For a recycled block, the next one of its size.
    std::atomic<Notes*> notes{nullptr};
  };
  class Cache;

  explicit Buffer(Header* header) : header_(header) {}
  static Buffer allocate_large(int64_t bytes);
  static void destroy(Header* header);
  static void drop_notes(Header* header);

  Header* header_ = nullptr;
};

}  // namespace tapeflow
