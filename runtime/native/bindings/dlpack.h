#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_dlpack(nb::module_& module);

}  // namespace tapeflow
