#pragma once

#include <cstdint>

#include "core/buffer.h"
#include "core/dtype.h"
#include "core/shape.h"

namespace tapeflow {

// A dense row-major value. Before it has a buffer, it is the dtype and shape that a rule gave.
struct Array {
  Array() = default;
  Array(DType dtype, const Dims& shape) : dtype(dtype), size(checked_size(shape)), shape(shape) {}

  static Array uninitialized(DType dtype, const Dims& shape) {
    Array array(dtype, shape);
    array.allocate();
    return array;
  }

  void allocate() { buffer = Buffer::allocate(bytes()); }

  int rank() const { return shape.size(); }
  int64_t bytes() const { return size * size_of(dtype); }
  // Negative axes count from the end.
  int64_t dim(int axis) const { return shape[axis < 0 ? axis + rank() : axis]; }

  template <class T>
  T* data() const {
    return static_cast<T*>(buffer.data());
  }
  char* at(int64_t offset) const { return data<char>() + offset * size_of(dtype); }

  // Element `i` of an int32 or int64 array.
  int64_t index_at(int64_t i) const {
    return dtype == DType::kInt32 ? data<int32_t>()[i] : data<int64_t>()[i];
  }
  void set_index(int64_t i, int64_t value) const {
    if (dtype == DType::kInt32) {
      data<int32_t>()[i] = static_cast<int32_t>(value);
    } else {
      data<int64_t>()[i] = value;
    }
  }

  DType dtype = DType::kFloat32;
  int64_t size = 0;
  Dims shape;
  Buffer buffer;
};

// Uninitialized working memory for a kernel.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : buffer_(Buffer::allocate(checked_size({count, sizeof(T)}))) {}
  T* get() const { return static_cast<T*>(buffer_.data()); }
  T& operator[](int64_t i) const { return get()[i]; }

 private:
  Buffer buffer_;
};

}  // namespace tapeflow
