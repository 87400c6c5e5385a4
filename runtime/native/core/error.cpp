#include "core/error.h"

namespace tapeflow {

void throw_error(ErrorKind kind, std::initializer_list<MessagePart> parts) {
  std::string message;
  for (const MessagePart& part : parts) {
    message += part.text   ? part.text
               : part.dims ? to_string(*part.dims)
                           : std::to_string(part.number);
  }
  throw Error(kind, std::move(message));
}

}  // namespace tapeflow
