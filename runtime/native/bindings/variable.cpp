// Reading and writing tf.Variable, here or through an executor.
#include "bindings/variable.h"

#include "bindings/context.h"
#include "bindings/dispatch.h"
#include "bindings/tape.h"

namespace tapeflow {
namespace {

TensorObject& variable_fields(nb::handle variable) {
  if (!is_variable(variable)) fail(ErrorKind::kType, "expected a variable");
  return fields(variable);
}

References pair_of(nb::handle first, nb::handle second) {
  References pair;
  pair.push_back(nb::borrow(first));
  pair.push_back(nb::borrow(second));
  return pair;
}

// The first answer of the runs under way, innermost first, that is not None or False; or else null.
nb::object ask_runs(const char* question, nb::handle variable) {
  const std::vector<Recorder>& recorders = current_context().recorders;
  for (size_t depth = recorders.size(); depth-- > 0;) {
    const nb::object run = recorders[depth].tape->run;
    if (!run) continue;
    const NestedContext no_recorders(0);
    nb::object answer = call_method(run, question, variable);
    if (!answer.is_none() && !answer.is(Py_False)) return answer;
  }
  return {};
}

void before_use(nb::handle variable) {
  if (!fields(variable).reports_next_use) return;
  fields(variable).reports_next_use = false;
  call_method(variable, "_will_be_used");
}

// Stores a value here, whatever executor is active.
void initialize_variable(nb::handle variable, nb::handle tensor) {
  cell_of(variable).assign(fetched(tensor, "array"), false, true);
  fields(variable).has_open_shape = false;
  Py_XDECREF(std::exchange(fields(variable).handle, nullptr));
}

void assign_variable(nb::handle variable, nb::handle tensor) {
  const Cell cell = cell_of(variable);
  if (!is_tensor(tensor)) fail(ErrorKind::kType, "expected a tensor");
  before_use(variable);
  if (ask_runs("skips_writes", variable)) return;
  if (const nb::object executor = executor_for(current_context(), pair_of(variable, tensor))) {
    call_executor(executor, "assign", variable, tensor);
  } else {
    cell.assign(value_of(tensor), false, true);
  }
}

// Makes the value primitive(value, *arguments), atomically. The op is not recorded.
void update_variable(nb::handle variable, nb::handle primitive_object, const nb::args& arguments) {
  const Primitive& primitive = primitive_of(primitive_object);
  // Converting the arguments may run any Python code, so the value joins them only afterwards.
  // Until then an empty tensor stands in for its dtype.
  const nb::object stand_in = make_tensor(Array(variable_fields(variable).value.dtype, {0}));
  SmallVector<PyObject*, 12> all = {stand_in.ptr()};
  for (nb::handle argument : arguments) all.push_back(argument.ptr());
  References operands;
  Dims attributes;
  read_arguments(primitive, {all.begin(), all.end()}, operands, attributes);
  before_use(variable);
  if (ask_runs("skips_writes", variable)) return;
  operands.set(0, nb::borrow(variable));
  if (const nb::object executor = executor_for(current_context(), operands)) {
    nb::list others;
    for (int i = 1; i < operands.size(); ++i) others.append(nb::handle(operands[i]));
    call_executor(executor, "update", variable, primitive_object, others, to_tuple(attributes));
  } else {
    Inputs inputs;
    for (PyObject* operand : operands) inputs.push_back(&value_of(operand));
    cell_of(variable).update(primitive, inputs, attributes);
  }
}

void set_trainable(nb::handle variable, bool is_trainable) {
  variable_fields(variable).is_trainable = is_trainable;
}

void report_next_use(nb::handle variable) { variable_fields(variable).reports_next_use = true; }

}  // namespace

Cell cell_of(nb::handle variable) {
  TensorObject& object = variable_fields(variable);
  return {&object.value, &object.lock};
}

nb::object read_variable(nb::handle variable) {
  before_use(variable);
  const Context& context = current_context();
  References operands, results;
  operands.push_back(nb::borrow(variable));
  nb::object tensor = context.recorders.empty() ? nb::object() : ask_runs("recall", variable);
  if (!tensor) {
    const nb::object executor = executor_for(context, operands);
    tensor = executor ? call_executor(executor, "read", variable)
                      : make_tensor(Cell{&fields(variable).value, &fields(variable).lock}.read());
  }
  if (!is_tensor(tensor)) fail(ErrorKind::kType, "the executor did not give a tensor");
  if (context.recorders.empty()) return tensor;
  for (const Recorder& recorder : context.recorders) recorder.tape->notice_read(variable);
  results.push_back(tensor);
  record({&identity_primitive(), {}, {}, operands, results});
  return tensor;
}

void bind_variable(nb::module_& module) {
  using namespace nb::literals;
  module.def("initialize_variable", initialize_variable, "variable"_a, "tensor"_a);
  module.def("assign_variable", assign_variable, "variable"_a, "tensor"_a);
  module.def("update_variable", update_variable, "variable"_a, "primitive"_a, "arguments"_a);
  module.def("report_next_use", report_next_use, "variable"_a);
  module.def("set_trainable", set_trainable, "variable"_a, "is_trainable"_a);
}

}  // namespace tapeflow
