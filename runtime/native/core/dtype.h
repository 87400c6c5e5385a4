#pragma once

#include <cstdint>
#include <string>

namespace tapeflow {

// The Python side lists its DType objects in this order.
enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kList,  // Private: a scalar that stands for a list of arrays. See core/list.h.
};
inline constexpr int kDTypeCount = 14;

using DTypeSet = uint32_t;

template <class... DTypes>
constexpr DTypeSet set_of(DTypes... dtypes) {
  return ((DTypeSet{1} << static_cast<int>(dtypes)) | ...);
}
constexpr bool contains(DTypeSet set, DType dtype) { return (set & set_of(dtype)) != 0; }

inline constexpr DTypeSet kBools = set_of(DType::kBool);
inline constexpr DTypeSet kIndices = set_of(DType::kInt32, DType::kInt64);
inline constexpr DTypeSet kSigned = set_of(DType::kInt8, DType::kInt16) | kIndices;
inline constexpr DTypeSet kUnsigned =
    set_of(DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64);
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kHalves = set_of(DType::kFloat16, DType::kBfloat16);
inline constexpr DTypeSet kWideFloats = set_of(DType::kFloat32, DType::kFloat64);
inline constexpr DTypeSet kFloats = kHalves | kWideFloats;
inline constexpr DTypeSet kNumbers = kIntegers | kFloats;
inline constexpr DTypeSet kAnyDType = kNumbers | kBools;
inline constexpr DTypeSet kLists = set_of(DType::kList);

constexpr bool is_floating(DType dtype) { return contains(kFloats, dtype); }

inline int size_of(DType dtype) {
  static constexpr uint8_t kSizes[kDTypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1};
  return kSizes[static_cast<int>(dtype)];
}

const char* name_of(DType dtype);
std::string describe(DTypeSet set);
DType dtype_from_code(int64_t code);
[[noreturn]] void fail_without_kernel(DType dtype);

// Calls `visitor(T{})` with the C++ type of `dtype`, compiling it only for the types in `Set`.
// A bool is visited as uint8_t, since a foreign buffer may hold any byte. Halves have no C++ type:
// they are widened before a kernel that computes sees them.
template <DTypeSet Set, class Visitor>
void visit(DType dtype, Visitor&& visitor) {
#define TAPEFLOW_VISIT(dtypes, T)                             \
  if constexpr ((Set & (dtypes)) != 0) {                      \
    if (contains(Set & (dtypes), dtype)) return visitor(T{}); \
  }
  TAPEFLOW_VISIT(set_of(DType::kFloat32), float)
  TAPEFLOW_VISIT(set_of(DType::kFloat64), double)
  TAPEFLOW_VISIT(set_of(DType::kInt32), int32_t)
  TAPEFLOW_VISIT(set_of(DType::kInt64), int64_t)
  TAPEFLOW_VISIT(set_of(DType::kUint8, DType::kBool), uint8_t)
  TAPEFLOW_VISIT(set_of(DType::kInt8), int8_t)
  TAPEFLOW_VISIT(set_of(DType::kInt16), int16_t)
  TAPEFLOW_VISIT(set_of(DType::kUint16), uint16_t)
  TAPEFLOW_VISIT(set_of(DType::kUint32), uint32_t)
  TAPEFLOW_VISIT(set_of(DType::kUint64), uint64_t)
#undef TAPEFLOW_VISIT
  fail_without_kernel(dtype);
}

// Calls `visitor` with an unsigned integer as wide as `dtype`, for kernels that only move bits.
template <class Visitor>
void visit_width(DType dtype, Visitor&& visitor) {
  switch (size_of(dtype)) {
    case 1:
      return visitor(uint8_t{});
    case 2:
      return visitor(uint16_t{});
    case 4:
      return visitor(uint32_t{});
    default:
      return visitor(uint64_t{});
  }
}

}  // namespace tapeflow
