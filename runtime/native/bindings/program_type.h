#pragma once

#include "bindings/python.h"

namespace tapeflow {

// The one output that a Program gives for these tensors. For a pair of a Program and a dict of
// places among its outputs, a dict of those outputs. Null for any other object.
nb::object run_if_program(nb::handle object, const References& inputs);

void bind_program(nb::module_& module);

}  // namespace tapeflow
