// What the bindings share: nanobind, the hooks into tapeflow's Python side, and error translation.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>

#include "core/error.h"

namespace nb = nanobind;

namespace tapeflow {

// Set once by tapeflow._src.setup, and kept until the process ends.
struct Hooks {
  nb::handle dtypes[kDTypeCount];
  nb::handle make_error;   // (kind, message, primitive, operands, node) -> exception
  nb::handle make_shape;   // (tuple) -> TensorShape
  nb::handle convert;      // (value, dtype or None) -> Tensor, for what native code cannot read
  nb::handle true_divide;  // (x, y) -> Tensor, unless both are floats of one dtype
  nb::handle widen;        // (primitive, operands, dtype) -> Tensor or None, after a Misfit
  nb::handle overload;     // (primitive, operands, attributes) -> results, or None if there is none
  nb::handle deferred_sum;  // () -> DeferredSum
  nb::handle call_widened;  // (gradient rule, its arguments) -> its result, for halves
};
extern Hooks hooks;

inline nb::handle python_dtype(DType dtype) { return hooks.dtypes[static_cast<int>(dtype)]; }
std::optional<DType> native_dtype(nb::handle dtype);
// The same for an argument that must be a DType or None.
std::optional<DType> dtype_argument(nb::handle dtype);

// Takes the new reference that a call of the C API returned, or throws the error that it set.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

nb::object to_tuple(const Dims& dims);
Dims to_dims(nb::handle integers);

// Native code calls Python and gives up the GIL only through these, which let a daemon thread end
// safely at shutdown; see core/parking.h.
nb::object call_python_with(nb::handle function, nb::handle argument_tuple);

template <class... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  return call_python_with(
      function, checked(PyTuple_Pack(sizeof...(arguments), nb::handle(arguments).ptr()...)));
}

template <class... Arguments>
nb::object call_method(nb::handle object, const char* name, const Arguments&... arguments) {
  return call_python(checked(PyObject_GetAttrString(object.ptr(), name)), arguments...);
}

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* const state_;
};

// Sets the Python error. `node` is that of a graph, if one was running.
void raise_error(const Error& error, const char* primitive = "", const char* operands = "",
                 nb::handle node = Py_None);

// Sets the Python error for the C++ exception in flight.
void set_python_error() noexcept;

// Runs `body`, which returns an nb::object, as a function of the C API.
template <class Body>
PyObject* guarded(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

// A short list of owned references.
class References {
 public:
  References() = default;
  References(References&& other) noexcept : items_(std::exchange(other.items_, {})) {}
  References& operator=(const References&) = delete;
  ~References() {
    for (PyObject* item : items_) Py_XDECREF(item);
  }

  void push_back(nb::object item) {
    items_.push_back(item.ptr());
    item.release();
  }
  void set(int i, nb::object item) { Py_XDECREF(std::exchange(items_[i], item.release().ptr())); }
  nb::object take(int i) { return nb::steal(std::exchange(items_[i], nullptr)); }

  int size() const { return items_.size(); }
  PyObject* operator[](int i) const { return items_[i]; }
  PyObject* const* begin() const { return items_.begin(); }
  PyObject* const* end() const { return items_.end(); }

  nb::list to_list() const {
    nb::list list;
    for (PyObject* item : items_) list.append(nb::handle(item));
    return list;
  }

 private:
  SmallVector<PyObject*, 6> items_;
};

// Casts a function to what a PyMethodDef or a PyType_Slot holds.
template <class Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}
template <class Function>
void* as_slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace tapeflow
