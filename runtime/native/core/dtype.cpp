#include "core/dtype.h"

#include <algorithm>

#include "core/error.h"

namespace tapeflow {

static_assert(std::ranges::all_of(kDTypeTable,
                                  [](const DTypeInfo& row) { return &row == &info_of(row.dtype); }),
              "each row must be at its dtype's code");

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
