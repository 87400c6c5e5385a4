#include "bindings/dispatch.h"

#include "bindings/context.h"
#include "bindings/tape.h"

namespace tapeflow {
namespace {

// Kernels over more elements than this let other Python threads run.
constexpr int64_t kElementsWorthReleasingGil = 1 << 15;

Inputs values_of(const References& operands) {
  Inputs inputs;
  for (PyObject* operand : operands) inputs.push_back(&value_of(operand));
  return inputs;
}

bool is_long(const Primitive& primitive, Call& call) {
  int64_t elements = call.out().size;
  for (const Array* input : call.inputs) elements = std::max(elements, input->size);
  return elements > kElementsWorthReleasingGil && !primitive.shares_first_operand();
}

void compute_here(const Primitive& primitive, const References& operands, const Dims& attributes,
                  References& results) {
  const Inputs inputs = values_of(operands);
  Call call(inputs, attributes);
  try {
    primitive.infer(call);
    if (is_long(primitive, call)) {
      const ReleasedGil unlocked;
      primitive.compute(call);
    } else {
      primitive.compute(call);
    }
  } catch (const Error& error) {
    throw PrimitiveError(error, primitive.name(), inputs);
  }
  for (int i = 0; i < call.output_count(); ++i)
    results.push_back(make_tensor(std::move(call.out(i))));
}

[[gnu::noinline]] void delegate(nb::handle executor, const Primitive& primitive,
                                const References& operands, const Dims& attributes,
                                References& results) {
  const References returned = tensors_in(call_executor(
      executor, "execute", python_primitive(primitive), operands.to_list(), to_tuple(attributes)));
  if (returned.size() == 0) fail(ErrorKind::kType, "the executor gave no result");
  for (PyObject* result : returned) results.push_back(nb::borrow(result));
}

// An overload is made of other ops, which the executor and the tapes see in the primitive's place.
[[gnu::noinline]] bool try_overload(const Primitive& primitive, const References& operands,
                                    const Dims& attributes, References& results) {
  const nb::object returned = call_python(hooks.overload, python_primitive(primitive),
                                          operands.to_list(), to_tuple(attributes));
  if (returned.is_none()) return false;
  for (PyObject* result : tensors_in(returned)) results.push_back(nb::borrow(result));
  if (results.size() == 0) fail(ErrorKind::kType, "the overload gave no result");
  return true;
}

}  // namespace

[[gnu::flatten]] void dispatch(const Primitive& primitive, const References& operands,
                               const Dims& attributes, References& results) {
  if (operands.size() > 0 && primitive.is_overloaded_for(value_of(operands[0]).dtype))
      [[unlikely]] {
    if (try_overload(primitive, operands, attributes, results)) return;
  }
  const Context& context = current_context();
  if (const nb::object executor = executor_for(context, operands)) [[unlikely]] {
    delegate(executor, primitive, operands, attributes, results);
  } else {
    compute_here(primitive, operands, attributes, results);
  }
  if (!context.recorders.empty()) record({&primitive, attributes, {}, operands, results});
}

nb::object infer(const Primitive& primitive, const References& operands, const Dims& attributes) {
  const Inputs inputs = values_of(operands);
  Call call(inputs, attributes);
  try {
    primitive.check_arguments(call);
    for (PyObject* operand : operands) {
      if (fields(operand).has_open_shape) return nb::none();
    }
    primitive.infer(call);
  } catch (const UnknownValue&) {
    return nb::none();
  } catch (Error& error) {
    // These are the classes that TensorFlow raises while tracing.
    if (error.kind == ErrorKind::kInvalidArgument) error.kind = ErrorKind::kValue;
    if (error.kind == ErrorKind::kDType) error.kind = ErrorKind::kType;
    throw PrimitiveError(error, primitive.name(), inputs);
  }
  nb::list kinds;
  for (int i = 0; i < call.output_count(); ++i)
    kinds.append(nb::make_tuple(python_dtype(call.out(i).dtype), to_tuple(call.out(i).shape)));
  return kinds;
}

nb::object apply_widened(const Primitive& primitive, nb::handle operands, const Misfit& misfit) {
  if (role_in(primitive) == Role::kValue) throw misfit;
  nb::object result =
      call_python(hooks.widen, python_primitive(primitive), operands, python_dtype(misfit.dtype));
  if (!is_tensor(result)) throw misfit;
  return result;
}

nb::object apply(const Primitive& primitive, const References& operands, const Dims& attributes) {
  References results;
  dispatch(primitive, operands, attributes, results);
  return results.take(0);
}

nb::object apply(const Primitive& primitive, std::initializer_list<nb::handle> operands,
                 const Dims& attributes) {
  References owned;
  for (nb::handle operand : operands) owned.push_back(nb::borrow(operand));
  return apply(primitive, owned, attributes);
}

}  // namespace tapeflow
