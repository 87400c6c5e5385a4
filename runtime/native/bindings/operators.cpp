#include "bindings/operators.h"

#include "bindings/convert.h"
#include "bindings/dispatch.h"

namespace tapeflow {
namespace {

// Binds a primitive's name to a slot function, which has no other state.
template <size_t Length>
struct Name {
  constexpr Name(const char (&letters)[Length]) { std::copy_n(letters, Length, text); }
  char text[Length];
};

template <Name Of>
const Primitive& primitive() {
  static const Primitive& found = primitive_named(Of.text);
  return found;
}

// Converts the operand that is not ours to the dtype of the one that is. Returns false if it cannot
// be, but is of a foreign class with a `slot` of its own to try.
bool convert_pair(PyObject* x, PyObject* y, int slot, Role role, References& operands) {
  const bool x_leads = is_tensor(x) || (!PyFloat_CheckExact(x) && is_variable(x));
  PyObject *leader = x_leads ? x : y, *other = x_leads ? y : x;
  const DType dtype = checked_fields(leader).value.dtype;
  const auto may_defer = [&] {
    const bool has_items = PySequence_Check(other) && PyType_GetSlot(Py_TYPE(other), Py_sq_length);
    const bool is_data = PyNumber_Check(other) || has_items;
    return x_leads && !is_data && PyType_GetSlot(Py_TYPE(other), slot);
  };
  try {
    operands.push_back(to_tensor(x, dtype, role));
    operands.push_back(to_tensor(y, dtype, role));
  } catch (nb::python_error& error) {
    if ((error.matches(PyExc_TypeError) || error.matches(PyExc_ValueError)) && may_defer())
      return false;
    throw;
  }
  return true;
}

// Runs `body`, which stands for `primitive`, on the two operands as tensors.
template <class Body>
PyObject* with_tensors(const Primitive& primitive, PyObject* x, PyObject* y, int slot,
                       const Body& body) {
  return guarded([&]() -> nb::object {
    References operands;
    try {
      if (is_tensor(x) && is_tensor(y)) {
        operands.push_back(nb::borrow(x));
        operands.push_back(nb::borrow(y));
      } else if (!convert_pair(x, y, slot, role_in(primitive), operands)) {
        return nb::borrow(Py_NotImplemented);
      }
    } catch (const Misfit& misfit) {
      return apply_widened(primitive, nb::make_tuple(nb::handle(x), nb::handle(y)), misfit);
    }
    return body(operands);
  });
}

PyObject* apply_binary(const Primitive& primitive, PyObject* x, PyObject* y, int slot) {
  return with_tensors(primitive, x, y, slot,
                      [&](const References& operands) { return apply(primitive, operands); });
}

template <Name Of, int Slot>
PyType_Slot binary_slot() {
  return {Slot, as_slot(+[](PyObject* x, PyObject* y) {
            return apply_binary(primitive<Of>(), x, y, Slot);
          })};
}

template <Name Of>
PyObject* unary(PyObject* x) {
  return guarded([&] { return apply(primitive<Of>(), {to_tensor(x)}); });
}

PyObject* invert(PyObject* x) {
  return value_of(x).dtype == DType::kBool ? unary<"logical_not">(x) : unary<"invert">(x);
}

PyObject* times(PyObject* x, PyObject* y) {
  return with_tensors(
      primitive<"multiply">(), x, y, Py_nb_multiply, [](const References& operands) {
        const bool is_bool = value_of(operands[0]).dtype == DType::kBool;
        return apply(is_bool ? primitive<"bitwise_and">() : primitive<"multiply">(), operands);
      });
}

PyObject* power(PyObject* x, PyObject* y, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return apply_binary(primitive<"pow">(), x, y, Py_nb_power);
}

PyObject* true_divide(PyObject* x, PyObject* y) {
  return with_tensors(primitive<"divide">(), x, y, Py_nb_true_divide,
                      [](const References& operands) {
                        const DType dtype = value_of(operands[0]).dtype;
                        if (is_floating(dtype) && dtype == value_of(operands[1]).dtype)
                          return apply(primitive<"divide">(), operands);
                        return call_python(hooks.true_divide, operands[0], operands[1]);
                      });
}

PyObject* matrix_multiply(PyObject* x, PyObject* y) {
  return with_tensors(primitive<"matmul">(), x, y, Py_nb_matrix_multiply,
                      [](const References& operands) {
                        return apply(primitive<"matmul">(), operands, {false, false});
                      });
}

// As in TensorFlow, None and shapes that do not broadcast are unequal rather than errors.
PyObject* equality(PyObject* x, PyObject* y, bool wants_equal) {
  if (y == Py_None) return PyBool_FromLong(!wants_equal);
  const Primitive& comparison = wants_equal ? primitive<"equal">() : primitive<"not_equal">();
  return with_tensors(comparison, x, y, Py_tp_richcompare, [&](const References& operands) {
    const Array &a = value_of(operands[0]), &b = value_of(operands[1]);
    if (a.dtype == b.dtype && !can_broadcast(a.shape, b.shape))
      return to_tensor(nb::bool_(!wants_equal));
    return apply(comparison, operands);
  });
}

PyObject* compare(PyObject* x, PyObject* y, int comparison) {
  switch (comparison) {
    case Py_LT:
      return apply_binary(primitive<"less">(), x, y, Py_tp_richcompare);
    case Py_LE:
      return apply_binary(primitive<"less_equal">(), x, y, Py_tp_richcompare);
    case Py_GT:
      return apply_binary(primitive<"greater">(), x, y, Py_tp_richcompare);
    case Py_GE:
      return apply_binary(primitive<"greater_equal">(), x, y, Py_tp_richcompare);
    default:
      return equality(x, y, comparison == Py_EQ);
  }
}

Py_hash_t refuse_hash(PyObject*) {
  PyErr_SetString(PyExc_TypeError, "tensors and variables are unhashable; use x.ref() as the key");
  return -1;
}

}  // namespace

std::vector<PyType_Slot> operator_slots() {
  return {
      binary_slot<"add", Py_nb_add>(),
      binary_slot<"subtract", Py_nb_subtract>(),
      binary_slot<"floor_divide", Py_nb_floor_divide>(),
      binary_slot<"floor_mod", Py_nb_remainder>(),
      binary_slot<"bitwise_and", Py_nb_and>(),
      binary_slot<"bitwise_or", Py_nb_or>(),
      binary_slot<"bitwise_xor", Py_nb_xor>(),
      {Py_nb_multiply, as_slot(times)},
      {Py_nb_true_divide, as_slot(true_divide)},
      {Py_nb_power, as_slot(power)},
      {Py_nb_matrix_multiply, as_slot(matrix_multiply)},
      {Py_nb_negative, as_slot(unary<"negative">)},
      {Py_nb_absolute, as_slot(unary<"abs">)},
      {Py_nb_invert, as_slot(invert)},
      {Py_tp_richcompare, as_slot(compare)},
      {Py_tp_hash, as_slot(refuse_hash)},
  };
}

}  // namespace tapeflow
