#include "bindings/python.h"

#include <new>
#include <stdexcept>

#include "core/parking.h"
#include "ops/primitive.h"

namespace tapeflow {

Hooks hooks;

void raise_error(const Error& error, const char* primitive, const char* operands, nb::handle node) {
  PyObject* exception =
      PyObject_CallFunction(hooks.make_error.ptr(), "isssO", static_cast<int>(error.kind),
                            error.what(), primitive, operands, node.ptr());
  if (!exception) return;
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(exception)), exception);
  Py_DECREF(exception);
}

std::optional<DType> native_dtype(nb::handle dtype) {
  if (dtype.is(python_dtype(DType::kFloat32))) return DType::kFloat32;
  for (int code = 0; code < kDTypeCount; ++code) {
    if (dtype.is(hooks.dtypes[code])) return static_cast<DType>(code);
  }
  return std::nullopt;
}

std::optional<DType> dtype_argument(nb::handle dtype) {
  const std::optional<DType> found = native_dtype(dtype);
  if (found ? found == DType::kList : !dtype.is_none()) fail(ErrorKind::kType, "expected a DType");
  return found;
}

nb::object to_tuple(const Dims& dims) {
  nb::object tuple = checked(PyTuple_New(dims.size()));
  for (int i = 0; i < dims.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), i, checked(PyLong_FromLongLong(dims[i])).release().ptr());
  return tuple;
}

Dims to_dims(nb::handle integers) {
  Dims dims;
  for (nb::handle item : integers) dims.push_back(nb::cast<int64_t>(item));
  return dims;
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
    raise_error(error, error.primitive, error.operands.c_str());
  } catch (const Error& error) {
    raise_error(error);
  } catch (const std::bad_alloc&) {
    raise_error({ErrorKind::kResourceExhausted, "out of memory"});
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace tapeflow
