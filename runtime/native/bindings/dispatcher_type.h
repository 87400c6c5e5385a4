#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_dispatcher(nb::module_& module);

}  // namespace tapeflow
