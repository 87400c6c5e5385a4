#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_program(nb::module_& module);

}  // namespace tapeflow
