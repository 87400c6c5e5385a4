#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>

namespace tapeflow {

// A vector of plain values that holds the first `Inline` of them without allocating.
template <class T, int Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  SmallVector() = default;
  SmallVector(std::initializer_list<T> items) { append(items.begin(), items.end()); }
  SmallVector(const T* first, const T* last) { append(first, last); }
  SmallVector(const SmallVector& other) { *this = other; }
  ~SmallVector() { free_heap(); }

  static SmallVector filled(int64_t count, T value) {
    SmallVector result;
    while (count-- > 0) result.push_back(value);
    return result;
  }

  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    if (data_ == inline_ && other.data_ == other.inline_) {
      std::memcpy(inline_, other.inline_, sizeof inline_);
      size_ = other.size_;
    } else {
      size_ = 0;
      append(other.begin(), other.end());
    }
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](int64_t i) { return data_[i]; }
  const T& operator[](int64_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) grow();
    data_[size_++] = value;
  }
  void pop_back() { --size_; }
  void append(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }
  void append(const SmallVector& other) { append(other.begin(), other.end()); }

  SmallVector slice(int first, int last) const { return {data_ + first, data_ + last}; }
  SmallVector from(int first) const { return slice(first, size_); }

  bool operator==(const SmallVector& other) const {
    if (size_ != other.size_) return false;
    for (int i = 0; i < size_; ++i) {
      if (data_[i] != other.data_[i]) return false;
    }
    return true;
  }

 private:
  [[gnu::noinline]] void grow() {
    T* larger = new T[static_cast<size_t>(capacity_) * 2];
    std::copy(begin(), end(), larger);
    free_heap();
    data_ = larger;
    capacity_ *= 2;
  }
  void free_heap() {
    if (data_ != inline_) delete[] data_;
  }

  T* data_ = inline_;
  int size_ = 0;
  int capacity_ = Inline;
  T inline_[Inline] = {};
};

}  // namespace tapeflow
