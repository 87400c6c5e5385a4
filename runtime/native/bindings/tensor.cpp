#include "bindings/tensor.h"

#include <structmember.h>

#include <cstring>

#include "bindings/buffer_protocol.h"
#include "bindings/convert.h"
#include "bindings/operators.h"
#include "kernels/cast.h"

namespace tapeflow {

PyTypeObject *operand_type, *tensor_type;

namespace {

// A tensor has one more word, for the dict that is made when it is first given an attribute.
constexpr size_t kTensorSize = sizeof(TensorObject) + sizeof(PyObject*);

PyObject*& attributes_of(TensorObject& tensor) {
  return *reinterpret_cast<PyObject**>(&tensor + 1);
}

// Most ops free a tensor and make one. The GIL guards this, so it needs no thread's own storage.
#ifdef TAPEFLOW_SANITIZE
constexpr bool kKeepsSpare = false;
#else
constexpr bool kKeepsSpare = true;
#endif
void* spare_tensor = nullptr;

PyObject* take_tensor() {
  void* block = std::exchange(spare_tensor, nullptr);
  return static_cast<PyObject*>(block ? block : take_block(kTensorSize));
}

void give_tensor(void* block) {
  if (kKeepsSpare) std::swap(block, spare_tensor);
  if (block) give_block(block, kTensorSize);
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  TensorObject& tensor = fields(self);
  if (tensor.weak_references) PyObject_ClearWeakRefs(self);
  type == tensor_type ? Py_XDECREF(attributes_of(tensor)) : tensor.lock.dismiss_from_forks();
  std::destroy_at(&tensor.value);
  std::destroy_at(&tensor.origins);
  Py_XDECREF(tensor.handle);
  // A Python subclass of Variable takes part in garbage collection, and is freed to match.
  type == tensor_type ? give_tensor(self)
                      : reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

PyObject* create_variable(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    if (type == operand_type) fail(ErrorKind::kType, "use tf.constant or tf.Variable to make one");
    nb::object variable = make_tensor(Array::uninitialized(DType::kFloat32, {0}), type);
    fields(variable).lock.enlist_for_forks();
    return variable;
  });
}

PyObject* get_dtype(PyObject* self, void*) {
  return python_dtype(value_of(self).dtype).inc_ref().ptr();
}

nb::object static_shape(PyObject* self) {
  const TensorObject& tensor = fields(self);
  return tensor.has_open_shape ? nb::handle(tensor.handle).attr("shape")
                               : to_tuple(tensor.value.shape);
}

PyObject* get_rank(PyObject* self, void*) {
  if (!fields(self).has_open_shape) return PyLong_FromLong(value_of(self).rank());
  return guarded([&]() -> nb::object {
    const nb::object shape = static_shape(self);
    return shape.is_none() ? shape : nb::int_(nb::len(shape));
  });
}

PyObject* get_handle(PyObject* self, void*) {
  return Py_NewRef(fields(self).handle ? fields(self).handle : Py_None);
}

PyObject* get_dims(PyObject* self, void*) {
  return guarded([&] {
    const TensorObject& tensor = fields(self);
    if (!tensor.has_open_shape) return to_tuple(tensor.value.shape);
    return call_method(tensor.handle, "dims", self);
  });
}

PyObject* get_shape(PyObject* self, void*) {
  return guarded([&] { return call_python(hooks.make_shape, static_shape(self)); });
}

PyObject* get_item(PyObject* self, PyObject*) {
  return guarded([&]() -> nb::object {
    const Array x = fetched(self, "number");
    if (x.size != 1)
      fail(ErrorKind::kValue, "a tensor of shape ", x.shape, " is not a single value");
    if (contains(kOverloaded, x.dtype))
      fail(ErrorKind::kType, "a tensor of ", x.dtype, " is not a real number");
    if (is_floating(x.dtype)) return nb::float_(*cast(x, DType::kFloat64).data<double>());
    if (x.dtype == DType::kBool) return nb::bool_(*x.data<uint8_t>() != 0);
    if (x.dtype == DType::kUint64) return nb::int_(*x.data<uint64_t>());
    return nb::int_(*cast(x, DType::kInt64).data<int64_t>());
  });
}

PyGetSetDef operand_properties[] = {
    {"dtype", get_dtype, nullptr, "The type of the elements.", nullptr},
    {"shape", get_shape, nullptr, "The size of each dimension, as a TensorShape.", nullptr},
    {"_handle", get_handle, nullptr, nullptr, nullptr},
    {"_dims", get_dims, nullptr, nullptr, nullptr},
    {},
};

PyGetSetDef tensor_properties[] = {
    {"ndim", get_rank, nullptr, "The number of dimensions.", nullptr},
    {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
    {},
};

PyMethodDef operand_methods[] = {{"_item", get_item, METH_NOARGS, nullptr}, {}};

// Spelled out, since offsetof is not promised for a struct with C++ members.
PyMemberDef operand_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr}, {}};
PyMemberDef tensor_members[] = {
    {"__dictoffset__", T_PYSSIZET, sizeof(TensorObject), READONLY, nullptr}, {}};

constexpr const char* kOperandDoc = "A Tensor or a Variable, for annotations and isinstance.";
constexpr const char* kTensorDoc =
    "An immutable array of one dtype. Make one with tf.constant, or with any op.";

PyTypeObject* add_tensor_type(nb::module_& module, const char* qualified_name, PyTypeObject* base,
                              unsigned flags, std::vector<PyType_Slot> slots) {
  slots.push_back({Py_tp_dealloc, as_slot(deallocate)});
  slots.push_back({});
  PyType_Spec spec = {qualified_name, static_cast<int>(base ? kTensorSize : sizeof(TensorObject)),
                      0, static_cast<unsigned>(Py_TPFLAGS_DEFAULT) | flags, slots.data()};
  nb::object type = checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base)));
  module.attr(std::strrchr(qualified_name, '.') + 1) = type;
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

// Makes the handle stand for the operand's value.
void attach(nb::handle operand, nb::handle dtype, nb::handle shape, nb::handle handle) {
  TensorObject& tensor = checked_fields(operand);
  const std::optional<DType> element = native_dtype(dtype);
  if (!element) fail(ErrorKind::kType, "expected a DType");
  if (is_tensor(operand) && tensor.value.buffer) fail(ErrorKind::kType, "a tensor keeps its value");
  Dims sizes;
  bool is_open = shape.is_none();
  if (!is_open) {
    for (nb::handle size : shape) {
      is_open |= size.is_none();
      if (!is_open) sizes.push_back(nb::cast<int64_t>(size));
    }
  }
  Array described(*element, is_open ? Dims() : sizes);
  {
    const std::lock_guard locked(tensor.lock);
    std::swap(tensor.value, described);
  }
  tensor.has_open_shape = is_open;
  Py_XDECREF(std::exchange(tensor.handle, handle.inc_ref().ptr()));
}

nb::object proxy(nb::handle dtype, nb::handle shape, nb::handle handle) {
  nb::object tensor = make_tensor(Array());
  attach(tensor, dtype, shape, handle);
  return tensor;
}

}  // namespace

Array fetched(nb::handle operand, const char* use) {
  checked_fields(operand);
  nb::object tensor = to_tensor(operand);
  if (PyObject* handle = fields(tensor).handle) tensor = call_method(handle, "fetch", nb::str(use));
  if (!is_tensor(tensor) || fields(tensor).handle)
    fail(ErrorKind::kType, "the handle did not give a tensor");
  if (value_of(tensor).dtype == DType::kList)
    fail(ErrorKind::kType, "a list has no elements of its own");
  return value_of(tensor);
}

TensorObject& checked_fields(nb::handle object) {
  if (!is_tensor(object) && !is_variable(object))
    fail(ErrorKind::kType, "expected a tensor or a variable");
  return fields(object);
}

nb::object make_tensor(Array&& value, PyTypeObject* type) {
  const nb::handle object = type == tensor_type ? PyObject_Init(take_tensor(), type)
                                                : checked(PyType_GenericAlloc(type, 0)).release();
  TensorObject& tensor = fields(object);
  std::construct_at(&tensor.value, std::move(value));
  std::construct_at(&tensor.origins);
  std::construct_at(&tensor.lock);
  tensor.weak_references = tensor.handle = nullptr;
  if (type == tensor_type) attributes_of(tensor) = nullptr;
  tensor.has_open_shape = tensor.is_trainable = tensor.reports_next_use = false;
  return nb::steal(object);
}

References tensors_in(nb::handle iterable) {
  References tensors;
  for (nb::handle item : iterable) {
    if (!is_tensor(item)) fail(ErrorKind::kType, "expected a tensor");
    tensors.push_back(nb::borrow(item));
  }
  return tensors;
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
                       {Py_tp_members, tensor_members},
                       {Py_bf_getbuffer, as_slot(export_buffer)},
                       {Py_bf_releasebuffer, as_slot(release_buffer)}});
  using namespace nb::literals;
  module.def("attach", attach, "operand"_a, "dtype"_a, "shape"_a.none(), "handle"_a);
  module.def("proxy", proxy, "dtype"_a, "shape"_a.none(), "handle"_a.none());
}

}  // namespace tapeflow
