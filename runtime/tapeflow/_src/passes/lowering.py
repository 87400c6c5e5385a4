"""Turning a graph into a program for the native executor."""

from __future__ import annotations

from typing import Any

from tapeflow._native import Program, Tensor
from tapeflow._src.graph.ir import Graph, Step, Value, per_graph
from tapeflow._src.graph.state import CONSTANT, READ
from tapeflow._src.passes.options import generation as generation
from tapeflow._src.passes.pipeline import optimize
from tapeflow._src.values.variable import Variable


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
