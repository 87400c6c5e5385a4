#pragma once

#include <atomic>

#include "core/buffer.h"
#include "core/small_blocks.h"

namespace tapeflow {

// What is remembered about the contents of a buffer. It dies with the buffer, or just before a
// write.
struct Notes {
  // Each step of training makes them anew.
  static void* operator new(size_t bytes) { return take_block(bytes); }
  static void operator delete(void* block) { give_block(block, sizeof(Notes)); }

  const uint64_t stamp;                 // No other contents ever have the same one.
  std::atomic<bool> is_exposed{false};  // Another library may write to the buffer.
  std::atomic<int> products{0};         // How often it was the right operand of one.
  std::atomic<bool> is_packed{false};   // Once set, the members below never change.
  int64_t packed_as[5] = {};
  Buffer packed{};
};

}  // namespace tapeflow
