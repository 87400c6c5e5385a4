"""Making a stored object again, with none of its code."""

import enum
import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import init_scope
from tapeflow._src.base.scope import UNMARKED_STEP
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.graph.ir import Graph, kind_of
from tapeflow._src.io import fields
from tapeflow._src.io.fields import damage_in, field, require
from tapeflow._src.plain.reader import Reader
from tapeflow._src.random import streams
from tapeflow._src.random.generator import Generator
from tapeflow._src.saving import functions, objects, records, tensors
from tapeflow._src.saving.loaded_module import LoadedModule
from tapeflow._src.saving.objects import Item
from tapeflow._src.saving.saved_model import bundle_in
from tapeflow._src.saving.signatures import signature_from_plain
from tapeflow._src.saving.tensor_file import TensorFile
from tapeflow._src.values.dlpack import from_dlpack
from tapeflow._src.values.synchronization import VariableAggregation, VariableSynchronization
from tapeflow._src.values.variable import Variable

_Choice = TypeVar("_Choice", bound=enum.Enum)


def load_own(directory: str) -> Any:
    bundle = bundle_in(directory)
    content = bundle.read()
    with bundle.tensors(content) as file, init_scope():
        bundle.verify(content, file, {name: name for name in file.entries})
        with damage_in(bundle.manifest_path):
            return _built(content, file, bundle.version)


def _built(content: dict[str, Any], file: TensorFile, version: int) -> Any:
    plain = field(content, "objects", list)
    items = records.from_plain(plain, file.entries)
    for item, record in zip(items, plain, strict=True):
        if item.kind == "variable":
            item.value = _variable(record, item.tensor, file)
        elif item.kind == "tensor":
            item.value = tensors.in_form(file.tensor(item.tensor), field(record, "form", str))
    reader = Reader(_constants(content, file), _captured_variables(content, items))
    graphs = reader.read(field(content, "graphs", list))
    if version == 1:
        _mark_steps(graphs)
    for item, record in zip(items, plain, strict=True):
        if item.kind == "variable" and (constraint := fields.optional(record, "constraint", dict)):
            item.value._constraint = _constraint(constraint, reader)
    _Assembly(items, plain, reader).run()
    root, stored = items[0].value, field(content, "signatures", dict)
    if isinstance(root, LoadedModule):
        root._signatures = {key: signature_from_plain(stored[key], reader) for key in stored}
    return root


def _mark_steps(graphs: list[Graph]) -> None:
    """Version 1 shows an optimizer's step only by the write to its counter."""
    for node in (node for graph in graphs for node in graph.nodes if node.type.writes):
        x = node.variable
        if x is not None and x.dtype is dtypes.int64 and x.name.split("/")[-1] == "iteration:0":
            node.name = UNMARKED_STEP


def _variable(record: dict[str, Any], tensor_name: str, file: TensorFile) -> Variable:
    if field(record, "is_global_stream", bool):
        return streams._shared  # So that draws follow this process's seed, or lack of one.
    shape, dtype = file.entries[tensor_name].shape, file.dtype(tensor_name)
    declared = TensorShape(fields.partial_shape(record.get("shape")))
    require(declared.is_compatible_with(shape), f"{tensor_name!r} does not fit its variable")
    # Zeros that were never written take no memory, so a large variable is not there twice.
    is_filled_later = dtype not in (dtypes.bfloat16, dtypes.string) and file.is_large(tensor_name)
    value = (
        from_dlpack(np.zeros(shape, dtype.name)) if is_filled_later else file.tensor(tensor_name)
    )
    name, trainable = field(record, "name", str), field(record, "trainable", bool)
    variable = Variable(
        value,
        trainable,
        name=name,
        synchronization=_member(record, "synchronization", VariableSynchronization),
        aggregation=_member(record, "aggregation", VariableAggregation),
        shape=declared,
    )
    variable._is_random_state = field(record, "is_random_state", bool)
    if is_filled_later:
        file.assign(tensor_name, variable)
    return variable


def _constraint(record: dict[str, Any], reader: Reader) -> Callable[[Any], Any]:
    if "failure" in record:
        return functools.partial(_refuse_training, field(record, "failure", str))
    return functions.function_from_plain(record, reader)


def _refuse_training(failure: str, value: object) -> NoReturn:
    raise error(ValueError, f"this variable's constraint could not be saved: {failure}")


def _member(record: dict[str, Any], key: str, choices: type[_Choice]) -> _Choice | None:
    name = fields.optional(record, key, str)
    require(name is None or name in choices.__members__, f"a variable's {key} is unknown")
    return None if name is None else choices[name]


def _constants(content: dict[str, Any], file: TensorFile) -> list[Tensor]:
    names = fields.items(content, "constants", str)
    require(set(names) <= file.entries.keys(), "a constant is missing")
    tensors = {name: file.tensor(name) for name in dict.fromkeys(names)}
    return [tensors[name] for name in names]


def _captured_variables(content: dict[str, Any], items: list[Item]) -> list[Variable]:
    numbers = field(content, "variables", list)
    found = [items[fields.index(each, len(items), "object")] for each in numbers]
    require(all(item.kind == "variable" for item in found), "a graph's variable is none")
    return [item.value for item in found]


class _Assembly:
    """Gives each item its value. Objects may hold each other, so they are made, and then filled."""

    def __init__(self, items: list[Item], records: list[Any], reader: Reader) -> None:
        self._items, self._records, self._reader = items, records, reader

    def run(self) -> None:
        for number in range(len(self._items)):
            self._value(number, 0)
        for item, record in zip(self._items, self._records, strict=True):
            if item.kind == "list":
                item.value += self._members(record, 0)
            elif item.kind == "dict":
                keys, members = field(record, "keys", list), self._members(record, 0)
                are_keys = len(keys) == len(members) and all(type(x) in (str, int) for x in keys)
                require(are_keys, "a dict has the wrong keys")
                item.value.update(zip(keys, members, strict=True))
            elif isinstance(item.value, LoadedModule):
                held = {name: self._value(each.number, 0) for name, each in item.children.items()}
                if item.kind == "optimizer":
                    held["slots"] = [x.value for group in item.slots for x in group.slots.values()]
                vars(item.value).update(held)

    def _value(self, number: object, depth: int) -> Any:
        place = fields.index(number, len(self._items), "object")
        item = self._items[place]
        if item.value is None:
            require(depth < objects.MAX_DEPTH, "a tuple holds itself")
            item.value = self._unfilled(item, self._records[place], depth)
        return item.value

    def _members(self, record: object, depth: int) -> list[Any]:
        numbers = field(record, "members", list)
        return [None if each is None else self._value(each, depth + 1) for each in numbers]

    def _unfilled(self, item: Item, record: object, depth: int) -> Any:
        match item.kind:
            case "module" | "object" | "optimizer":
                return LoadedModule()
            case "list":
                return []
            case "dict":
                return {}
            case "tuple":
                return tuple(self._members(record, depth))
            case "function":
                return functions.function_from_plain(record, self._reader)
            case "table":
                from tapeflow._src.saving.tables import table_from_plain

                state = {name: each.value for name, each in item.children.items()}
                return table_from_plain(record, state, self._reader)
            case "generator":
                state = item.children.get("state", item).value
                is_state = isinstance(state, Variable) and kind_of(state) == (dtypes.int64, (3,))
                require(is_state, "a generator has no proper state")
                generator = Generator.from_seed(0)
                generator._state = state
                return generator
        raise fields.Malformed(f"no object is of kind {item.kind!r:.40}")
