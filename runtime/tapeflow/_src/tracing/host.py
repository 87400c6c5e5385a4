"""Host primitives: rare ops whose kernel is Python that calls NumPy or a library.

CONTRIBUTING.md says how to declare one.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tapeflow._native import Tensor, current_executor, is_tracked, record_op, recorders, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import shape_of, zero
from tapeflow._src.base.dtypes import DType, is_differentiable
from tapeflow._src.base.errors import (
    InvalidArgumentError,
    ResourceExhaustedError,
    at_node,
    error,
)
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.families import load_family
from tapeflow._src.base.primitives import p
from tapeflow._src.base.runs import once
from tapeflow._src.graph.checking import kinds_of, require_alike
from tapeflow._src.graph.ir import (
    INPUT,
    Graph,
    Instruction,
    Kind,
    Node,
    NodeType,
    Numbering,
    Record,
    Step,
    Tables,
    Value,
    describe_kind,
    is_within,
    kind_of,
    new_input,
)
from tapeflow._src.graph.shapes.algebra import MisfitError
from tapeflow._src.io import fields
from tapeflow._src.tracing.host_options import Option, from_json, frozen, to_json
from tapeflow._src.tracing.prepared import Prepare, prepared_by
from tapeflow._src.tracing.trace import Trace
from tapeflow._src.values.arrays import array_of, tensor_from

Rule: TypeAlias = Callable[..., Kind | list[Kind]]
_Options: TypeAlias = dict[str, Option]
_Gradient = TypeVar("_Gradient", bound=Callable[..., object])

# How NumPy and most libraries refuse their arguments.
_REFUSALS = (MisfitError, ValueError, TypeError, LookupError, ArithmeticError)
_NO_NODE = Node(INPUT, (), ())  # A node of its own would hold an operand in a cycle.
_DECLARED: dict[str, HostPrimitive] = {}


class _WrongDType(MisfitError):
    """TensorFlow raises TypeError for it while tracing."""


def require_dtype(value: Value, *allowed: DType) -> None:
    """For rules."""
    if value.dtype not in allowed:
        names = " or ".join(each.name for each in allowed)
        raise _WrongDType(f"expected {names}, not {value.dtype.name}")


def host_primitive(
    name: str,
    rule: Rule,
    *,
    has_effect: bool = False,
    prepared: Mapping[str, Prepare] | None = None,
) -> Callable[[Callable[..., object]], HostPrimitive]:
    """Make a primitive of a kernel, whose keyword-only parameters are options, not operands."""

    def declare(kernel: Callable[..., object]) -> HostPrimitive:
        _DECLARED[name] = HostPrimitive(name, rule, kernel, has_effect, prepared or {})
        return _DECLARED[name]

    return declare


def find_host_primitive(name: str) -> HostPrimitive | None:
    family, dot, _ = name.partition(".")
    if dot and name not in _DECLARED:
        load_family(family)
    return _DECLARED.get(name)


class HostPrimitive(NodeType):
    """It is also the type of its nodes, whose payload is the options."""

    def __init__(
        self,
        name: str,
        rule: Rule,
        kernel: Callable[..., object],
        has_effect: bool,
        prepared: Mapping[str, Prepare],
    ) -> None:
        self.name, self.has_effect, self.is_pure = name, has_effect, not has_effect
        self._rule, self._kernel = rule, kernel
        self.signature = inspect.signature(kernel)
        specification = inspect.getfullargspec(kernel)
        self._operands = specification.args
        self._defaults: _Options = specification.kwonlydefaults or {}
        self._readers = {
            self._operands.index(operand): functools.partial(prepared_by, prepare)
            for operand, prepare in prepared.items()
        }
        self._gradients: dict[str, tuple[Callable[..., object], Sequence[str]]] = {}

    def __call__(self, *operands: TensorLike, **options: object) -> Tensor:
        """The first result."""
        return self.many(*operands, **options)[0]

    def many(self, *operands: TensorLike, **options: object) -> list[Tensor]:
        given = {name: frozen(name, value) for name, value in options.items()}
        return self._apply([to_tensor(each) for each in operands], self._defaults | given)

    def gradient(self, *operands: str) -> Callable[[_Gradient], _Gradient]:
        """Like `base.gradients.gradient`, but nothing is summed to undo broadcasting."""

        def register(rule: _Gradient) -> _Gradient:
            for operand in operands or self._operands[:1]:
                self.set_gradient(operand, rule, inspect.getfullargspec(rule).args)
            return rule

        return register

    def set_gradient(
        self, operand: str, rule: Callable[..., object], parameters: Sequence[str]
    ) -> None:
        self._gradients[operand] = rule, parameters

    def details(self, node: Node) -> list[str]:
        return [f"{name}={value!r:.40}" for name, value in node.payload.items()]

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        return self._apply(inputs, node.payload)

    def lower(self, node: Node) -> Instruction:
        return Step.HOST, None, functools.partial(self._compute, options=node.payload, node=node)

    def store(self, node: Node, numbering: Numbering) -> Record:
        return {"options": {name: to_json(value) for name, value in node.payload.items()}}

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        stored = fields.field(record, "options", dict)
        node.payload = self._defaults | {name: from_json(data) for name, data in stored.items()}
        fields.require(not node.attributes, f"{self.name} has no attributes")
        try:
            self.signature.bind(*node.inputs, **node.payload)
            kinds = self._kinds(node.inputs, node.payload)
        except (*_REFUSALS, AttributeError) as mistake:  # An option may be of any type.
            raise fields.Malformed(f"{self.name} is misused: {mistake}") from mistake
        require_alike(kinds, kinds_of(node.outputs), "the results")

    def _apply(self, operands: list[Tensor], options: _Options) -> list[Tensor]:
        run = functools.partial(self._dispatch, operands, options)
        results = once(run) if self.has_effect else run()
        if recorders() and results:
            record_op([*operands], results, self._backward(operands, options, results))
        return results

    def _dispatch(self, operands: list[Tensor], options: _Options) -> list[Tensor]:
        handles = (each._handle for each in operands if each._handle is not None)
        executor = current_executor() or next((each.executor for each in handles), None)
        trace = executor if type(executor) is Trace else None
        with executing_on(None, []):
            if executor is None:
                return self._compute(operands, options)
            inputs = [*map(trace.value_of if trace else _value_of, operands)]
            try:
                kinds = self._kinds(inputs, options)
            except MisfitError as mistake:
                while_tracing = TypeError if isinstance(mistake, _WrongDType) else ValueError
                kind = while_tracing if trace else InvalidArgumentError
                raise error(kind, self._described(mistake, inputs)) from None
            if trace:
                return trace.emit(self, operands, kinds, payload=options)
            node = Node(self, [new_input(*each.kind) for each in inputs], kinds, payload=options)
            return executor.call(Graph(node.inputs, [node], node.outputs), operands)

    def _kinds(self, inputs: Sequence[Value], options: _Options) -> list[Kind]:
        if any(each.dtype is dtypes.LIST for each in inputs):
            raise _WrongDType("expected tensors, not a TensorArray")
        kinds = self._rule(*inputs, **options)
        return kinds if isinstance(kinds, list) else [kinds]

    def _compute(
        self, operands: list[Tensor], options: _Options, node: Node | None = None
    ) -> list[Tensor]:
        """The rule runs each time, so a kernel sees only what its rule accepts."""
        inputs = [_value_of(each) for each in operands]
        try:
            kinds = self._kinds(inputs, options)
            with np.errstate(all="ignore"):
                arrays = [self._readers.get(i, array_of)(x) for i, x in enumerate(operands)]
                found: Any = self._kernel(*arrays, **options)
                each_result = [found] if len(kinds) == 1 else found or ()
                return [_tensor_of(*pair) for pair in zip(each_result, kinds, strict=True)]
        except (*_REFUSALS, MemoryError) as mistake:
            is_large = isinstance(mistake, MemoryError)
            kind = ResourceExhaustedError if is_large else InvalidArgumentError
            message = self._described(mistake, inputs)
            failure = at_node(kind, message, node) if node else error(kind, message)
            raise failure from (None if isinstance(mistake, MisfitError) else mistake)

    def _described(self, mistake: Exception, inputs: Sequence[Value]) -> str:
        operands = ", ".join(describe_kind(each.kind) for each in inputs)
        return f"{mistake} (in {self.name} of {operands:.200})"

    def _backward(
        self, operands: list[Tensor], options: _Options, results: list[Tensor]
    ) -> Callable[[list[Tensor | None]], list[Any]]:
        named = dict(zip(self._operands, operands, strict=False))
        known: dict[str, object] = {**named, **options, "result": results[0], "results": results}
        known |= {f"{name}_dtype": each.dtype for name, each in named.items()}
        calls: dict[int, Callable[[list[Tensor | None]], object]] = {}
        for place, (name, operand) in enumerate(named.items()):
            if name in self._gradients and is_differentiable(operand.dtype) and is_tracked(operand):
                rule, (first, *needs) = self._gradients[name]
                kept = [
                    known[need] if need in known else shape_of(named[need.removesuffix("_shape")])
                    for need in needs
                ]
                likes = results if first == "gs" else None
                calls[place] = functools.partial(_call_gradient, rule, kept, likes)
        places = range(len(operands))
        return lambda upstream: [calls[i](upstream) if i in calls else None for i in places]


def _call_gradient(
    rule: Callable[..., object],
    needs: list[object],
    results: list[Tensor] | None,
    upstream: list[Tensor | None],
) -> object:
    if results is None:
        return None if upstream[0] is None else rule(upstream[0], *needs)
    gs = [
        p.broadcast_to(zero(y.dtype), shape_of(y))
        if g is None and is_differentiable(y.dtype)
        else g
        for g, y in zip(upstream, results, strict=True)
    ]
    return rule(gs, *needs)


def _value_of(tensor: Tensor) -> Value:
    value = Value(_NO_NODE, 0, *kind_of(tensor))
    if tensor._handle is None:
        value.constant = tensor
    return value


def _tensor_of(result: object, kind: Kind) -> Tensor:
    dtype, shape = kind
    tensor = tensor_from(result, dtype)
    if not is_within(tensor._dims, shape):
        raise MisfitError(f"the result has shape {list(tensor._dims)}, not {describe_kind(kind)}")
    return tensor
