// Small blocks of memory, recycled within each thread. An op on a small tensor makes and frees
// several, and malloc would take a quarter of its time.
#pragma once

#include <cstddef>
#include <vector>

namespace tapeflow {

inline constexpr size_t kLargestSmallBlock = 1024;

// Larger sizes go straight to malloc. This throws std::bad_alloc.
void* take_block(size_t bytes);
// Any thread may give a block back, with the size that it was taken with.
void give_block(void* block, size_t bytes);

template <class T>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <class Other>
  BlockAllocator(const BlockAllocator<Other>&) {}

  T* allocate(size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { give_block(block, count * sizeof(T)); }
  bool operator==(const BlockAllocator&) const = default;
};

template <class T>
using BlockVector = std::vector<T, BlockAllocator<T>>;

}  // namespace tapeflow
