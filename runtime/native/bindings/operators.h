#pragma once

#include <vector>

#include "bindings/python.h"

namespace tapeflow {

// Python's arithmetic, bitwise and comparison operators on tensors and variables.
std::vector<PyType_Slot> operator_slots();

}  // namespace tapeflow
