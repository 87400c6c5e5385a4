"""Turns a row of the table into a function of `tf.raw_ops`."""

import collections
import functools
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from tapeflow._native import to_tensor
from tapeflow._src.base.arguments import is_operand, same_dtype
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.tensorflow_formats import table
from tapeflow._src.values.conversion import convert_to_tensor

_RENAMED = {
    "ExpandDims": {"dim": "axis"},
    "ReduceJoin": {},
    "Select": {"t": "x", "e": "y"},
    "Squeeze": {"squeeze_dims": "axis"},
    "Where": {"input": "condition"},
}


@functools.cache
def raw_op(name: str) -> Callable[..., Any]:
    row = table.find(name)
    if row is None:
        raise AttributeError(f"tapeflow lacks the op {name}; `dir(tf.raw_ops)` lists those it has")
    signature = _signature(row)
    result_type = collections.namedtuple(name, [each.name for each in row.outputs], rename=True)  # type: ignore[misc]

    def call(*positional: object, **keywords: Any) -> Any:
        if positional:
            raise TypeError(f"{name} takes only keyword arguments: {name}{signature}")
        try:
            bound = signature.bind(**keywords)
        except TypeError as mistake:
            raise TypeError(f"{name}: {mistake}") from None
        attributes = [_attribute(x, bound.arguments.get(_keyword(row, x))) for x in row.attributes]
        results = row.results(*_inputs(row, bound.arguments), *attributes)
        return result_type(*results) if len(results) > 1 else next(iter(results), None)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"TensorFlow's {name} op."
    vars(call)["__signature__"] = signature
    return call


def _signature(row: table.Row) -> Signature:
    defaults = {_keyword(row, each): table.REQUIRED for each in row.inputs}
    defaults |= {_keyword(row, each): each.default for each in row.attributes}
    defaults |= dict.fromkeys([*row.ignored, "name"])
    return Signature(
        [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY,
                default=Parameter.empty if default is table.REQUIRED else default,
            )
            for name, default in defaults.items()
        ]
    )


def _keyword(row: table.Row, argument: table.Argument | table.Attribute) -> str:
    """TensorFlow's Python renames a few arguments."""
    renamed = _RENAMED.get(row.name, {"reduction_indices": "axis", "split_dim": "axis"})
    return renamed.get(argument.name, argument.name)


def _attribute(attribute: table.Attribute, value: Any) -> Any:
    if value is None:
        return None if attribute.default is table.REQUIRED else attribute.default
    if not attribute.is_type:
        return value
    return list(map(as_dtype, value)) if isinstance(value, (list, tuple)) else as_dtype(value)


def _inputs(row: table.Row, given: dict[str, Any]) -> list[Any]:
    values = [given[_keyword(row, each)] for each in row.inputs]
    groups = [
        [value] if argument.counted_by is None else list(value)
        for argument, value in zip(row.inputs, values, strict=True)
    ]
    converted = []
    for argument, group in zip(row.inputs, groups, strict=True):
        peers = [
            value
            for other, values in zip(row.inputs, groups, strict=True)
            if other.kind == argument.kind
            for value in values
        ]
        items = [_converted(value, argument.kind, peers) for value in group]
        converted.append(items[0] if argument.counted_by is None else items)
    return converted


def _converted(value: Any, kind: str, peers: list[Any]) -> Any:
    if kind == "resource":
        return value
    if kind in ("", "any", "path"):
        return to_tensor(value)
    if kind.islower():
        return convert_to_tensor(value, kind)
    return same_dtype(next(filter(is_operand, peers), peers[0]), value)[1]
