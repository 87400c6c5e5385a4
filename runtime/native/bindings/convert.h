#pragma once

#include <optional>

#include "bindings/narrowing.h"
#include "bindings/tensor.h"

namespace tapeflow {

// Whether it stands for the tensor that its method `__tf_tensor__` gives, as Keras's variables do.
bool is_wrapper(nb::handle value);

nb::object convert_non_tensor(nb::handle value, std::optional<DType> dtype, Role role);

// A tensor is returned as it is and a variable is read, whatever `dtype` says, and a wrapper may
// ignore it too. Anything else is converted to `dtype`, or without one to the dtype that TensorFlow
// would choose.
inline nb::object to_tensor(nb::handle value, std::optional<DType> dtype = std::nullopt,
                            Role role = Role::kValue) {
  return is_tensor(value) ? nb::borrow(value) : convert_non_tensor(value, dtype, role);
}

// An int64 vector.
nb::object index_tensor(const Dims& values);

}  // namespace tapeflow
