// What it takes to read weights once: straight into a variable's memory, checked on the way.
#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_loading(nb::module_& module);

}  // namespace tapeflow
