#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_traced(nb::module_& module);

}  // namespace tapeflow
