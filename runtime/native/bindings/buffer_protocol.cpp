#include "bindings/buffer_protocol.h"

#include <memory>
#include <string_view>

#include "bindings/foreign_memory.h"
#include "bindings/numpy_arrays.h"
#include "bindings/tensor.h"

namespace tapeflow {
namespace {

std::optional<DType> dtype_of(const Py_buffer& view) {
  std::string_view format = view.format ? view.format : "B";
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format == "Zf" && view.itemsize == 8) return DType::kComplex64;
  if (format == "Zd" && view.itemsize == 16) return DType::kComplex128;
  if (format.size() != 1) return std::nullopt;
  const auto is_in = [&](std::string_view letters) {
    return letters.find(format[0]) != letters.npos;
  };
  const DTypeSet family = is_in("bhilqn")   ? kSigned
                          : is_in("BHILQN") ? kUnsigned
                          : is_in("efd")    ? kWideFloats | set_of(DType::kFloat16)
                          : is_in("?")      ? kBools
                                            : 0;
  for (const DTypeInfo& info : kDTypeTable) {
    if (contains(family, info.dtype) && info.size == view.itemsize) return info.dtype;
  }
  return std::nullopt;
}

int refuse(Py_buffer* view, const char* reason) {
  view->obj = nullptr;
  PyErr_SetString(PyExc_BufferError, reason);
  return -1;
}

}  // namespace

std::optional<Array> import_buffer(nb::handle object) {
  if (std::optional<Array> array = import_ndarray(object)) return array;
  if (!PyObject_CheckBuffer(object.ptr())) return std::nullopt;
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  const std::optional<DType> dtype = dtype_of(view);
  if (!dtype) return std::nullopt;
  Dims shape, strides;
  for (int axis = 0; axis < view.ndim; ++axis) {
    shape.push_back(view.shape[axis]);
    if (view.strides) strides.push_back(view.strides[axis]);
  }
  return copy_foreign(*dtype, shape, view.buf,
                      view.strides ? strides : in_bytes(contiguous_strides(shape), *dtype));
}

int export_buffer(PyObject* self, Py_buffer* view, int flags) {
  const Array& x = value_of(self);
  const auto wants = [&](int request) { return (flags & request) == request; };
  const char* format = info_of(x.dtype).buffer_format;
  if (fields(self).handle || x.dtype == DType::kList)
    return refuse(view, "this tensor's elements are not in this process's memory");
  if (x.dtype == DType::kString) return refuse(view, "strings have no buffer; use .numpy()");
  if (!format)
    return refuse(view, "the buffer protocol has no bfloat16; cast to float32, or use DLPack");
  if (wants(PyBUF_WRITABLE)) return refuse(view, "tensors are read-only; .numpy() gives a copy");
  if (wants(PyBUF_F_CONTIGUOUS) && x.rank() > 1) return refuse(view, "tensors are row-major");
  auto* layout = new (std::nothrow) Py_ssize_t[2 * x.rank() + 1];
  if (!layout) return refuse(view, "out of memory");
  Py_ssize_t stride = size_of(x.dtype);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    layout[axis] = x.shape[axis];
    layout[x.rank() + axis] = std::exchange(stride, stride * x.shape[axis]);
  }
  *view = {};
  view->buf = x.at(0);
  view->obj = Py_NewRef(self);
  view->len = x.bytes();
  view->itemsize = size_of(x.dtype);
  view->readonly = true;
  view->ndim = wants(PyBUF_ND) ? x.rank() : 1;
  view->format = wants(PyBUF_FORMAT) ? const_cast<char*>(format) : nullptr;
  view->shape = wants(PyBUF_ND) && x.rank() > 0 ? layout : nullptr;
  view->strides = wants(PyBUF_STRIDES) && x.rank() > 0 ? layout + x.rank() : nullptr;
  view->internal = layout;
  return 0;
}

void release_buffer(PyObject*, Py_buffer* view) {
  delete[] static_cast<Py_ssize_t*>(view->internal);
}

}  // namespace tapeflow
