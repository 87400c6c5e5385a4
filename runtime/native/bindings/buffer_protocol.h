// Python's buffer protocol, which is how tensors and NumPy arrays see each other.
#pragma once

#include <optional>

#include "bindings/python.h"
#include "core/array.h"

namespace tapeflow {

// Copies the object's buffer. Empty if it has none, or none of a dtype in this machine's byte
// order.
std::optional<Array> import_buffer(nb::handle object);

// A tensor's slots. The view is read-only.
int export_buffer(PyObject* self, Py_buffer* view, int flags);
void release_buffer(PyObject* self, Py_buffer* view);

}  // namespace tapeflow
