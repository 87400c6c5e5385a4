#pragma once

#include <exception>
#include <initializer_list>
#include <string>
#include <utility>

#include "core/dtype.h"
#include "core/shape.h"

namespace tapeflow {

// What went wrong. The bindings choose the Python class, and list the classes in this order.
enum class ErrorKind {
  kInvalidArgument,
  kResourceExhausted,
  kUnimplemented,
  kValue,
  kType,
  kDType
};

class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message) : kind(kind), message(std::move(message)) {}
  const char* what() const noexcept override { return message.c_str(); }

  ErrorKind kind;
  std::string message;
};

// A piece of a message. It is formatted only when thrown, which keeps checks small and cheap.
struct MessagePart {
  MessagePart(const char* text) : text(text) {}
  MessagePart(const std::string& text) : text(text.c_str()) {}
  MessagePart(DType dtype) : text(name_of(dtype)) {}
  MessagePart(const Dims& dims) : dims(&dims) {}
  MessagePart(int64_t number) : number(number) {}
  MessagePart(int number) : number(number) {}

  const char* text = nullptr;
  const Dims* dims = nullptr;
  int64_t number = 0;
};

[[noreturn, gnu::cold]] void throw_error(ErrorKind kind, std::initializer_list<MessagePart> parts);

template <class... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  throw_error(kind, {parts...});
}

template <class... Parts>
[[gnu::always_inline]] inline void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]]
    throw_error(ErrorKind::kInvalidArgument, {parts...});
}

}  // namespace tapeflow
