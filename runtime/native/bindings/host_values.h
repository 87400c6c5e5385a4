// What kernels in Python need of a tensor, beyond the buffer protocol.
#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_host_values(nb::module_& module);

}  // namespace tapeflow
