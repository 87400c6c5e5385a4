#include "core/small_blocks.h"

#include <cstdint>
#include <new>
#include <utility>

namespace tapeflow {
namespace {

constexpr size_t kBlockStep = 64;
#ifdef TAPEFLOW_SANITIZE
constexpr size_t kShelves = 0;  // Spare capacity and reuse would hide faults from the sanitizer.
#else
constexpr size_t kShelves = kLargestSmallBlock / kBlockStep;
#endif
constexpr size_t kBytesPerShelf = 64 << 10;

struct FreeBlock {
  FreeBlock* next;
};

// It has no constructor or destructor, so reaching it costs no check.
struct Shelf {
  FreeBlock* first;
  size_t room;  // In blocks. Zero until the thread opens its shelves, and again after it ends.
};
thread_local Shelf shelves[kLargestSmallBlock / kBlockStep];

struct OpenShelves {
  OpenShelves() {
    for (size_t i = 0; i != kShelves; ++i)
      shelves[i].room = kBytesPerShelf / ((i + 1) * kBlockStep);
  }
  ~OpenShelves() {
    for (Shelf& shelf : shelves) {
      while (shelf.first) ::operator delete(std::exchange(shelf.first, shelf.first->next));
      shelf.room = 0;
    }
  }
};

[[gnu::noinline]] void* new_block(size_t index) {
  thread_local const OpenShelves opened;
  return ::operator new((index + 1) * kBlockStep);
}

}  // namespace

void* take_block(size_t bytes) {
  const size_t index = (bytes - 1) / kBlockStep;
  if (index + 1 > kShelves) return ::operator new(bytes);
  Shelf& shelf = shelves[index];
  if (!shelf.first) return new_block(index);
  ++shelf.room;
  return std::exchange(shelf.first, shelf.first->next);
}

void give_block(void* block, size_t bytes) {
  const size_t index = (bytes - 1) / kBlockStep;
  if (index + 1 > kShelves) return ::operator delete(block);
  Shelf& shelf = shelves[index];
  if (shelf.room == 0) return ::operator delete(block);
  --shelf.room;
  shelf.first = new (block) FreeBlock{shelf.first};
}

}  // namespace tapeflow
