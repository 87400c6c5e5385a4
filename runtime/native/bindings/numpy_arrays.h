// The quick way between NumPy's arrays and ours. The buffer protocol is the general one, but costs
// as much as a small model's whole call.
#pragma once

#include <optional>

#include "bindings/python.h"
#include "core/array.h"

namespace tapeflow {

// A copy, if the object is a plain, contiguous ndarray of real numbers.
std::optional<Array> import_ndarray(nb::handle object);

void bind_numpy_arrays(nb::module_& module);

}  // namespace tapeflow
