#pragma once

#include <cstdint>
#include <iterator>
#include <string>

namespace tapeflow {

// Saved graphs store these codes, so a new dtype takes the next one, and a row of kDTypeTable.
enum class DType : uint8_t {
  kBool = 0,
  kInt8 = 1,
  kInt16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  kUint8 = 5,
  kUint16 = 6,
  kUint32 = 7,
  kUint64 = 8,
  kFloat16 = 9,
  kBfloat16 = 10,
  kFloat32 = 11,
  kFloat64 = 12,
  kList = 13,    // Private: a scalar that stands for a list of arrays. See core/list.h.
  kString = 14,  // See core/strings.h.
  kComplex64 = 15,
  kComplex128 = 16,
};

// NumPy's letters for them.
enum class DTypeKind : char {
  kBool = 'b',
  kSigned = 'i',
  kUnsigned = 'u',
  kFloat = 'f',
  kComplex = 'c',
  kString = 'S',
  kList = 'O'
};

struct DTypeInfo {
  DType dtype;
  const char* name;
  DTypeKind kind;
  int size;
  int digits, max_exponent;   // As in std::numeric_limits.
  const char* buffer_format;  // Null if Python's buffer protocol has none.
  int tensorflow_enum;
  bool is_differentiable;
};

// Python makes its DType objects from this table.
inline constexpr DTypeInfo kDTypeTable[] = {
    {DType::kBool, "bool", DTypeKind::kBool, 1, 1, 0, "?", 10, false},
    {DType::kInt8, "int8", DTypeKind::kSigned, 1, 7, 0, "b", 6, false},
    {DType::kInt16, "int16", DTypeKind::kSigned, 2, 15, 0, "h", 5, false},
    {DType::kInt32, "int32", DTypeKind::kSigned, 4, 31, 0, "i", 3, false},
    {DType::kInt64, "int64", DTypeKind::kSigned, 8, 63, 0, sizeof(long) == 8 ? "l" : "q", 9, false},
    {DType::kUint8, "uint8", DTypeKind::kUnsigned, 1, 8, 0, "B", 4, false},
    {DType::kUint16, "uint16", DTypeKind::kUnsigned, 2, 16, 0, "H", 17, false},
    {DType::kUint32, "uint32", DTypeKind::kUnsigned, 4, 32, 0, "I", 22, false},
    {DType::kUint64, "uint64", DTypeKind::kUnsigned, 8, 64, 0, sizeof(long) == 8 ? "L" : "Q", 23,
     false},
    {DType::kFloat16, "float16", DTypeKind::kFloat, 2, 11, 16, "e", 19, true},
    {DType::kBfloat16, "bfloat16", DTypeKind::kFloat, 2, 8, 128, nullptr, 14, true},
    {DType::kFloat32, "float32", DTypeKind::kFloat, 4, 24, 128, "f", 1, true},
    {DType::kFloat64, "float64", DTypeKind::kFloat, 8, 53, 1024, "d", 2, true},
    {DType::kList, "variant", DTypeKind::kList, 1, 0, 0, nullptr, 21, true},
    {DType::kString, "string", DTypeKind::kString, 8, 0, 0, nullptr, 7, false},
    {DType::kComplex64, "complex64", DTypeKind::kComplex, 8, 24, 128, "Zf", 8, true},
    {DType::kComplex128, "complex128", DTypeKind::kComplex, 16, 53, 1024, "Zd", 18, true},
};
inline constexpr int kDTypeCount = std::size(kDTypeTable);

constexpr const DTypeInfo& info_of(DType dtype) { return kDTypeTable[static_cast<int>(dtype)]; }
constexpr const char* name_of(DType dtype) { return info_of(dtype).name; }
constexpr int size_of(DType dtype) { return info_of(dtype).size; }

using DTypeSet = uint32_t;

template <class... DTypes>
constexpr DTypeSet set_of(DTypes... dtypes) {
  return ((DTypeSet{1} << static_cast<int>(dtypes)) | ...);
}
constexpr DTypeSet set_of_kind(DTypeKind kind) {
  DTypeSet set = 0;
  for (const DTypeInfo& info : kDTypeTable) set |= info.kind == kind ? set_of(info.dtype) : 0;
  return set;
}
constexpr bool contains(DTypeSet set, DType dtype) { return (set & set_of(dtype)) != 0; }

inline constexpr DTypeSet kBools = set_of_kind(DTypeKind::kBool);
inline constexpr DTypeSet kSigned = set_of_kind(DTypeKind::kSigned);
inline constexpr DTypeSet kUnsigned = set_of_kind(DTypeKind::kUnsigned);
inline constexpr DTypeSet kFloats = set_of_kind(DTypeKind::kFloat);
inline constexpr DTypeSet kComplexes = set_of_kind(DTypeKind::kComplex);
inline constexpr DTypeSet kStrings = set_of_kind(DTypeKind::kString);
inline constexpr DTypeSet kLists = set_of_kind(DTypeKind::kList);
inline constexpr DTypeSet kIndices = set_of(DType::kInt32, DType::kInt64);
inline constexpr DTypeSet kHalves = set_of(DType::kFloat16, DType::kBfloat16);
inline constexpr DTypeSet kWideFloats = set_of(DType::kFloat32, DType::kFloat64);
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kNumbers = kIntegers | kFloats;
inline constexpr DTypeSet kReals = kNumbers | kBools;
// Native kernels do little more than move these. Python has the rest, as overloads of primitives.
inline constexpr DTypeSet kOverloaded = kComplexes | kStrings;
inline constexpr DTypeSet kAnyDType = kReals | kOverloaded;

constexpr bool is_floating(DType dtype) { return contains(kFloats, dtype); }

constexpr DType part_of(DType complex) {
  return complex == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

// A complex number, or for `visit_width` sixteen bytes. <complex> is slow to compile.
template <class T>
struct Pair {
  Pair operator+(Pair other) const { return {first + other.first, second + other.second}; }
  Pair operator-(Pair other) const { return {first - other.first, second - other.second}; }
  T first, second;
};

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
  TAPEFLOW_VISIT(set_of(DType::kComplex64), Pair<float>)
  TAPEFLOW_VISIT(set_of(DType::kComplex128), Pair<double>)
#undef TAPEFLOW_VISIT
  fail_without_kernel(dtype);
}

// Calls `visitor` with an unsigned type as wide as `dtype`, for kernels that only move bits.
template <class Visitor>
void visit_width(DType dtype, Visitor&& visitor) {
  switch (size_of(dtype)) {
    case 1:
      return visitor(uint8_t{});
    case 2:
      return visitor(uint16_t{});
    case 4:
      return visitor(uint32_t{});
    case 8:
      return visitor(uint64_t{});
    case 16:
      return visitor(Pair<uint64_t>{});
    default:
      fail_without_kernel(dtype);
  }
}

}  // namespace tapeflow
