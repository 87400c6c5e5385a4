// The storage behind tf.Variable. A read shares the buffer; an update writes in place only when no
// read is left, and otherwise takes a new buffer.
#include "bindings/variable.h"

#include "bindings/context.h"
#include "bindings/dispatch.h"
#include "bindings/tape.h"
#include "kernels/copy.h"

namespace tapeflow {
namespace {

PyObject* create(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] { return make_tensor(Array::uninitialized(DType::kFloat32, {0}), type); });
}

PyObject* read(PyObject* self, PyObject*) {
  return guarded([&] { return read_variable(self); });
}

// Copies, as the tensor's buffer may be one that another library writes to.
PyObject* assign(PyObject* self, PyObject* tensor) {
  return guarded([&] {
    const Array source = checked_fields(tensor).value;
    Array& target = fields(self).value;
    const bool fits = target.buffer.is_sole_owner() && target.dtype == source.dtype &&
                      target.shape == source.shape;
    if (!fits) target = Array::uninitialized(source.dtype, source.shape);
    copy_bytes(source, target);
    return nb::none();
  });
}

// _update(primitive, *arguments) makes the value primitive(value, *arguments), atomically.
PyObject* update(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] {
    if (count == 0) fail(ErrorKind::kType, "expected a primitive");
    const Primitive& primitive = primitive_of(arguments[0]);
    if (!primitive.has(kMayOverwrite))
      fail(ErrorKind::kType, primitive.name(), " cannot update a variable");
    // Converting the arguments may run any Python code, so the value joins them only afterwards.
    // Until then an empty tensor stands in for its dtype.
    const nb::object stand_in = make_tensor(Array(value_of(self).dtype, {0}));
    SmallVector<PyObject*, 12> all(arguments, arguments + count);
    all[0] = stand_in.ptr();
    References operands;
    Dims attributes;
    read_arguments(primitive, {all.begin(), all.end()}, operands, attributes);
    operands.set(0, nb::borrow(self));
    fields(self).value = update_of(primitive, operands, attributes);
    return nb::none();
  });
}

PyObject* get_trainable(PyObject* self, void*) {
  return PyBool_FromLong(fields(self).is_trainable);
}

int set_trainable(PyObject* self, PyObject* value, void*) {
  fields(self).is_trainable = value == Py_True;
  return 0;
}

PyMethodDef variable_methods[] = {
    {"_read", read, METH_NOARGS, nullptr},
    {"_assign", assign, METH_O, nullptr},
    {"_update", as_method(update), METH_FASTCALL, nullptr},
    {},
};

PyGetSetDef variable_properties[] = {{"_trainable", get_trainable, set_trainable, nullptr, nullptr},
                                     {}};

}  // namespace

nb::object read_variable(nb::handle variable) {
  nb::object tensor = make_tensor(Array(value_of(variable)));
  if (current_context().recorders.empty()) return tensor;
  for (const Recorder& recorder : current_context().recorders) recorder.tape->notice_read(variable);
  References operands, results;
  operands.push_back(nb::borrow(variable));
  results.push_back(tensor);
  record({&identity_primitive(), {}, {}, operands, results});
  return tensor;
}

void bind_variable(nb::module_& module) {
  variable_type =
      add_tensor_type(module, "tapeflow._native.VariableStorage", operand_type, Py_TPFLAGS_BASETYPE,
                      {{Py_tp_new, as_slot(create)},
                       {Py_tp_methods, variable_methods},
                       {Py_tp_getset, variable_properties}});
}

}  // namespace tapeflow
