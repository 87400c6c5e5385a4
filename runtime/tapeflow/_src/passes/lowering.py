"""Turning a graph into a program for the native executor."""

from __future__ import annotations

import functools
from typing import Any

from tapeflow._native import Program, Tensor, initialize_variable, primitives
from tapeflow._src.graph import effects
from tapeflow._src.graph.ir import Graph, Node, Value, is_static, kind_of, per_graph
from tapeflow._src.passes.options import generation as generation
from tapeflow._src.passes.pipeline import optimize
from tapeflow._src.values.variable import Variable

# In the order of the native Step::Kind.
_PRIMITIVE, _READ, _ASSIGN, _UPDATE, _CALL, _COND, _WHILE, _HOST, _HOST_UNLESS_TRUE = range(9)
_NESTING = {"call": _CALL, "cond": _COND, "while": _WHILE}
_ON_HOST = {"assert": _HOST_UNLESS_TRUE, "print": _HOST, "host": _HOST}


def compiled(graph: Graph) -> Program:
    """The optimized program, which the graph remembers until the optimizer's settings change."""
    settings, programs = generation(), _programs(graph)
    program = programs.get(settings)
    if program is None:
        programs.clear()
        program = programs[settings] = lowered(optimize(graph))
    return program


@per_graph
def _programs(graph: Graph) -> dict[int, Program]:
    return {}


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
        if node.op == "constant":
            places[node.outputs[0]] = ~len(constants)
            constants.append(node.payload)
        elif node.op == "custom_gradient":
            places.update(zip(node.outputs, sources, strict=False))
        else:
            if node.op == "read_variable" and steps and _only_updates(steps[-1], node.payload):
                # One step, so that each of several threads sees the value of its own update.
                steps[-1] = (*steps[-1][:2], 1, *steps[-1][3:])
            else:
                kind, primitive, target = _operation(node, done)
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
    return bool(kind == _UPDATE and result_count == 0 and target is variable)


def _operation(node: Node, done: dict[Graph, Program]) -> tuple[int, Any, Any]:
    op = node.op
    if op in primitives:
        return _PRIMITIVE, primitives[op], None
    if op == "read_variable":
        return _READ, None, node.payload
    if op == "update_variable":
        return _UPDATE, primitives[node.payload.primitive], node.payload.variable
    if op == "assign_variable":
        if is_static(kind_of(node.payload)[1]):
            return _ASSIGN, None, node.payload
        return _HOST, None, functools.partial(_assign_any_shape, node.payload)
    if op in _NESTING:
        return _NESTING[op], None, tuple(lowered(inner, done) for inner in node.graphs)
    return _ON_HOST[op], None, functools.partial(effects.perform, node)


def _assign_any_shape(variable: Variable, values: list[Tensor]) -> list[Tensor]:
    """A variable's shape may change only under the GIL."""
    initialize_variable(variable, values[0])
    return []
