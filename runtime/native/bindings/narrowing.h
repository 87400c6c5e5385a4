// Gives Python's and NumPy's numbers a dtype. Unlike `cast`, it changes them only by rounding.
#pragma once

#include "core/array.h"
#include "core/error.h"

namespace tapeflow {

// A number that is out of the range of `dtype`.
struct Misfit : Error {
  Misfit(const std::string& number, DType dtype);
  DType dtype;
};

enum class Role {
  kValue,
  // Of an elementwise op, which may be done in a wider dtype after a Misfit. So a scalar that would
  // lose digits to underflow is one too. Nor is every number but zero taken for True.
  kOperand,
  // The same, but a tiny scalar is rounded unless it would vanish, so that it equals its own
  // tensor.
  kCompared,
};

Array narrowed(const Array& x, DType dtype, Role role);

}  // namespace tapeflow
