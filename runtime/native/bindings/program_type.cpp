// The Python face of the executor.
#include "bindings/program_type.h"

#include <chrono>

#include "bindings/context.h"
#include "bindings/dispatch.h"
#include "bindings/variable.h"
#include "core/list.h"
#include "executor/run.h"

namespace tapeflow {
namespace {

// The fields of a step, as tapeflow._src.passes.lowering lays them out.
enum StepField {
  kKind,
  kSources,
  kResultCount,
  kPrimitive,
  kAttributes,
  kTarget,
  kNode,
  kFieldCount
};

nb::list to_tensors(Arrays& arrays) {
  nb::list tensors;
  for (Array& array : arrays) tensors.append(make_tensor(std::move(array)));
  return tensors;
}

Arrays to_arrays(const References& held) {
  Arrays arrays;
  arrays.reserve(held.size());
  for (PyObject* tensor : held)
    arrays.push_back(fields(tensor).handle ? fetched(tensor, "array") : value_of(tensor));
  return arrays;
}

Arrays to_arrays(nb::handle tensors) { return to_arrays(tensors_in(tensors)); }

nb::handle field_of(void* step, StepField field) {
  return PyTuple_GetItem(static_cast<PyObject*>(step), field);
}

// Keeps the GIL until the run proves long, and then takes it back only for callbacks and signals.
class PythonHost final : public Host {
 public:
  void breathe() override {
    using namespace std::chrono;
    const steady_clock::time_point now = steady_clock::now();
    if (released_ && now < next_check_) return;
    if (next_check_ != steady_clock::time_point()) {
      released_.reset();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
    next_check_ = now + 100ms;
    released_.emplace();
  }

  Arrays call(const Step& step, Arrays operands) override {
    released_.reset();
    const NestedContext bare(0, false);
    return to_arrays(call_python(field_of(step.node, kTarget), to_tensors(operands)));
  }

 private:
  std::optional<ReleasedGil> released_;
  std::chrono::steady_clock::time_point next_check_;
};

class ProgramObject {
 public:
  ProgramObject(int input_count, nb::handle constants, const nb::tuple& steps, nb::handle outputs)
      : steps_(steps) {
    auto program = std::make_shared<Program>();
    program->inputs.resize(std::max(input_count, 0));
    for (Array& constant : to_arrays(constants)) program->constants.push_back(std::move(constant));
    program->steps.reserve(steps.size());
    for (nb::handle step : steps) program->steps.push_back(read_step(nb::cast<nb::tuple>(step)));
    program->outputs = read_sources(outputs);
    program->assign_registers();
    program_ = std::move(program);
  }

  nb::list run(nb::handle inputs) const {
    Arrays values = run_timed(tensors_in(inputs), nullptr);
    return to_tensors(values);
  }

  nb::object run_for_one(nb::handle inputs) const { return one_output(tensors_in(inputs)); }

  nb::object one_output(const References& inputs) const {
    Arrays values = run_timed(inputs, nullptr);
    if (values.size() != 1) fail(ErrorKind::kType, "the graph does not have one output");
    return make_tensor(std::move(values[0]));
  }

  // `places` has the place among the outputs for each key.
  nb::object named_outputs(const References& inputs, const nb::dict& places) const {
    Arrays values = run_timed(inputs, nullptr);
    nb::object results = checked(PyDict_New());
    for (const auto& [key, place] : places)
      results[key] = make_tensor(std::move(values.at(nb::cast<size_t>(place))));
    return results;
  }

  nb::tuple profile(nb::handle inputs) const {
    std::vector<Timing> timings;
    Arrays values = run_timed(tensors_in(inputs), &timings);
    nb::list events;
    for (const Timing& timing : timings)
      events.append(nb::make_tuple(field_of(timing.node, kNode), timing.start, timing.end));
    return nb::make_tuple(to_tensors(values), events);
  }

  // A variable or a callback may refer back to the function that owns the program.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(reinterpret_cast<PyObject*>(Py_TYPE(self)));
    if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<ProgramObject>(self)->steps_.ptr());
    return 0;
  }

 private:
  static std::vector<Source> read_sources(nb::handle places) {
    std::vector<Source> sources;
    for (nb::handle place : places) sources.push_back({nb::cast<int>(place)});
    return sources;
  }

  // The target is a variable, a tuple of programs or a callback.
  static Step read_step(const nb::tuple& fields) {
    if (fields.size() != kFieldCount) fail(ErrorKind::kType, "a step has the wrong fields");
    Step step;
    step.node = fields.ptr();
    const auto field = [&](StepField which) { return field_of(step.node, which); };
    step.kind = static_cast<Step::Kind>(
        std::clamp<int>(nb::cast<int>(field(kKind)), 0, Step::kHostUnlessTrue));
    step.sources = read_sources(field(kSources));
    step.results.resize(nb::cast<uint32_t>(field(kResultCount)));
    if (!field(kPrimitive).is_none()) step.primitive = &primitive_of(field(kPrimitive));
    step.attributes = to_dims(field(kAttributes));
    if (is_variable(field(kTarget))) step.cell = cell_of(field(kTarget));
    if (PyTuple_Check(field(kTarget).ptr())) {
      for (nb::handle inner : field(kTarget))
        step.programs.push_back(nb::cast<const ProgramObject&>(inner).program_);
    }
    return step;
  }

  Arrays run_timed(const References& inputs, std::vector<Timing>* timings) const {
    const auto is_elsewhere = [](PyObject* tensor) { return fields(tensor).handle != nullptr; };
    const Arrays copies =
        std::any_of(inputs.begin(), inputs.end(), is_elsewhere) ? to_arrays(inputs) : Arrays();
    Inputs values;
    for (int i = 0; i < inputs.size(); ++i)
      values.push_back(copies.empty() ? &value_of(inputs[i]) : &copies[i]);
    try {
      PythonHost host;
      return tapeflow::run(*program_, values, host, timings);
    } catch (const StepError& error) {
      raise_error(error, error.primitive, error.operands.c_str(), field_of(error.node, kNode));
      throw nb::python_error();
    }
  }

  std::shared_ptr<const Program> program_;
  nb::tuple steps_;  // Keeps alive what the program points at.
};

// The items of a list, with None for each empty place.
nb::list list_items(nb::handle tensor) {
  const Array holder = checked_fields(tensor).value;
  if (holder.dtype != DType::kList || !holder.buffer) fail(ErrorKind::kType, "expected a list");
  nb::list items;
  for (int64_t i = 0; i < List::in(holder).length(); ++i) {
    const Array* item = List::in(holder).at(i);
    items.append(item ? make_tensor(Array(*item)) : nb::none());
  }
  return items;
}

PyType_Slot program_slots[] = {{Py_tp_traverse, as_slot(ProgramObject::traverse)}, {}};

}  // namespace

nb::object run_if_program(nb::handle object, const References& inputs) {
  static const nb::handle program_type = nb::type<ProgramObject>();
  const bool has_keys = PyTuple_CheckExact(object.ptr()) && PyTuple_Size(object.ptr()) == 2;
  const nb::handle program = has_keys ? nb::handle(PyTuple_GetItem(object.ptr(), 0)) : object;
  if (!program.type().is(program_type) || !nb::inst_ready(program)) return {};
  const ProgramObject& self = *nb::inst_ptr<ProgramObject>(program);
  if (!has_keys) return self.one_output(inputs);
  return self.named_outputs(inputs,
                            nb::cast<nb::dict>(nb::handle(PyTuple_GetItem(object.ptr(), 1))));
}

void bind_program(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<ProgramObject>(module, "Program", nb::type_slots(program_slots))
      .def(nb::init<int, nb::handle, const nb::tuple&, nb::handle>(), "input_count"_a,
           "constants"_a, "steps"_a, "outputs"_a)
      .def("run", &ProgramObject::run)
      .def("run_for_one", &ProgramObject::run_for_one)
      .def("profile", &ProgramObject::profile);
  module.def("list_items", list_items);
}

}  // namespace tapeflow
