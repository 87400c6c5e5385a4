#include "core/strings.h"

#include <cstring>
#include <memory>
#include <new>

namespace tapeflow {
namespace {

// Its bytes follow it.
struct Text {
  std::atomic<int64_t> references;
  size_t length;
};

Text* text_in(const Array& array, int64_t i) {
  return reinterpret_cast<Text*>(static_cast<uintptr_t>(array.data<uint64_t>()[i]));
}

void release_texts(void* owner) {
  const std::unique_ptr<Array> array(static_cast<Array*>(owner));
  for (int64_t i = 0; i < array->size; ++i) {
    Text* text = text_in(*array, i);
    if (text && text->references.fetch_sub(1, std::memory_order_acq_rel) == 1)
      ::operator delete(text);
  }
}

}  // namespace

void allocate_strings(Array& array) {
  array.allocate();
  std::memset(array.at(0), 0, array.bytes());
}

void hold_texts(Array& array) {
  if (array.dtype != DType::kString || array.buffer.is_borrowed()) return;
  auto owner = std::make_unique<Array>(array);
  array.buffer = Buffer::borrow(array.at(0), owner.get(), release_texts);
  static_cast<void>(owner.release());
  for (int64_t i = 0; i < array.size; ++i) {
    if (Text* text = text_in(array, i)) text->references.fetch_add(1, std::memory_order_relaxed);
  }
}

std::string_view text_at(const Array& array, int64_t i) {
  const Text* text = text_in(array, i);
  return text ? std::string_view(reinterpret_cast<const char*>(text + 1), text->length) : "";
}

void set_text(const Array& array, int64_t i, std::string_view text) {
  if (text.empty()) return;
  Text* copy = new (::operator new(sizeof(Text) + text.size())) Text{1, text.size()};
  std::memcpy(reinterpret_cast<char*>(copy + 1), text.data(), text.size());
  array.data<uint64_t>()[i] = reinterpret_cast<uintptr_t>(copy);
}

}  // namespace tapeflow
