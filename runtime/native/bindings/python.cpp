#include "bindings/python.h"

#include <new>
#include <stdexcept>

#include "core/parking.h"

namespace tapeflow {

Hooks hooks;

namespace {

void raise(const Error& error, const char* primitive = "", const char* operands = "") {
  PyObject* exception =
      PyObject_CallFunction(hooks.make_error.ptr(), "isss", static_cast<int>(error.kind),
                            error.what(), primitive, operands);
  if (!exception) return;
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(exception)), exception);
  Py_DECREF(exception);
}

}  // namespace

std::optional<DType> native_dtype(nb::handle dtype) {
  for (int code = kDTypeCount - 1; code >= 0; --code) {
    if (dtype.is(hooks.dtypes[code])) return static_cast<DType>(code);
  }
  return std::nullopt;
}

std::optional<DType> dtype_argument(nb::handle dtype) {
  const std::optional<DType> found = native_dtype(dtype);
  if (!found && !dtype.is_none()) fail(ErrorKind::kType, "expected a DType");
  return found;
}

nb::object to_tuple(const Dims& dims) {
  nb::object tuple = checked(PyTuple_New(dims.size()));
  for (int i = 0; i < dims.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), i, checked(PyLong_FromLongLong(dims[i])).release().ptr());
  return tuple;
}

nb::object call_python_with(nb::handle function, nb::handle argument_tuple) {
  struct PythonCall {
    PyObject *function, *arguments, *result;
  } pending = {function.ptr(), argument_tuple.ptr(), nullptr};
  const auto run = [](void* erased) {
    auto* self = static_cast<PythonCall*>(erased);
    self->result = PyObject_CallObject(self->function, self->arguments);
  };
  park_on_thread_exit(run, &pending);
  return checked(pending.result);
}

ReleasedGil::~ReleasedGil() {
  park_on_thread_exit([](void* state) { PyEval_RestoreThread(static_cast<PyThreadState*>(state)); },
                      state_);
}

void set_python_error() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const PrimitiveError& error) {
    raise(error, error.primitive, error.operands.c_str());
  } catch (const Error& error) {
    raise(error);
  } catch (const std::bad_alloc&) {
    raise({ErrorKind::kResourceExhausted, "out of memory"});
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace tapeflow
