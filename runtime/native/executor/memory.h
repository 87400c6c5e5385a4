// The results of a step, kept for as long as its operands have the same contents.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/array.h"

namespace tapeflow {

// A run takes the entry out while it looks at it, so threads need no lock. One that finds none
// computes the results anew.
class Memory {
 public:
  struct Entry {
    std::vector<uint64_t> stamps;
    std::vector<Array> results;
  };

  ~Memory() { take(); }
  std::unique_ptr<Entry> take() { return std::unique_ptr<Entry>(entry_.exchange(nullptr)); }
  void keep(std::unique_ptr<Entry> entry) { delete entry_.exchange(entry.release()); }

 private:
  std::atomic<Entry*> entry_{nullptr};
};

}  // namespace tapeflow
