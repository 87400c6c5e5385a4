#include "core/buffer.h"

#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>

#include "core/error.h"
#include "core/fork.h"
#include "core/notes.h"
#include "core/small_blocks.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tapeflow {
namespace {

// Up to this, the data follows its header in a small block, and is not aligned to a cache line.
constexpr int64_t kSmallBytes = kLargestSmallBlock - 64;
constexpr int64_t kCacheLine = 64, kHugePage = 2 << 20;

#ifdef TAPEFLOW_SANITIZE
constexpr bool kRecycle = false;  // Spare capacity and reuse would hide faults from the sanitizer.
#else
constexpr bool kRecycle = true;
#endif
constexpr int64_t kCacheLimitBytes = int64_t{256} << 20;

constinit std::atomic<uint64_t> last_stamp{0};

// Four size classes to each power of two, so a block wastes under a quarter of itself.
struct SizeClass {
  explicit SizeClass(int64_t bytes) {
    const int shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes - 1))) - 3;
    const int64_t quarters = ((bytes - 1) >> shift) + 1;
    capacity = quarters << shift;
    index = shift * 4 + static_cast<int>(quarters - 5);
  }
  int64_t capacity;
  int index;
};

bool is_recycled(int64_t bytes) { return kRecycle && bytes <= kCacheLimitBytes; }

char* align_up(void* pointer, uintptr_t alignment) {
  return static_cast<char*>(pointer) + (-reinterpret_cast<uintptr_t>(pointer) & (alignment - 1));
}

// A large block starts on a huge page, so that all of it can have them. The gap is never touched.
uintptr_t alignment_for(int64_t bytes) {
  if (!kRecycle) return 1;
  return bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  if (alignment_for(bytes) == kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace

class Buffer::Cache {
 public:
  // Never destroyed: tensors may outlive static destructors.
  static Cache* const instance;

  Cache() {
    const auto unlock = [] { instance->mutex_.unlock(); };
    on_fork([] { instance->mutex_.lock(); }, unlock, unlock);
  }

  Header* take(int index) {
    const std::lock_guard lock(mutex_);
    Header* block = free_[index];
    if (block) {
      free_[index] = static_cast<Header*>(block->owner);
      bytes_ -= block->capacity;
    }
    return block;
  }

  void give(Header* block) {
    const std::lock_guard lock(mutex_);
    // Starting afresh drops the sizes that the program no longer uses.
    if (bytes_ + block->capacity > kCacheLimitBytes) free_all();
    block->owner = std::exchange(free_[SizeClass(block->capacity).index], block);
    bytes_ += block->capacity;
  }

 private:
  void free_all() {
    for (Header*& block : free_) {
      while (block) std::free(std::exchange(block, static_cast<Header*>(block->owner)));
    }
    bytes_ = 0;
  }

  std::mutex mutex_;
  Header* free_[4 * 64] = {};
  int64_t bytes_ = 0;
};

Buffer::Cache* const Buffer::Cache::instance = new Cache;

Buffer Buffer::allocate(int64_t bytes) {
  if (bytes > kSmallBytes) return allocate_large(bytes);
  Header* header = new (take_block(sizeof(Header) + bytes)) Header;
  header->data = header + 1;
  header->capacity = bytes;
  return Buffer(header);
}

[[gnu::noinline]] Buffer Buffer::allocate_large(int64_t bytes) {
  void* block = nullptr;
  if (is_recycled(bytes)) {
    const SizeClass size_class(bytes);
    bytes = size_class.capacity;
    block = Cache::instance->take(size_class.index);
  }
  const bool is_fresh = block == nullptr;
  const uintptr_t alignment = alignment_for(bytes);
  if (is_fresh) block = std::malloc(sizeof(Header) + bytes + alignment - 1);
  if (!block) fail(ErrorKind::kResourceExhausted, "cannot allocate ", bytes, " bytes");
  Header* header = new (block) Header;
  header->data = align_up(header + 1, alignment);
  header->capacity = bytes;
  if (is_fresh) advise_huge_pages(header->data, bytes);
  return Buffer(header);
}

Buffer Buffer::borrow(void* data, void* owner, Release release) {
  Buffer buffer = allocate(0);
  buffer.header_->data = data;
  buffer.header_->owner = owner;
  buffer.header_->release = release;
  return buffer;
}

Notes* Buffer::notes() const {
  if (is_borrowed()) return nullptr;
  Notes* notes = header_->notes;
  if (!notes) {
    std::unique_ptr<Notes> fresh(new Notes{++last_stamp});
    if (header_->notes.compare_exchange_strong(notes, fresh.get())) notes = fresh.release();
  }
  return notes->is_exposed ? nullptr : notes;
}

// Only the buffer's last owner does this.
void Buffer::drop_notes(Header* header) {
  delete header->notes.load(std::memory_order_relaxed);
  header->notes.store(nullptr, std::memory_order_relaxed);
}

void Buffer::destroy(Header* header) {
  if (header->notes.load(std::memory_order_relaxed)) drop_notes(header);
  if (header->release) header->release(header->owner);
  if (header->capacity <= kSmallBytes) {
    give_block(header, sizeof(Header) + header->capacity);
  } else if (is_recycled(header->capacity)) {
    Cache::instance->give(header);
  } else {
    std::free(header);
  }
}

}  // namespace tapeflow
