"""Runs TensorFlow's nodes as our ops, eagerly or into the current trace."""

from __future__ import annotations

import functools
import itertools
import operator
import re
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import (
    DataLossError,
    InvalidArgumentError,
    PermissionDeniedError,
    UnimplementedError,
    caller,
)
from tapeflow._src.base.executors import executing_eagerly, init_scope
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape, with_wildcards
from tapeflow._src.control.custom_gradients import emit_custom
from tapeflow._src.graph import naming
from tapeflow._src.graph.ir import new_input
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.tensorflow_formats import flow, plans
from tapeflow._src.tensorflow_formats.attributes import FunctionName
from tapeflow._src.tensorflow_formats.graphs import Node
from tapeflow._src.tensorflow_formats.limits import MAX_OUTPUTS
from tapeflow._src.tensorflow_formats.model import Model
from tapeflow._src.tensorflow_formats.plans import Guard, Loop, Plan
from tapeflow._src.tensorflow_formats.table import Argument, Row
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.values.variable import Variable

# What an op raises for operands or attributes that TensorFlow would never have written.
_MISFITS = (
    ArithmeticError,
    AttributeError,
    InvalidArgumentError,
    LookupError,
    StopIteration,
    TypeError,
    ValueError,
)
ASSIGNMENTS = ("Assign", "AssignVariableOp")
_QUESTIONS = ("IsVariableInitialized", "VarIsInitializedOp")
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's name for a resource with none.

# While this is a list, custom gradients are not traced, and their names go there.
skipped_gradients: ContextVar[list[str] | None] = ContextVar("skipped_gradients", default=None)


class _Unfed:
    """A placeholder with no value, which may be handed to functions that never use it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __tf_tensor__(self, dtype: object, name: None) -> Tensor:
        raise ValueError(f"the placeholder {self.name!r:.200} is not among the inputs")


class Callee(flow.Body):
    """A function of the model, which is written out wherever it is called."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._function = model, model.library.function(name)

    def __call__(self, *inputs: Any) -> list[Any]:
        name, arguments = self._function.name, self._function.arguments
        require(len(inputs) == len(arguments), f"{name!r:.200} gets the wrong number of inputs")
        return run(
            self._model, self._model.plan_of(name), dict(zip(arguments, inputs, strict=True))
        )

    def unchanged(self) -> Collection[int]:
        needed = {node.name: node for node in self._model.plan_of(self._function.name).steps}
        pairs = zip(self._function.arguments, self._function.results, strict=True)
        return {i for i, (name, result) in enumerate(pairs) if plans.origin(result, needed) == name}


def run(model: Model, plan: Plan, feeds: dict[str, Any]) -> list[Any]:
    return _Run(model, plan, feeds).results()


def resource_key(node: Node) -> object:
    """Nodes that have the same one stand for the same variable or table."""
    name = node.attribute("shared_name", "")
    require(isinstance(name, (str, bytes)), "a resource has no proper name")
    return node if name in ("", _ANONYMOUS) else (node.op, name)


class _Run:
    def __init__(self, model: Model, plan: Plan, feeds: dict[str, Any]) -> None:
        self._model, self._plan, self._values = model, plan, feeds
        # Our nodes take their names from this one, which is given that of each of TensorFlow's.
        self._label = new_input(dtypes.bool, (), "").node
        self._label.site = caller()[1:]

    def results(self) -> list[Any]:
        token = naming.original.set(self._label)
        try:
            guards = self._plan.guards
            for guard, steps in itertools.groupby(self._plan.steps, lambda x: guards.get(x.name)):
                self._run_guarded(guard, list(steps))
        finally:
            naming.original.reset(token)
        return list(map(self._value, self._plan.results))

    def _value(self, reference: str) -> Any:
        if reference not in self._values:
            raise Malformed(f"the tensor {reference!r:.200} is missing")
        return self._values[reference]

    def _truth(self, guard: Guard) -> Tensor | bool:
        """A condition has no value if one around it is known to fail."""
        if any(name not in self._values for name, _ in guard):
            return False
        terms = []
        for name, wanted in sorted(guard):
            condition = to_tensor(self._values[name])
            require(condition.dtype is dtypes.bool and not condition.ndim, "a condition is none")
            if (known := get_static_value(condition)) is None:
                terms.append(p.reshape(condition if wanted else ~condition, ()))
            elif known != wanted:
                return False
        return functools.reduce(operator.and_, terms) if terms else True

    def _run_guarded(self, guard: Guard | None, steps: list[Node]) -> None:
        names: list[str] = []

        def work() -> list[Any]:
            count = len(self._values)
            for node in steps:
                self._run_node(node)
            names.extend(itertools.islice(self._values, count, None) if guard else ())
            return [self._values[name] for name in names]

        truth = self._truth(guard) if guard else True
        if isinstance(truth, Tensor):
            outside = flow.only_if(truth, work)
            self._values.update(zip(names, outside, strict=True))
        elif truth:
            work()

    def _run_node(self, node: Node) -> None:
        self._label.name = node.name
        try:
            self._dispatch(node)
        except Malformed:
            raise
        except NotImplementedError as lack:
            raise self._failure(UnimplementedError, node, "cannot run", lack) from lack
        except _MISFITS as misfit:
            reason = "is damaged, or uses its op in a way that tapeflow cannot follow"
            raise self._failure(DataLossError, node, reason, misfit) from misfit

    def _failure(self, kind: Any, node: Node, reason: str, cause: object) -> Exception:
        detail = str(cause).partition("\n")[0].removeprefix(f"{caller()[0]}: ")
        text = f"the node {node.name!r:.200} ({node.op}) {reason}: {detail:.500}"
        return file_error(kind, self._model.path, text)

    def _dispatch(self, node: Node) -> None:
        if node.op in plans.MERGES:
            self._store(node, "output", 0, self._merged(node))
            return
        inputs = list(map(self._value, node.inputs))
        if isinstance(node, Loop):
            self._store(node, "output", 0, self._looped(node, inputs))
        elif node.op in plans.SWITCHES:
            self._store(node, "output_false", 0, inputs[:1])
            self._store(node, "output_true", 1, inputs[:1])
        elif node.op == "Placeholder":
            self._store(node, "output", 0, [_Unfed(node.name)])
        elif row := self._model.row(node.op):
            place = 0
            for output, result in zip(row.outputs, self._applied(row, node, inputs), strict=True):
                results = [result] if output.counted_by is None else result
                self._store(node, output.name, place, results)
                place += len(results)
        elif node.op in self._model.library:
            names = self._model.library.function(node.op).outputs
            for place, result in enumerate(Callee(self._model, node.op)(*inputs)):
                self._store(node, names[place], place, [result])

    def _store(self, node: Node, output: str, first: int, results: Sequence[Any]) -> None:
        """What is fed stays as it is."""
        for i, result in enumerate(results):
            if type(result) is Tensor and result._handle is not None:
                result = _with_stated_rank(result, node, first + i)
            self._values.setdefault(f"{node.name}:{first + i}", result)
            self._values.setdefault(f"{node.name}:{output}:{i}", result)

    def _applied(self, row: Row, node: Node, inputs: list[Any]) -> tuple[Any, ...]:
        for output in row.outputs:
            if output.counted_by and node.count(output.counted_by) > MAX_OUTPUTS:
                raise Malformed(f"a node has more than the limit of {MAX_OUTPUTS:,} outputs")
        arguments = self._grouped(row, node, inputs)
        arguments += [self._bound(node.attribute(x.name, x.default)) for x in row.attributes]
        if row.makes_resource:
            if (key := resource_key(node)) not in self._model.resources:
                with init_scope():
                    made = self._model.resources[key] = row.function(*arguments)
                if isinstance(made, Variable):
                    self._model.unassigned[id(made)] = node.name
            return (self._model.resources[key],)
        if any(each.kind == "path" for each in row.inputs):
            with init_scope():  # So a graph holds what is in the asset, and not its path.
                return row.results(*arguments)
        if row.name == "IdentityN" and not executing_eagerly():
            return (self._with_custom_gradient(node, inputs),)
        return row.results(*arguments)

    def _bound(self, attribute: Any) -> Any:
        if type(attribute) is FunctionName:
            return Callee(self._model, attribute.name)
        return list(map(self._bound, attribute)) if type(attribute) is list else attribute

    def _grouped(self, row: Row, node: Node, inputs: list[Any]) -> list[Any]:
        counts = [node.count(x.counted_by) if x.counted_by else 1 for x in row.inputs]
        arguments, start = [], 0
        for argument, stated in zip(row.inputs, counts, strict=True):
            count = len(inputs) - sum(counts) + 1 if argument.counted_by == "" else stated
            require(0 <= count <= len(inputs) - start, f"{node.name!r:.200} lacks an input")
            group = [self._operand(x, argument, node) for x in inputs[start : start + count]]
            arguments.append(group[0] if argument.counted_by is None else group)
            start += count
        if start != len(inputs):
            raise Malformed(f"{node.name!r:.200} has too many inputs")
        return arguments

    def _operand(self, value: Any, argument: Argument, node: Node) -> Any:
        if argument.kind == "resource" and node.op in ASSIGNMENTS:
            self._model.unassigned.pop(id(value), None)
        elif argument.kind != "any" and node.op not in _QUESTIONS:
            self._model.require_assigned(value)
        if argument.kind in ("resource", "any"):
            return value
        tensor = to_tensor(value)  # As in TensorFlow 1, a variable is read where it is used.
        if argument.kind == "path":
            path = get_static_value(tensor)
            if not isinstance(path, bytes) or path not in self._model.assets:
                reason = "is refused", "a model may read no files but its own assets"
                raise self._failure(PermissionDeniedError, node, *reason)
            return to_tensor(path)
        return tensor

    def _with_custom_gradient(self, node: Node, inputs: list[Any]) -> list[Any]:
        name = self._model.library.gradients.get(node.attribute("_gradient_op_type", ""))
        if name and (skipped := skipped_gradients.get()) is not None:
            skipped.append(name)
            return inputs
        gradient = self._model.custom_gradient(name) if name else None
        if gradient is None:
            return inputs
        tensors = list(map(to_tensor, inputs))
        return emit_custom(list(tensors), tensors, lambda seeds: gradient(seeds, self._captured))

    def _captured(self, name: str) -> Any:
        """By a custom gradient, which may be its only user. An argument has been renamed."""
        for each in (name, re.sub(r"\W", "_", name.removesuffix(":0")).lower()):
            if each in self._values:
                return self._values[each]
        plan = plans.plan(self._plan.graph, [name], self._values)
        self._model.refuse("it", self._model.survey(plan).missing)
        return run(self._model, plan, dict(self._values))[0]

    def _merged(self, node: Node) -> list[Any]:
        """The input whose branch ran, and its place."""
        own = self._plan.guard_of(node.name)
        truths = [self._truth(self._plan.guard_of(each) - own) for each in node.inputs]
        merged: list[Any] = []
        for place, truth in reversed(list(enumerate(truths))):
            if truth is not False:
                chosen = [self._value(node.inputs[place]), to_tensor(place)]
                merged = flow.either(truth, chosen, merged) if merged else chosen
        return merged

    def _looped(self, loop: Loop, inputs: list[Any]) -> list[Any]:
        staying = inputs[loop.variable_count :]

        def part(plan: Plan, values: list[Any]) -> list[Any]:
            pairs = zip(loop.names, values + staying, strict=True)
            return run(self._model, plan, {name: x for names, x in pairs for name in names})

        return flow.loop(
            lambda values: part(loop.test, values)[0],
            lambda values: part(loop.body, values),
            inputs[: loop.variable_count],
        )


def _with_stated_rank(x: Tensor, node: Node, place: int) -> Tensor:
    """Some ops must know a rank, or the length of a shape, and TensorFlow may have been told it."""
    known = x._handle.shape
    if known is not None and not (known == (None,) and x.dtype.is_integer):
        return x
    stated = node.attribute("_output_shapes", [])[place : place + 1]
    if not stated or type(stated[0]) is not TensorShape or x.dtype is dtypes.LIST:
        return x
    sizes = stated[0]._dims
    if sizes is None or sizes == known:
        return x
    is_shape = len(sizes) == 1 and x.dtype.is_integer
    return p.ensure_shape(x, with_wildcards(sizes) if is_shape else (-1,) * len(sizes))
