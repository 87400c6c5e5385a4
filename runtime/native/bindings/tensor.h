// The Python types that hold an Array. They use the C API directly: an op on small tensors costs
// little more than making its result.
#pragma once

#include <memory>

#include "bindings/python.h"
#include "core/array.h"
#include "core/small_blocks.h"
#include "core/spin_lock.h"

namespace tapeflow {

struct Node;

// One result of a recorded op.
struct Edge {
  explicit operator bool() const { return node != nullptr; }
  std::shared_ptr<Node> node;
  int output = 0;
};

// The layout of both Tensor and Variable. Only a variable's value ever changes.
struct TensorObject {
  PyObject_HEAD PyObject* weak_references;
  Array value;
  BlockVector<Edge> origins;  // Where the value came from, on each tape that tracks it.
  // Set if the value is elsewhere, and `value` has no buffer; see tapeflow._src.base.executors.
  PyObject* handle;
  bool has_open_shape;  // Then only the handle knows the shape.
  bool is_trainable;
  bool reports_next_use;  // See tapeflow._src.values.arrivals.
  SpinLock lock;          // Guards a variable's buffer, which graphs use without the GIL.
};

// Operand carries the operators. Its subclasses are Tensor and, in Python, Variable.
extern PyTypeObject *operand_type, *tensor_type;

inline bool is_tensor(nb::handle object) { return Py_TYPE(object.ptr()) == tensor_type; }
inline bool is_variable(nb::handle object) {
  return !is_tensor(object) && PyType_IsSubtype(Py_TYPE(object.ptr()), operand_type);
}
inline TensorObject& fields(nb::handle object) {
  return *reinterpret_cast<TensorObject*>(object.ptr());
}
inline const Array& value_of(nb::handle object) { return fields(object).value; }

// Fails unless the object is a tensor or a variable.
TensorObject& checked_fields(nb::handle object);

// The data of a tensor, from wherever it is. `use` says what for, in case it cannot be had.
Array fetched(nb::handle tensor, const char* use);

nb::object make_tensor(Array&& value, PyTypeObject* type = tensor_type);

// Fails unless each item is a tensor.
References tensors_in(nb::handle iterable);

void bind_tensor(nb::module_& module);

}  // namespace tapeflow
