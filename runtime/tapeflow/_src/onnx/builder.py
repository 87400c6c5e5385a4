"""Writing ONNX nodes as expressions."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import TensorProto, helper

from tapeflow._native import Tensor, texts_of, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.graph.ir import Node, Shape, Value
from tapeflow._src.saving.tensor_file import chunks_of

OPSET = 18
_MOST_BYTES = 2 * 10**9  # A protocol buffer ends at 2 GiB.
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_COMPARISONS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsInf", "IsNaN"}
_GIVES_INDICES = {"Shape", "Size", "ArgMax", "ArgMin", "NonZero"}


class Unsupported(Exception):
    """ONNX has no equivalent. Any text says for which use of the op."""


def type_code(dtype: DType) -> int:
    return int(TensorProto.DataType.Value(_TYPE_NAMES.get(dtype.name, dtype.name).upper()))


def value_info(name: str, dtype: DType, shape: Sequence[Any] | None = None) -> Any:
    return helper.make_tensor_value_info(name, type_code(dtype), shape)


class Term:
    """An ONNX value. Its operators, and `term.op(...)`, add nodes."""

    def __init__(self, builder: Builder, name: str, dtype: DType) -> None:
        self.builder, self.name, self.dtype = builder, name, dtype

    def op(self, kind: str, /, *others: Any, **attributes: Any) -> Term:
        """Python numbers among the other inputs take this dtype, and lists are int64."""
        inputs = [self, *(self.alike(each) for each in others)]
        dtype = dtypes.bool if kind in _COMPARISONS else self.dtype
        dtype = dtypes.int64 if kind in _GIVES_INDICES else dtype
        return self.builder.emit(kind, inputs, [dtype], **attributes)[0]

    def alike(self, value: Any) -> Term:
        if isinstance(value, Term):
            return value
        if isinstance(value, list):
            return self.builder.literal(tuple(value), dtypes.int64)
        return self.builder.literal(value, self.dtype)

    def cast(self, dtype: DType) -> Term:
        if dtype is self.dtype:
            return self
        return self.builder.emit("Cast", [self], [dtype], to=type_code(dtype))[0]

    def where(self, if_true: Any, if_false: Any) -> Term:
        model = if_true if isinstance(if_true, Term) else if_false
        one, other = model.alike(if_true), model.alike(if_false)
        if model.dtype is dtypes.bool:  # ONNX Runtime has no Where for it.
            return (self & one) | (~self & other)
        return self.builder.emit("Where", [self, one, other], [model.dtype])[0]

    def sizes(self, start: int = 0, end: int | None = None) -> Term:
        return self.op("Shape", start=start, **({} if end is None else {"end": end}))

    def reshape(self, *parts: Term | list[int]) -> Term:
        """To the sizes that the parts give together. A zero is a size, and no -1 may go with it."""
        return self.op("Reshape", self.builder.vector(*parts), allowzero=1)

    def flat(self) -> Term:
        return self.op("Reshape", [-1])

    def scalar(self) -> Term:
        return self.reshape([])

    def equal(self, other: Any) -> Term:
        return self.op("Equal", other)

    def __neg__(self) -> Term:
        return self.op("Neg")

    def __invert__(self) -> Term:
        return self.op("Not")

    def __add__(self, other: Any) -> Term:
        return self.op("Add", other)

    def __sub__(self, other: Any) -> Term:
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> Term:
        return self.alike(other) - self

    def __mul__(self, other: Any) -> Term:
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> Term:
        return self.op("Div", other)

    def __lt__(self, other: Any) -> Term:
        return self.op("Less", other)

    def __gt__(self, other: Any) -> Term:
        return self.op("Greater", other)

    def __and__(self, other: Term) -> Term:
        return self.op("And", other)

    def __or__(self, other: Term) -> Term:
        return self.op("Or", other)


class Builder:
    """The nodes of the graph that is being written, and the initializers that all graphs share."""

    def __init__(self, reserved_names: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self.label = ""  # The tapeflow node that new ones come from.
        self._reserved, self._serials = set(reserved_names), itertools.count()
        self._bytes = 0
        self._literals: dict[tuple[str, DType], Term] = {}

    def fresh(self, dtype: DType) -> Term:
        names = (f"{self.label}_{serial}" for serial in self._serials)
        return Term(self, next(name for name in names if name not in self._reserved), dtype)

    def emit(
        self,
        kind: str,
        inputs: Sequence[Term | None],
        results: Sequence[DType],
        /,
        **attributes: Any,
    ) -> list[Term]:
        for position, each in enumerate(inputs):
            if each is not None and not _takes(kind, position, each.dtype):
                raise Unsupported(f"for {each.dtype.name}")
        outputs = [self.fresh(dtype) for dtype in results]
        sources, targets = ([x.name if x else "" for x in side] for side in (inputs, outputs))
        self.nodes.append(helper.make_node(kind, sources, targets, targets[0], **attributes))
        return outputs

    def initializer(self, tensor: Tensor) -> Term:
        term = self.fresh(tensor.dtype)
        self._bytes += math.prod(tensor._dims) * tensor.dtype.size
        if self._bytes > _MOST_BYTES:
            raise error(ValueError, "an ONNX file can hold at most 2 GB of variables and constants")
        if tensor.dtype is dtypes.string:
            code, texts = type_code(tensor.dtype), texts_of(tensor)
            self.initializers.append(
                TensorProto(name=term.name, data_type=code, dims=tensor._dims, string_data=texts)
            )
            return term
        data = b"".join(chunks_of(tensor))
        self.initializers.append(
            TensorProto(
                name=term.name, data_type=type_code(tensor.dtype), dims=tensor._dims, raw_data=data
            )
        )
        return term

    def literal(self, value: Any, dtype: DType) -> Term:
        key = repr(value), dtype
        if key not in self._literals:
            self._literals[key] = self.initializer(to_tensor(np.asarray(value), dtype))
        return self._literals[key]

    def vector(self, *parts: Term | list[int]) -> Term:
        """Index scalars and vectors, and lists of numbers, joined into an int64 vector."""
        terms = [
            self.literal(tuple(part), dtypes.int64)
            if isinstance(part, list)
            else part.cast(dtypes.int64).flat()
            for part in parts
        ]
        return terms[0] if len(terms) == 1 else terms[0].op("Concat", *terms[1:], axis=0)

    def count_up(self, count: Term) -> Term:
        return self.literal(0, dtypes.int64).op("Range", count.scalar(), 1)

    @contextlib.contextmanager
    def inner_graph(self) -> Iterator[list[Any]]:
        """Nodes go to the list that this gives. They may use the values around them."""
        outer, label, self.nodes = self.nodes, self.label, []
        try:
            yield self.nodes
        finally:
            self.nodes, self.label = outer, label


@functools.cache
def _takes(kind: str, position: int, dtype: DType) -> bool:
    formal = onnx.defs.get_schema(kind, OPSET).inputs
    name = _TYPE_NAMES.get(dtype.name, dtype.name)
    return f"tensor({name})" in formal[min(position, len(formal) - 1)].types


# A rule is given the node, a Term for each of its inputs, and then its attributes.
Rule = Callable[..., Term | Sequence[Term]]
_Rule = TypeVar("_Rule", bound=Rule)
RULES: dict[str, Rule] = {}
# What arithmetic is done in. ONNX lacks much of it for these, and tapeflow widens halves too.
_WIDER = {
    **dict.fromkeys((dtypes.float16, dtypes.bfloat16), dtypes.float32),
    **dict.fromkeys((dtypes.int8, dtypes.int16, dtypes.uint8, dtypes.uint16), dtypes.int32),
    dtypes.uint32: dtypes.int64,
}


def widened(term: Term) -> Term:
    return term.cast(_WIDER.get(term.dtype, term.dtype))


def rule(*names: str, widens: bool = True) -> Callable[[_Rule], _Rule]:
    """Register a rule. Its results are cast to the node's dtypes."""

    def register(function: _Rule) -> _Rule:
        def with_wide_operands(node: Node, *arguments: Any) -> Any:
            return function(node, *(widened(x) if isinstance(x, Term) else x for x in arguments))

        RULES.update(dict.fromkeys(names, with_wide_operands if widens else function))
        return function

    return register


def shape_of(value: Value) -> tuple[int | None, ...]:
    shape: Shape = value.shape
    if shape is None:
        raise Unsupported("on a tensor of unknown rank")
    return shape
