#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#ifndef ANSWER
#define ANSWER 42
#endif

static PyObject *answer(PyObject *module, PyObject *unused) { return PyLong_FromLong(ANSWER); }

static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, 0, methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
