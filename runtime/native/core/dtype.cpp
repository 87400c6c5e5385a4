#include "core/dtype.h"

#include "core/error.h"

namespace tapeflow {

const char* name_of(DType dtype) {
  static constexpr const char* kNames[kDTypeCount] = {
      "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",   "uint16",
      "uint32", "uint64", "float16", "bfloat16", "float32", "float64", "list"};
  return kNames[static_cast<int>(dtype)];
}

std::string describe(DTypeSet set) {
  std::string text;
  for (int code = 0; code < kDTypeCount; ++code) {
    if (!contains(set, static_cast<DType>(code))) continue;
    if (!text.empty()) text += (set >> code) == 1 ? " or " : ", ";
    text += name_of(static_cast<DType>(code));
  }
  return text;
}

DType dtype_from_code(int64_t code) {
  require(code >= 0 && code < kDTypeCount, "there is no dtype with code ", code);
  return static_cast<DType>(code);
}

void fail_without_kernel(DType dtype) {
  fail(ErrorKind::kUnimplemented, "there is no kernel for ", dtype);
}

}  // namespace tapeflow
