#include "bindings/tensor.h"

#include <structmember.h>

#include <cstring>

#include "bindings/buffer_protocol.h"
#include "bindings/operators.h"
#include "kernels/cast.h"

namespace tapeflow {

PyTypeObject *operand_type, *tensor_type;

namespace {

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  TensorObject& tensor = fields(self);
  if (tensor.weak_references) PyObject_ClearWeakRefs(self);
  std::destroy_at(&tensor.value);
  std::destroy_at(&tensor.origins);
  // A Python subclass of Variable takes part in garbage collection, and is freed to match.
  type == tensor_type ? PyObject_Free(self)
                      : reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

PyObject* create_variable(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    if (type == operand_type) fail(ErrorKind::kType, "use tf.constant or tf.Variable to make one");
    return make_tensor(Array::uninitialized(DType::kFloat32, {0}), type);
  });
}

PyObject* get_dtype(PyObject* self, void*) {
  return python_dtype(value_of(self).dtype).inc_ref().ptr();
}

PyObject* get_rank(PyObject* self, void*) { return PyLong_FromLong(value_of(self).rank()); }

PyObject* get_dims(PyObject* self, void*) {
  return guarded([&] { return to_tuple(value_of(self).shape); });
}

PyObject* get_shape(PyObject* self, void*) {
  return guarded([&] { return call_python(hooks.make_shape, to_tuple(value_of(self).shape)); });
}

PyObject* get_item(PyObject* self, PyObject*) {
  return guarded([&]() -> nb::object {
    const Array& x = value_of(self);
    if (x.size != 1)
      fail(ErrorKind::kValue, "a tensor of shape ", x.shape, " is not a single value");
    if (is_floating(x.dtype)) return nb::float_(*cast(x, DType::kFloat64).data<double>());
    if (x.dtype == DType::kBool) return nb::bool_(*x.data<uint8_t>() != 0);
    if (x.dtype == DType::kUint64) return nb::int_(*x.data<uint64_t>());
    return nb::int_(*cast(x, DType::kInt64).data<int64_t>());
  });
}

PyGetSetDef operand_properties[] = {
    {"dtype", get_dtype, nullptr, "The type of the elements.", nullptr},
    {"_dims", get_dims, nullptr, nullptr, nullptr},
    {},
};

PyGetSetDef tensor_properties[] = {
    {"shape", get_shape, nullptr, "The size of each dimension, as a TensorShape.", nullptr},
    {"ndim", get_rank, nullptr, "The number of dimensions.", nullptr},
    {},
};

PyMethodDef operand_methods[] = {{"_item", get_item, METH_NOARGS, nullptr}, {}};

// Spelled out, since offsetof is not promised for a struct with C++ members.
PyMemberDef operand_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr}, {}};

constexpr const char* kOperandDoc = "A Tensor or a Variable, for annotations and isinstance.";
constexpr const char* kTensorDoc =
    "An immutable array of one dtype. Make one with tf.constant, or with any op.";

PyTypeObject* add_tensor_type(nb::module_& module, const char* qualified_name, PyTypeObject* base,
                              unsigned flags, std::vector<PyType_Slot> slots) {
  slots.push_back({Py_tp_dealloc, as_slot(deallocate)});
  slots.push_back({});
  PyType_Spec spec = {qualified_name, sizeof(TensorObject), 0,
                      static_cast<unsigned>(Py_TPFLAGS_DEFAULT) | flags, slots.data()};
  nb::object type = checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base)));
  module.attr(std::strrchr(qualified_name, '.') + 1) = type;
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

}  // namespace

TensorObject& checked_fields(nb::handle object) {
  if (!is_tensor(object) && !is_variable(object))
    fail(ErrorKind::kType, "expected a tensor or a variable");
  return fields(object);
}

nb::object make_tensor(Array&& value, PyTypeObject* type) {
  nb::object object = checked(PyType_GenericAlloc(type, 0));
  std::construct_at(&fields(object).origins);
  std::construct_at(&fields(object).value, std::move(value));
  return object;
}

void bind_tensor(nb::module_& module) {
  std::vector<PyType_Slot> slots = operator_slots();
  slots.push_back({Py_tp_doc, const_cast<char*>(kOperandDoc)});
  slots.push_back({Py_tp_new, as_slot(create_variable)});
  slots.push_back({Py_tp_getset, operand_properties});
  slots.push_back({Py_tp_methods, operand_methods});
  slots.push_back({Py_tp_members, operand_members});
  operand_type =
      add_tensor_type(module, "tapeflow.types.Operand", nullptr, Py_TPFLAGS_BASETYPE, slots);
  tensor_type =
      add_tensor_type(module, "tapeflow.Tensor", operand_type, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      {{Py_tp_doc, const_cast<char*>(kTensorDoc)},
                       {Py_tp_getset, tensor_properties},
                       {Py_bf_getbuffer, as_slot(export_buffer)},
                       {Py_bf_releasebuffer, as_slot(release_buffer)}});
}

}  // namespace tapeflow
