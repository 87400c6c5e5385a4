// The Python types that hold an Array. They use the C API directly: an op on small tensors costs
// little more than making its result.
#pragma once

#include <memory>
#include <vector>

#include "bindings/python.h"
#include "core/array.h"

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
  std::vector<Edge> origins;  // Where the value came from, on each tape that tracks it.
  bool is_trainable;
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

nb::object make_tensor(Array&& value, PyTypeObject* type = tensor_type);

void bind_tensor(nb::module_& module);

}  // namespace tapeflow
