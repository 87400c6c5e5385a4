"""Turning a graph into a program for the native executor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tapeflow._native import Program, Tensor
from tapeflow._src.base.collector import collector_paused
from tapeflow._src.graph.ir import Graph, Shape, Step, Value, is_static, kind_of, per_graph
from tapeflow._src.graph.state import CONSTANT, READ
from tapeflow._src.passes.options import current, user_passes
from tapeflow._src.passes.options import generation as generation
from tapeflow._src.passes.pipeline import optimize
from tapeflow._src.passes.weights import with_weights_remembered
from tapeflow._src.values.variable import Variable

_Shapes: TypeAlias = tuple[Shape, ...]

# A graph with unknown sizes gets programs for the sizes of its first call and those that recur.
_MOST_SPECIAL_PROGRAMS = 4
_CALLS_BEFORE_SPECIALIZING = 8
_MOST_COUNTED_SHAPES = 256


class _Programs:
    """Those of one graph, for one generation of the optimizer's settings."""

    def __init__(self, graph: Graph) -> None:
        self.general: Program | None = None
        self.special: dict[_Shapes, Program] = {}
        self.calls: dict[_Shapes, int] = {}
        is_known = all(is_static(each.shape) for each in graph.inputs)
        # Users' passes see each graph once, with the sizes that it was traced for.
        is_off = user_passes() or not current().shape_optimization
        self.room = 0 if is_known or is_off else _MOST_SPECIAL_PROGRAMS

    def is_due(self, shapes: _Shapes) -> bool:
        """Counts a call."""
        if len(self.special) >= self.room:
            return False
        if len(self.calls) >= _MOST_COUNTED_SHAPES:
            self.calls.clear()
        count = self.calls[shapes] = self.calls.get(shapes, 0) + 1
        return count >= _CALLS_BEFORE_SPECIALIZING or not (self.general or self.special)


def compiled(graph: Graph) -> Program:
    """The optimized program, which the graph remembers until the optimizer's settings change."""
    programs = _programs(graph)
    if programs.general is None:
        programs.general = _program(graph, ())
    return programs.general


def compiled_for(graph: Graph, inputs: Sequence[Tensor]) -> Program:
    """For one call. It gives the same results as `compiled`, but may take only these shapes."""
    programs = _programs(graph)
    if not programs.room:
        return compiled(graph)
    shapes = _shapes_of(inputs)
    if shapes not in programs.special and programs.is_due(shapes):
        programs.special[shapes] = _program(graph, shapes)
    return programs.special.get(shapes) or compiled(graph)


def is_settled(graph: Graph, inputs: Sequence[Tensor]) -> bool:
    """Whether `compiled_for` will never find a better program for such inputs than it does now."""
    programs = _programs(graph)
    is_first = not (programs.general or programs.special)
    is_full = len(programs.special) >= programs.room
    return is_first or is_full or _shapes_of(inputs) in programs.special


def _shapes_of(inputs: Sequence[Tensor]) -> _Shapes:
    return tuple([kind_of(each)[1] for each in inputs])


def _programs(graph: Graph) -> _Programs:
    settings, by_settings = generation(), _programs_by_settings(graph)
    programs = by_settings.get(settings)
    if programs is None:
        by_settings.clear()
        programs = by_settings[settings] = _Programs(graph)
    return programs


@per_graph
def _programs_by_settings(graph: Graph) -> dict[int, _Programs]:
    return {}


@collector_paused()
def _program(graph: Graph, shapes: _Shapes) -> Program:
    optimized, chosen = optimize(graph, shapes), current()
    is_off = chosen.disable_meta_optimizer or chosen.disable_model_pruning
    if chosen.constant_folding and not is_off:
        optimized = with_weights_remembered(optimized)
    return lowered(optimized)


def lowered(graph: Graph, done: dict[Graph, Program] | None = None) -> Program:
    """The program for a graph just as it is."""
    done = {} if done is None else done
    if graph in done:
        return done[graph]
    places: dict[Value, int] = {value: i for i, value in enumerate(graph.inputs)}
    value_count = len(graph.inputs)
    constants: list[Tensor] = []
    steps: list[tuple[Any, ...]] = []
    for node in graph.nodes:
        sources = [places[each] for each in node.inputs]
        if node.type is CONSTANT:
            places[node.outputs[0]] = ~len(constants)
            constants.append(node.payload)
        elif node.type.passes_through:
            places.update(zip(node.outputs, sources, strict=False))
        else:
            if node.type is READ and steps and _only_updates(steps[-1], node.payload):
                # One step, so that each of several threads sees the value of its own update.
                steps[-1] = (*steps[-1][:2], 1, *steps[-1][3:])
            else:
                kind, primitive, target = node.type.lower(node)
                if node.graphs:
                    target = tuple(lowered(inner, done) for inner in node.graphs)
                steps.append(
                    (kind, sources, len(node.outputs), primitive, node.attributes, target, node)
                )
            for output in node.outputs:
                places[output] = value_count
                value_count += 1
    outputs = [places[each] for each in graph.outputs]
    done[graph] = Program(len(graph.inputs), constants, tuple(steps), outputs)
    return done[graph]


def _only_updates(step: tuple[Any, ...], variable: Variable) -> bool:
    kind, _, result_count, _, _, target, _ = step
    return bool(kind is Step.UPDATE and result_count == 0 and target is variable)
