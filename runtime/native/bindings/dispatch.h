// Runs primitives on Python tensors.
#pragma once

#include <initializer_list>
#include <span>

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

// The next value of the variable that is the first operand, in its own buffer if nothing else can
// see that. The op is not recorded, and keeps the GIL so that no thread reads a half-written value.
Array update_of(const Primitive& primitive, const References& operands, const Dims& attributes);

// Converts the arguments of a call from Python: the operands, then integers, DTypes or lists of
// integers for the attributes.
void read_arguments(const Primitive& primitive, std::span<PyObject* const> arguments,
                    References& operands, Dims& attributes);

// The primitive behind a Python Primitive object.
const Primitive& primitive_of(nb::handle object);

void bind_primitives(nb::module_& module);

}  // namespace tapeflow
