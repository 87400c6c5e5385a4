#pragma once

#include "bindings/tensor.h"
#include "executor/cell.h"

namespace tapeflow {

// A tensor of the variable's present value, which later updates leave alone. Tapes see the read.
nb::object read_variable(nb::handle variable);

// Fails unless the object is a variable.
Cell cell_of(nb::handle variable);

void bind_variable(nb::module_& module);

}  // namespace tapeflow
