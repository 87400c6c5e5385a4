"""Shows a graph editor to C code."""

import ctypes
import math
from collections.abc import Callable, Sequence
from ctypes import addressof, c_int64, c_void_p, sizeof
from typing import Any

import numpy as np

from tapeflow._native import to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import with_wildcards
from tapeflow._src.plugins import abi
from tapeflow._src.plugins.editor import GraphEditor, Node, Value


def _counted(kind: Any, items: Sequence[int]) -> tuple[int, Any]:
    return len(items), (kind * len(items))(*items)


def _stored_as(dtype: dtypes.DType) -> dtypes.DType:
    """A dtype of the same width that NumPy has."""
    return dtypes.uint16 if dtype is dtypes.bfloat16 else dtype


class Mirror:
    """Owns the structs. `failure` is the first exception that a call from the C code raised."""

    def __init__(self, editor: GraphEditor) -> None:
        self._editor = editor
        self.failure: BaseException | None = None
        self._addresses: dict[Node | Value, int] = {}
        self._values: dict[int, Value] = {}
        self._alive: list[object] = []
        self.graph = abi.Graph(
            sizeof(abi.Graph),
            editor.name.encode(),
            *_counted(c_void_p, [self._show(node) for node in editor.nodes]),
            *_counted(c_void_p, [self._address(value) for value in editor.outputs]),
            abi.Add(self._guarded(self._add)),
            abi.Constant(self._guarded(self._constant)),
            abi.Replace(self._guarded(self._replace)),
        )

    def _address(self, value: Value) -> int:
        if value not in self._addresses:
            self._show(value.node)
        return self._addresses[value]

    def _show(self, node: Node) -> int:
        struct = abi.Node(
            sizeof(abi.Node),
            node.op.encode(),
            node.name.encode(),
            *_counted(c_void_p, [self._address(value) for value in node.inputs]),
            *_counted(c_int64, node.attributes),
        )
        outputs = [self._show_value(value, addressof(struct)) for value in node.outputs]
        struct.output_count, struct.outputs = _counted(c_void_p, outputs)
        self._alive.append(struct)
        return addressof(struct)

    def _show_value(self, value: Value, node: int) -> int:
        struct = abi.Value(sizeof(abi.Value), node, value.dtype.name.encode(), -1)
        if value.shape.rank is not None:
            sizes = with_wildcards(value.shape)
            struct.rank, struct.shape = _counted(c_int64, sizes)
        if (tensor := value.constant) is not None and tensor.dtype is not dtypes.string:
            is_plain = _stored_as(tensor.dtype) is tensor.dtype
            array = np.asarray(tensor if is_plain else p.bitcast(tensor, _stored_as(tensor.dtype)))
            struct.constant = array.ctypes.data
            self._alive.append(array)
        self._alive.append(struct)
        self._addresses[value], self._values[addressof(struct)] = addressof(struct), value
        return addressof(struct)

    def _guarded(self, edit: Callable[..., Value | None]) -> Callable[..., int | None]:
        def call(_graph: int, *arguments: object) -> int | None:
            try:
                value = None if self.failure else edit(*arguments)
                return None if value is None else self._address(value)
            except BaseException as failure:  # noqa: BLE001  It cannot pass through C.
                self.failure = failure
                return None

        return call

    def _require(self, condition: object, reason: str) -> None:
        if not condition:
            raise self._editor._draft.invalid(reason)

    def _value(self, address: int | None) -> Value:
        self._require(address in self._values, "a pointer is not to a value of this graph")
        return self._values[address or 0]

    def _items(self, pointer: Any, count: int, what: str) -> list[int]:
        self._require(pointer or not count, f"the pointer to the {what} is NULL")
        return pointer[:count]  # type: ignore[no-any-return]

    def _add(
        self, op: bytes | None, input_count: int, inputs: Any, attribute_count: int, attributes: Any
    ) -> Value:
        return self._editor.add(
            (op or b"").decode(errors="replace"),
            [self._value(address) for address in self._items(inputs, input_count, "inputs")],
            self._items(attributes, attribute_count, "attributes"),
        )

    def _constant(self, name: bytes | None, rank: int, sizes: Any, elements: int | None) -> Value:
        known = {dtype.name.encode(): dtype for dtype in dtypes.ALL if dtype is not dtypes.string}
        self._require(
            name in known, f"there is no dtype {(name or b'').decode(errors='replace')!r}"
        )
        dtype, shape = known[name or b""], self._items(sizes, rank, "shape")
        self._require(min(shape, default=0) >= 0, f"a constant cannot have the shape {shape}")
        length = math.prod(shape) * dtype.size
        self._require(elements or not length, "the pointer to the elements is NULL")
        stored = _stored_as(dtype)
        array = np.frombuffer(ctypes.string_at(elements or 0, length), stored.name).reshape(shape)
        tensor = to_tensor(array)
        return self._editor.constant(tensor if stored is dtype else p.bitcast(tensor, dtype))

    def _replace(self, old: int | None, new: int | None) -> None:
        self._editor.replace(self._value(old), self._value(new))
