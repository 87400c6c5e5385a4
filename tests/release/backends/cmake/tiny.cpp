#include <Python.h>

#include <cfloat>
#include <stdexcept>
#include <string>

static_assert(FLT_MIN > 0);

static PyObject* answer(PyObject*, PyObject*) {
  try {
    throw std::runtime_error(std::string(42, 'x'));
  } catch (const std::exception& error) {
    return PyLong_FromSize_t(std::string(error.what()).size());
  }
}

static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny", nullptr, 0, methods};

PyMODINIT_FUNC PyInit_tiny() { return PyModuleDef_Init(&definition); }
