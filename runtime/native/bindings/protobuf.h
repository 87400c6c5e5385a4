// Splits a protocol buffer into its fields; see tapeflow._src.io.protobuf. A model's files have
// hundreds of thousands, which took most of the time of loading one in Python.
#pragma once

#include "bindings/python.h"

namespace tapeflow {

void bind_protobuf(nb::module_& module);

}  // namespace tapeflow
