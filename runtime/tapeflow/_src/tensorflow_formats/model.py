"""What all the functions of one loaded model share, and the survey of what they need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tapeflow._src.base.errors import FailedPreconditionError, UnimplementedError
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.fields import require
from tapeflow._src.tensorflow_formats import plans, table
from tapeflow._src.tensorflow_formats.attributes import FunctionName
from tapeflow._src.tensorflow_formats.graphs import Library, Node
from tapeflow._src.tensorflow_formats.limits import MAX_NESTING, MAX_NODES
from tapeflow._src.tensorflow_formats.plans import Loop, Plan

_FUNCTION_ATTRIBUTES = ("f", "then_branch", "else_branch", "branches", "cond", "body")
_NEVER = {
    **dict.fromkeys(("PyFunc", "PyFuncStateless", "EagerPyFunc"), "it would run Python code"),
    **dict.fromkeys(("WriteFile", "Save", "SaveV2", "SaveSlices"), "it would write a file"),
}

# Gives the gradients of an IdentityN's inputs from those of its outputs, given a way to find
# the tensors around it by name.
Finder = Callable[[str], Any]
CustomGradient = Callable[[list[Any], Finder], list[Any]]


class Survey(NamedTuple):
    missing: frozenset[str]
    size: int  # The number of nodes, with each call written out.
    height: int


class Model:
    def __init__(self, path: str, library: Library) -> None:
        self.path, self.library = path, library
        self.assets: set[bytes] = set()  # The only files that its ops may read.
        self.resources: dict[object, Any] = {}
        self.unassigned: dict[int, str] = {}  # The names of variables with no value yet, by id.
        self.own_rows: dict[str, table.Row] = {}
        self.custom_gradient: Callable[[str], CustomGradient | None] = lambda _: None
        self.lock = ForkSafeLock()  # Held while any of it is parsed or traced.
        self._plans: dict[str, Plan] = {}
        self._surveys: dict[str, Survey] = {}

    def row(self, op: str) -> table.Row | None:
        return self.own_rows.get(op) or table.find(op)

    def plan_of(self, name: str) -> Plan:
        if name not in self._plans:
            function = self.library.function(name)
            fed = set(function.arguments)
            self._plans[name] = plans.plan(function.graph, function.results, fed, function.effects)
        return self._plans[name]

    def survey_of(self, name: str, depth: int = 0) -> Survey:
        if name not in self._surveys:
            require(depth <= MAX_NESTING, _TOO_DEEP)
            self._surveys[name] = self.survey(self.plan_of(name), depth)
        return self._surveys[name]

    def survey(self, plan: Plan, depth: int = 0) -> Survey:
        """Checks the limits, before anything is traced."""
        missing, size, height = set[str](), len(plan.steps), 0
        for node in plan.steps:
            if not (
                self.row(node.op) or node.op in self.library or node.op in plans.OPS_WITHOUT_ROWS
            ):
                require(node.op.isidentifier(), f"{node.op!r:.60} is not the name of an op")
                missing.add(node.op)
                continue
            for inner in self._surveys_within(node, depth + 1):
                missing |= inner.missing
                size, height = size + inner.size, max(height, inner.height + 1)
        require(height <= MAX_NESTING, _TOO_DEEP)
        require(size <= MAX_NODES, f"a function has more than the limit of {MAX_NODES:,} nodes")
        return Survey(frozenset(missing), size, height)

    def _surveys_within(self, node: Node, depth: int) -> Iterator[Survey]:
        if isinstance(node, Loop):
            require(depth <= MAX_NESTING, _TOO_DEEP)
            yield from (self.survey(each, depth) for each in (node.test, node.body))
        elif row := self.row(node.op):
            for attribute in row.attributes:
                if attribute.name in _FUNCTION_ATTRIBUTES:
                    value = node.attribute(attribute.name)
                    named = value if isinstance(value, list) else [value]
                    require(all(type(x) is FunctionName for x in named), "a function is none")
                    yield from (self.survey_of(each.name, depth) for each in named)
        elif node.op in self.library:
            yield self.survey_of(node.op, depth)

    def require_assigned(self, value: object) -> None:
        if id(value) in self.unassigned:
            reason = (
                f"the variable {self.unassigned[id(value)]!r:.200} has no value; have TensorFlow "
                "freeze the graph, or save it as a SavedModel"
            )
            raise file_error(FailedPreconditionError, self.path, reason)

    def refuse(self, what: str, missing: Iterable[str]) -> None:
        if ops := [f"{op} ({_NEVER[op]})" if op in _NEVER else op for op in sorted(missing)]:
            reason = f"{what} needs ops that tapeflow lacks: {', '.join(ops)}"
            raise file_error(UnimplementedError, self.path, reason)


_TOO_DEEP = f"functions call themselves, or are nested more than {MAX_NESTING} deep"
