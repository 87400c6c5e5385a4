// DLPack capsules, in the legacy form and in that of version 1.
#include "bindings/dlpack.h"

#include <nanobind/ndarray.h>

#include "bindings/foreign_memory.h"
#include "bindings/tensor.h"
#include "core/notes.h"

namespace tapeflow {
namespace {

using Description = nb::dlpack::dltensor;

struct LegacyTensor {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";
  Description tensor;
  void* context = nullptr;
  void (*deleter)(LegacyTensor*) = nullptr;
};

struct VersionedTensor {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  static constexpr uint64_t kReadOnly = 1, kIsCopy = 2;
  uint32_t major = 1, minor = 0;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  uint64_t flags = 0;
  Description tensor;
};

nb::dlpack::dtype describe_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::kBool         ? Code::Bool
                    : dtype == DType::kBfloat16   ? Code::Bfloat
                    : contains(kComplexes, dtype) ? Code::Complex
                    : is_floating(dtype)          ? Code::Float
                    : contains(kSigned, dtype)    ? Code::Int
                                                  : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_from(const nb::dlpack::dtype& described) {
  for (const DTypeInfo& info : kDTypeTable) {
    if (contains(kReals | kComplexes, info.dtype) && describe_dtype(info.dtype) == described)
      return info.dtype;
  }
  fail(ErrorKind::kInvalidArgument, "DLPack type code ", int{described.code}, " of ",
       int{described.bits}, " bits has no tapeflow dtype");
}

// The capsule holds a reference to the buffer, so that no variable updates it in place.
template <class Managed>
nb::object export_as(const Array& value, Managed managed) {
  struct Export {
    Managed managed;
    Array value;
    Dims strides;
  };
  // Consumers may write, whatever the flags say.
  if (Notes* notes = value.buffer.notes()) notes->is_exposed = true;
  auto owner = std::make_unique<Export>(Export{managed, value, contiguous_strides(value.shape)});
  owner->managed.context = owner.get();
  owner->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  owner->managed.tensor = {value.at(0),
                           {nb::device::cpu::value, 0},
                           value.rank(),
                           describe_dtype(value.dtype),
                           owner->value.shape.begin(),
                           owner->strides.begin(),
                           0};
  const auto destroy_unused = [](PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, Managed::kName)) return;
    auto* self = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    self->deleter(self);
  };
  nb::object capsule = checked(PyCapsule_New(&owner->managed, Managed::kName, destroy_unused));
  static_cast<void>(owner.release());
  return capsule;
}

nb::object to_dlpack(nb::handle tensor, bool is_versioned, bool copies) {
  Array value = fetched(tensor, "array");
  require(value.dtype != DType::kString, "DLPack has no strings; use .numpy()");
  if (copies)
    value = copy_foreign(value.dtype, value.shape, value.at(0),
                         in_bytes(contiguous_strides(value.shape), value.dtype));
  if (!is_versioned) return export_as(value, LegacyTensor());
  VersionedTensor managed;
  managed.flags = copies ? VersionedTensor::kIsCopy : VersionedTensor::kReadOnly;
  return export_as(value, managed);
}

template <class Managed>
nb::object import_as(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  if constexpr (std::is_same_v<Managed, VersionedTensor>) {
    require(managed->major == 1, "DLPack version ", int64_t{managed->major},
            " is not supported, only 1");
  }
  const Description& source = managed->tensor;
  require(source.device.device_type == nb::device::cpu::value,
          "only arrays in CPU memory can be imported; move this one there first");
  Array value(dtype_from(source.dtype),
              Dims(source.shape, source.shape + std::max(source.ndim, 0)));
  char* data = source.data ? static_cast<char*>(source.data) + source.byte_offset : nullptr;
  const Dims contiguous = contiguous_strides(value.shape);
  const Dims strides =
      source.strides ? Dims(source.strides, source.strides + value.rank()) : contiguous;
  bool can_share = value.size > 0 && reinterpret_cast<uintptr_t>(data) % size_of(value.dtype) == 0;
  for (int axis = 0; axis < value.rank(); ++axis)
    can_share &= value.shape[axis] == 1 || strides[axis] == contiguous[axis];

  const Buffer foreign = Buffer::borrow(data, managed, [](void* owner) {
    auto* self = static_cast<Managed*>(owner);
    if (self->deleter) self->deleter(self);
  });
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  if (!can_share)
    return make_tensor(
        copy_foreign(value.dtype, value.shape, data, in_bytes(strides, value.dtype)));
  value.buffer = foreign;
  return make_tensor(std::move(value));
}

nb::object from_dlpack(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), VersionedTensor::kName))
    return import_as<VersionedTensor>(capsule);
  require(PyCapsule_IsValid(capsule.ptr(), LegacyTensor::kName),
          "expected a DLPack capsule that has not been used yet");
  return import_as<LegacyTensor>(capsule);
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("to_dlpack", to_dlpack, nb::arg("tensor"), nb::arg("is_versioned"), nb::arg("copies"));
  module.def("from_dlpack", from_dlpack, nb::arg("capsule").none());
}

}  // namespace tapeflow
