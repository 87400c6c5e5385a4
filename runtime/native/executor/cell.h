// The storage of a variable. A read shares the buffer; a write is in place only when no read is
// left, and otherwise takes a new buffer. Each is atomic.
#pragma once

#include "core/spin_lock.h"
#include "ops/primitive.h"

namespace tapeflow {

// The dtype and shape change only under the GIL, so its holder may read them without the lock.
struct Cell {
  Array read() const;
  // Copies, as `source` may be a buffer that another library writes to, unless it is `expendable`.
  void assign(const Array& source, bool expendable, bool may_reshape) const;
  // Makes the value primitive(value, ...). The value takes the first place among `inputs`.
  // `updated` gets the new value before any other thread can change it.
  void update(const Primitive& primitive, Inputs inputs, const Dims& attributes,
              Array* updated = nullptr) const;

  Array* value;
  SpinLock* lock;
};

}  // namespace tapeflow
