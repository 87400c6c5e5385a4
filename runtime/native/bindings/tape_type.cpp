// The Python face of tapes, on which tf.GradientTape and its kin are built.
#include <map>
#include <set>
#include <stdexcept>

#include "bindings/context.h"
#include "bindings/tape.h"

namespace tapeflow {
namespace {

Tape& tape_of(nb::handle self) { return *nb::inst_ptr<Tape>(self); }

void start(nb::handle self) {
  current_context().recorders.push_back({nb::cast<Tape*>(self), nb::borrow(self)});
}

void stop(const Tape& tape) {
  std::erase_if(current_context().recorders,
                [&](const Recorder& each) { return each.tape == &tape; });
}

void reset(Tape& tape) {
  if (tape.passes > 0)
    throw std::runtime_error("a tape cannot be reset while it computes a gradient");
  tape.clear();
}

void watch(Tape& tape, nb::handle operand, nb::handle tangent) {
  checked_fields(operand);
  tape.watch(operand, tangent.is_none() ? nb::handle() : tangent);
}

nb::object tangent_of(const Tape& tape, nb::handle operand) {
  checked_fields(operand);
  const Edge* origin = tape.origin_of(operand);
  return origin && origin->node->tangent ? origin->node->tangent : nb::none();
}

nb::list watched_variables(const Tape& tape) {
  nb::list variables;
  for (const nb::object& variable : tape.watched_variables()) variables.append(variable);
  return variables;
}

void record_op(const nb::list& inputs, const nb::list& results, nb::handle backward) {
  References operands;
  for (nb::handle input : inputs) {
    checked_fields(input);
    operands.push_back(nb::borrow(input));
  }
  record({nullptr, {}, backward, operands, tensors_in(results)});
}

std::vector<Edge> origins_in(const Tape& tape, const nb::list& operands) {
  std::vector<Edge> origins;
  for (nb::handle operand : operands) {
    checked_fields(operand);
    if (const Edge* origin = tape.origin_of(operand)) origins.push_back(*origin);
  }
  return origins;
}

// What the results depend on, other than by way of the sources, that owes nothing to the sources.
std::vector<Edge> bypasses_of(const std::vector<Edge>& results, const std::vector<Edge>& sources) {
  std::set<std::pair<Node*, int>> ends;
  uint64_t oldest = UINT64_MAX;
  for (const Edge& source : sources) {
    ends.emplace(source.node.get(), source.output);
    oldest = std::min(oldest, source.node->order);
  }
  const auto is_source = [&](const Edge& edge) {
    return ends.contains({edge.node.get(), edge.output});
  };
  std::map<uint64_t, const Node*> between;
  for (std::vector<Edge> pending = results; !pending.empty();) {
    const Edge edge = std::move(pending.back());
    pending.pop_back();
    if (!edge || is_source(edge) || edge.node->order <= oldest) continue;
    if (!between.emplace(edge.node->order, edge.node.get()).second) continue;
    for (const Node::Operand& operand : edge.node->operands) pending.push_back(operand.origin);
  }
  std::set<const Node*> derived;
  const auto is_derived = [&](const Edge& edge) {
    return is_source(edge) || derived.contains(edge.node.get());
  };
  std::vector<Edge> used = results;
  for (const auto& [order, node] : between) {
    const auto& operands = node->operands;
    const auto comes_from_source = [&](const Node::Operand& x) { return is_derived(x.origin); };
    if (std::none_of(operands.begin(), operands.end(), comes_from_source)) continue;
    derived.insert(node);
    for (const Node::Operand& operand : operands) used.push_back(operand.origin);
  }
  std::erase_if(used, [&](const Edge& edge) { return !edge || is_derived(edge); });
  return used;
}

// If there are bypasses, records an op that makes `marker` of them.
bool tie_bypasses(Tape& tape, const nb::list& results, const nb::list& sources, nb::handle marker,
                  nb::handle backward) {
  const DType dtype = checked_fields(marker).value.dtype;
  const std::vector<Edge> found = bypasses_of(origins_in(tape, results), origins_in(tape, sources));
  if (found.empty() || tape.is_forward()) return false;
  const auto node = std::allocate_shared<Node>(BlockAllocator<Node>(), tape);
  node->backward = nb::borrow(backward);
  for (const Edge& edge : found) node->operands.emplace_back().origin = edge;
  node->results.emplace_back().value.dtype = dtype;
  tape.set_origin(marker, {node, 0});
  return true;
}

// Whether a tape that is recording tracks the operand. For a variable, this counts as a read.
bool is_tracked(nb::handle operand) {
  checked_fields(operand);
  bool found = false;
  for (const Recorder& recorder : current_context().recorders) {
    if (!is_tensor(operand)) recorder.tape->notice_read(operand);
    found |= recorder.tape->records_ops() && recorder.tape->origin_of(operand);
  }
  return found;
}

nb::list recorders() {
  nb::list tapes;
  for (const Recorder& recorder : current_context().recorders) tapes.append(recorder.owner);
  return tapes;
}

nb::list swap_recorders(const nb::list& tapes) {
  std::vector<Recorder> next;
  for (nb::handle tape : tapes) next.push_back({&nb::cast<Tape&>(tape), nb::borrow(tape)});
  nb::list previous = recorders();
  current_context().recorders.swap(next);
  return previous;
}

// Runs still see the call, as it may have effects that must not be repeated.
nb::object call_unrecorded(nb::handle function) {
  std::vector<Recorder> runs;
  for (const Recorder& recorder : current_context().recorders) {
    if (recorder.tape->run) runs.push_back(recorder);
  }
  const NestedContext no_recorders(0);
  current_context().recorders.swap(runs);
  return call_python(function);
}

// A custom gradient's closure may refer back to the tape.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(reinterpret_cast<PyObject*>(Py_TYPE(self)));
  return nb::inst_ready(self) ? tape_of(self).traverse(visit, arg) : 0;
}

int clear(PyObject* self) {
  if (nb::inst_ready(self)) tape_of(self).clear();
  return 0;
}

PyType_Slot tape_slots[] = {{Py_tp_traverse, as_slot(traverse)}, {Py_tp_clear, as_slot(clear)}, {}};

}  // namespace

void bind_tape(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Tape>(module, "Tape", nb::type_slots(tape_slots))
      .def(nb::init<bool, bool, nb::object>(), "watches_variables"_a, "records_ops"_a = true,
           "derive_tangents"_a.none() = nb::none())
      .def_rw("is_single_use", &Tape::is_single_use)
      .def_prop_ro("derive_tangents", &Tape::derive_tangents)
      .def_prop_rw(
          "run", [](const Tape& tape) { return tape.run ? tape.run : nb::none(); },
          [](Tape& tape, nb::object run) { tape.run = std::move(run); })
      .def("start", start)
      .def("stop", stop)
      .def("reset", reset)
      .def("watch", watch, "operand"_a, "tangent"_a.none() = nb::none())
      .def("tangent_of", tangent_of, "operand"_a)
      .def("tie_bypasses", tie_bypasses, "results"_a, "sources"_a, "marker"_a, "backward"_a)
      .def("watched_variables", watched_variables)
      .def("backward", backward, "targets"_a, "seeds"_a, "sources"_a, "consume"_a);
  module.def("record_op", record_op, "inputs"_a, "results"_a, "backward"_a);
  module.def("is_tracked", is_tracked, "operand"_a);
  module.def("recorders", recorders);
  module.def("swap_recorders", swap_recorders, "tapes"_a);
  module.def("call_unrecorded", call_unrecorded, "function"_a);
}

}  // namespace tapeflow
