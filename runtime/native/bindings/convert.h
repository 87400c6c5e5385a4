#pragma once

#include <optional>

#include "bindings/tensor.h"

namespace tapeflow {

nb::object convert_non_tensor(nb::handle value, std::optional<DType> dtype);

// A tensor is returned as it is and a variable is read, whatever `dtype` says. Anything else is
// converted to `dtype`, or without one to the dtype that TensorFlow would choose.
inline nb::object to_tensor(nb::handle value, std::optional<DType> dtype = std::nullopt) {
  return is_tensor(value) ? nb::borrow(value) : convert_non_tensor(value, dtype);
}

// An int64 vector.
nb::object index_tensor(const Dims& values);

}  // namespace tapeflow
