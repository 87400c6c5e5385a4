#pragma once

#include "bindings/python.h"

namespace tapeflow {

// Null unless the object is a Program. Otherwise, the one output that it gives for these tensors.
nb::object run_if_program(nb::handle object, const References& inputs);

void bind_program(nb::module_& module);

}  // namespace tapeflow
