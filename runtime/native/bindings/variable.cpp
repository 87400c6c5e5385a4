// The storage behind tf.Variable. A read shares the buffer; an update writes in place only when no
// read is left, and otherwise takes a new buffer.
#include "bindings/variable.h"

#include "bindings/context.h"
#include "bindings/dispatch.h"
#include "bindings/tape.h"
#include "kernels/copy.h"

namespace tapeflow {
namespace {

TensorObject& variable_fields(nb::handle variable) {
  if (!is_variable(variable)) fail(ErrorKind::kType, "expected a variable");
  return fields(variable);
}

// Copies, as the tensor's buffer may be one that another library writes to.
void assign_variable(nb::handle variable, nb::handle tensor) {
  const Array source = checked_fields(tensor).value;
  Array& target = variable_fields(variable).value;
  const bool fits =
      target.buffer.is_sole_owner() && target.dtype == source.dtype && target.shape == source.shape;
  if (fits) return copy_bytes(source, target);
  Array fresh = Array::uninitialized(source.dtype, source.shape);
  copy_bytes(source, fresh);
  std::swap(target, fresh);
}

// Makes the value primitive(value, *arguments), atomically.
void update_variable(nb::handle variable, nb::handle primitive_object, const nb::args& arguments) {
  const Primitive& primitive = primitive_of(primitive_object);
  if (!primitive.has(kMayOverwrite))
    fail(ErrorKind::kType, primitive.name(), " cannot update a variable");
  // Converting the arguments may run any Python code, so the value joins them only afterwards.
  // Until then an empty tensor stands in for its dtype.
  const nb::object stand_in = make_tensor(Array(variable_fields(variable).value.dtype, {0}));
  SmallVector<PyObject*, 12> all = {stand_in.ptr()};
  for (nb::handle argument : arguments) all.push_back(argument.ptr());
  References operands;
  Dims attributes;
  read_arguments(primitive, {all.begin(), all.end()}, operands, attributes);
  operands.set(0, nb::borrow(variable));
  fields(variable).value = update_of(primitive, operands, attributes);
}

void set_trainable(nb::handle variable, bool is_trainable) {
  variable_fields(variable).is_trainable = is_trainable;
}

}  // namespace

nb::object read_variable(nb::handle variable) {
  nb::object tensor = make_tensor(Array(value_of(variable)));
  if (current_context().recorders.empty()) return tensor;
  for (const Recorder& recorder : current_context().recorders) recorder.tape->notice_read(variable);
  References operands, results;
  operands.push_back(nb::borrow(variable));
  results.push_back(tensor);
  record({&identity_primitive(), {}, {}, operands, results});
  return tensor;
}

void bind_variable(nb::module_& module) {
  using namespace nb::literals;
  module.def("assign_variable", assign_variable, "variable"_a, "tensor"_a);
  module.def("update_variable", update_variable, "variable"_a, "primitive"_a, "arguments"_a);
  module.def("set_trainable", set_trainable, "variable"_a, "is_trainable"_a);
}

}  // namespace tapeflow
