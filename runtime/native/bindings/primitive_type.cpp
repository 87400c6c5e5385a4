// The Python objects that call primitives.
#include "bindings/convert.h"
#include "bindings/dispatch.h"
#include "bindings/gradient_rules.h"

// After Python.h, which the headers above bring.
#include <structmember.h>

namespace tapeflow {
namespace {

struct PrimitiveObject {
  PyObject_HEAD void* vectorcall;
  const Primitive* primitive;
};

PyTypeObject* primitive_type;
PyObject* primitive_table;

const Primitive& unwrap(PyObject* self) {
  return *reinterpret_cast<PrimitiveObject*>(self)->primitive;
}

// Integer arrays of any width will do as indices, and so will an empty list.
nb::object to_index_tensor(nb::handle value) {
  nb::object tensor = to_tensor(value);
  const Array& x = value_of(tensor);
  const bool widens = !is_tensor(value) && !contains(kIndices, x.dtype) &&
                      (x.size == 0 || contains(kIntegers, x.dtype));
  if (!widens) return tensor;
  if (!fields(tensor).handle) return make_tensor(narrowed(x, DType::kInt64, Role::kValue));
  return apply(primitive_named("cast"), {tensor}, {static_cast<int64_t>(DType::kInt64)});
}

// Operands that share a dtype take it from the first that is a tensor or variable, else from the
// first wrapper, else from the first.
void convert_operands(const Primitive& primitive, References& operands, Role role) {
  if (std::all_of(operands.begin(), operands.end(), is_tensor)) return;
  const auto shares = [&](int i) { return primitive.operand(i).kind == Parameter::kShared; };
  std::optional<DType> shared;
  for (int i = 0; i < operands.size() && !shared; ++i) {
    if (shares(i) && (is_tensor(operands[i]) || is_variable(operands[i])))
      shared = value_of(operands[i]).dtype;
  }
  for (int i = 0; i < operands.size() && !shared; ++i) {
    if (!shares(i) || !is_wrapper(operands[i])) continue;
    operands.set(i, to_tensor(operands[i]));
    shared = value_of(operands[i]).dtype;
  }
  for (int i = 0; i < operands.size(); ++i) {
    if (is_tensor(operands[i])) continue;
    switch (primitive.operand(i).kind) {
      case Parameter::kShared:
        operands.set(i, to_tensor(operands[i], shared, role));
        if (!shared) shared = value_of(operands[i]).dtype;
        break;
      case Parameter::kIndex:
        operands.set(i, to_index_tensor(operands[i]));
        break;
      case Parameter::kList:
      case Parameter::kAny:
        operands.set(i, to_tensor(operands[i]));
        break;
      case Parameter::kBool:
        operands.set(i, to_tensor(operands[i], DType::kBool));
        break;
    }
  }
}

int64_t read_integer(PyObject* value) {
  if (!PyLong_Check(value)) {
    if (const std::optional<DType> dtype = native_dtype(value)) return static_cast<int64_t>(*dtype);
  }
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow) fail(ErrorKind::kValue, "an integer argument does not fit in 64 bits");
  if (number == -1 && PyErr_Occurred()) throw nb::python_error();
  return number;
}

void call(PyObject* self, PyObject* const* arguments, size_t count, References& results) {
  References operands;
  Dims attributes;
  const Primitive& primitive = unwrap(self);
  try {
    read_arguments(primitive, {arguments, count}, operands, attributes, role_in(primitive));
  } catch (const Misfit& misfit) {
    return results.push_back(apply_widened(primitive, operands.to_list(), misfit));
  } catch (nb::python_error& refusal) {
    // That of a ragged or sparse operand knows what to do in the primitive's place.
    if (!nb::hasattr(refusal.value(), "instead")) throw;
    nb::list given;
    for (size_t i = 0; i < count; ++i) given.append(nb::handle(arguments[i]));
    return results.push_back(refusal.value().attr("instead")(nb::handle(self), *given));
  }
  dispatch(primitive, operands, attributes, results);
}

PyObject* call_for_one(PyObject* self, PyObject* const* arguments, size_t flagged_count,
                       PyObject* keywords) {
  return guarded([&] {
    if (keywords) fail(ErrorKind::kType, "a primitive takes no keyword arguments");
    References results;
    // The top bit is PY_VECTORCALL_ARGUMENTS_OFFSET.
    call(self, arguments, flagged_count << 1 >> 1, results);
    return results.take(0);
  });
}

PyObject* call_for_many(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return guarded([&] {
    References results;
    call(self, arguments, count, results);
    return results.to_list();
  });
}

PyObject* set_gradient(PyObject* self, PyObject* arguments) {
  return guarded([&] {
    const char* operand;
    PyObject *function, *parameters;
    if (!PyArg_ParseTuple(arguments, "sOO!", &operand, &function, &PyTuple_Type, &parameters))
      throw nb::python_error();
    set_gradient_rule(unwrap(self), operand, function, nb::borrow<nb::tuple>(parameters));
    return nb::none();
  });
}

PyObject* get_name(PyObject* self, void*) { return PyUnicode_FromString(unwrap(self).name()); }

PyObject* get_shape_class(PyObject* self, void*) {
  static constexpr const char* kNames[] = {"other", "like_operand", "broadcast", "comparison"};
  return PyUnicode_FromString(kNames[static_cast<int>(unwrap(self).shape_class())]);
}

PyObject* get_refuses_integers(PyObject* self, void*) {
  return PyBool_FromLong(unwrap(self).has(kRefusesIntegers));
}

PyObject* get_fusion_code(PyObject* self, void*) {
  if (!unwrap(self).fusion().is_possible()) Py_RETURN_NONE;
  return PyLong_FromSsize_t(&unwrap(self) - all_primitives().data());
}

nb::list names_of(const std::vector<Parameter>& parameters) {
  nb::list names;
  for (const Parameter& parameter : parameters) names.append(parameter.name.c_str());
  return names;
}

template <const std::vector<Parameter> Primitive::* Member>
PyObject* get_names(PyObject* self, void*) {
  return guarded([&] { return names_of(unwrap(self).*Member); });
}

PyObject* get_differentiable(PyObject* self, void*) {
  return guarded([&] {
    const Primitive& primitive = unwrap(self);
    std::vector<Parameter> operands;
    for (size_t i = 0; i < primitive.operands.size(); ++i) {
      if (gradient_rule(primitive, static_cast<int>(i))) operands.push_back(primitive.operands[i]);
    }
    return names_of(operands);
  });
}

// Runs `body` on the arguments of a method that takes a list of tensors and a tuple of integers.
template <class Body>
PyObject* with_lists(PyObject* arguments, const Body& body) {
  return guarded([&]() -> nb::object {
    PyObject *tensors, *integers;
    if (!PyArg_ParseTuple(arguments, "OO", &tensors, &integers)) throw nb::python_error();
    return body(tensors_in(tensors), to_dims(integers));
  });
}

PyObject* apply_to_lists(PyObject* self, PyObject* arguments) {
  return with_lists(arguments, [&](const References& operands, const Dims& attributes) {
    References results;
    dispatch(unwrap(self), operands, attributes, results);
    return results.to_list();
  });
}

PyObject* infer_from_lists(PyObject* self, PyObject* arguments) {
  return with_lists(arguments, [&](const References& operands, const Dims& attributes) {
    return infer(unwrap(self), operands, attributes);
  });
}

PyMethodDef primitive_methods[] = {
    {"apply", apply_to_lists, METH_VARARGS, nullptr},
    {"infer", infer_from_lists, METH_VARARGS, nullptr},
    {"many", as_method(call_for_many), METH_FASTCALL, nullptr},
    {"set_gradient", set_gradient, METH_VARARGS, nullptr},
    {},
};

PyGetSetDef primitive_properties[] = {
    {"name", get_name, nullptr, nullptr, nullptr},
    {"operands", get_names<&Primitive::operands>, nullptr, nullptr, nullptr},
    {"attributes", get_names<&Primitive::attributes>, nullptr, nullptr, nullptr},
    {"shape_class", get_shape_class, nullptr, nullptr, nullptr},
    {"refuses_integers", get_refuses_integers, nullptr, nullptr, nullptr},
    {"fusion_code", get_fusion_code, nullptr, nullptr, nullptr},
    {"differentiable", get_differentiable, nullptr, nullptr, nullptr},
    {},
};

PyMemberDef primitive_members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(PrimitiveObject, vectorcall), READONLY, nullptr},
    {}};

}  // namespace

void read_arguments(const Primitive& primitive, std::span<PyObject* const> arguments,
                    References& operands, Dims& attributes, Role role) {
  const size_t count = primitive.operands.size();
  if (arguments.size() < count) fail(ErrorKind::kType, primitive.name(), " lacks an operand");
  if (primitive.takes_list()) {
    for (nb::handle item : nb::handle(arguments[0])) operands.push_back(nb::borrow(item));
  } else {
    for (PyObject* argument : arguments.first(count)) operands.push_back(nb::borrow(argument));
  }
  convert_operands(primitive, operands, role);
  for (PyObject* argument : arguments.subspan(count)) {
    if (PyTuple_Check(argument) || PyList_Check(argument)) {
      for (nb::handle item : nb::handle(argument)) attributes.push_back(read_integer(item.ptr()));
    } else {
      attributes.push_back(read_integer(argument));
    }
  }
}

bool is_primitive(nb::handle object) { return Py_TYPE(object.ptr()) == primitive_type; }

const Primitive& primitive_of(nb::handle object) {
  if (!is_primitive(object)) fail(ErrorKind::kType, "expected a primitive");
  return unwrap(object.ptr());
}

nb::handle python_primitive(const Primitive& primitive) {
  return PyDict_GetItemString(primitive_table, primitive.name());
}

void bind_primitives(nb::module_& module) {
  PyType_Slot slots[] = {{Py_tp_call, as_slot(PyVectorcall_Call)},
                         {Py_tp_methods, primitive_methods},
                         {Py_tp_getset, primitive_properties},
                         {Py_tp_members, primitive_members},
                         {}};
  PyType_Spec spec = {"tapeflow._native.Primitive", sizeof(PrimitiveObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                          Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
                      slots};
  nb::object type = checked(PyType_FromSpec(&spec));
  module.attr("Primitive") = type;
  primitive_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());

  nb::dict table;
  for (const Primitive& primitive : all_primitives()) {
    nb::object object = checked(PyType_GenericAlloc(primitive_type, 0));
    auto* wrapper = reinterpret_cast<PrimitiveObject*>(object.ptr());
    wrapper->vectorcall = as_slot(call_for_one);
    wrapper->primitive = &primitive;
    table[primitive.name()] = object;
  }
  module.attr("primitives") = table;
  primitive_table = table.release().ptr();
}

}  // namespace tapeflow
