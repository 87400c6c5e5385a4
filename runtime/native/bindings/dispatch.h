// Runs primitives on Python tensors.
#pragma once

#include <initializer_list>
#include <span>

#include "bindings/narrowing.h"
#include "bindings/tensor.h"
#include "ops/primitive.h"

namespace tapeflow {

// Runs a primitive in the current context.
void dispatch(const Primitive& primitive, const References& operands, const Dims& attributes,
              References& results);

// The same, for a primitive with one result.
nb::object apply(const Primitive& primitive, const References& operands,
                 const Dims& attributes = {});
nb::object apply(const Primitive& primitive, std::initializer_list<nb::handle> operands,
                 const Dims& attributes = {});

inline Role role_in(const Primitive& primitive) {
  if (primitive.shape_class() == ShapeClass::kComparison) return Role::kCompared;
  return primitive.has(kBroadcasts) && primitive.attributes.empty() ? Role::kOperand : Role::kValue;
}

// For operands that could not all be converted: the result, by way of a wider dtype. Throws
// `misfit` if there is no such way.
nb::object apply_widened(const Primitive& primitive, nb::handle operands, const Misfit& misfit);

// The list of the results' (dtype, shape), or None if the rule needs what tracing does not know.
nb::object infer(const Primitive& primitive, const References& operands, const Dims& attributes);

// Converts the arguments of a call from Python: the operands, then integers, DTypes or lists of
// integers for the attributes.
void read_arguments(const Primitive& primitive, std::span<PyObject* const> arguments,
                    References& operands, Dims& attributes, Role role = Role::kValue);

bool is_primitive(nb::handle object);
// The primitive behind a Python Primitive object.
const Primitive& primitive_of(nb::handle object);

nb::handle python_primitive(const Primitive& primitive);

void bind_primitives(nb::module_& module);

}  // namespace tapeflow
