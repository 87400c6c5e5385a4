"""Storing an object with its variables and traced functions."""

import logging
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import user_code
from tapeflow._src.base.errors import OpError, error
from tapeflow._src.export import export
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.functions.function import Function
from tapeflow._src.io.fields import Malformed
from tapeflow._src.io.schemes import PathLike, join
from tapeflow._src.plain.reader import Reader
from tapeflow._src.plain.writer import Writer
from tapeflow._src.random import streams
from tapeflow._src.saving import functions, objects, records, tensor_io
from tapeflow._src.saving.bundle import Bundle
from tapeflow._src.saving.loaded_module import DEFAULT_SIGNATURE, LoadedModule
from tapeflow._src.saving.manifest import Format
from tapeflow._src.saving.members import CONTAINERS, Members, Reach, members_of
from tapeflow._src.saving.objects import Item
from tapeflow._src.saving.options import SaveOptions, check_options
from tapeflow._src.saving.signatures import signature_to_plain
from tapeflow._src.saving.tensors import is_data
from tapeflow._src.values.arrays import fingerprint
from tapeflow._src.values.module import Module
from tapeflow._src.values.table import Table
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.trackable import Trackable

FORMAT = Format("tapeflow.saved_model", 2)
_MOST_ELEMENTS_COMPARED = 64


def bundle_in(directory: str) -> Bundle:
    return Bundle(join(directory, "saved_model"), ".json", FORMAT)


@export("saved_model.save")
def save(
    obj: Any, export_dir: PathLike, signatures: Any = None, options: SaveOptions | None = None
) -> None:
    """Store a module's variables, and the traces of its tf.functions, in a directory.

    A function with an `input_signature` is traced for that; any other keeps the traces that it has.
    `signatures` is a concrete function, a tf.function with an `input_signature`, or a dict of such
    by name. By default it is the object's only function with an `input_signature` and a result.
    An old model in the directory stays until this one is whole.
    """
    check_options(options, SaveOptions)
    tensor_io.require_eager()
    members = members_of(obj, Reach.OBJECT)
    if members is None or members.kind in (*CONTAINERS, "set", "closure"):
        reason = f"expected a tf.Module, not a {type(obj).__name__}; make this an attribute of one"
        raise error(ValueError, reason)
    writer, items = Writer(keeps_directories=False), _traced_items(obj)
    if signatures is None:
        signatures = _default_signatures(items)
    if not isinstance(signatures, Mapping):
        signatures = {DEFAULT_SIGNATURE: signatures}
    stored_signatures = {
        str(key): signature_to_plain(key, each, writer) for key, each in signatures.items()
    }
    items = objects.collect(obj, _members_of)  # Tracing a signature may have made variables.
    stored = [_record(item, writer) for item in items]
    numbers = {id(item.value): item.number for item in items}
    for variable in writer.variables:  # A constraint may add more.
        if id(variable) not in numbers:  # Only a function holds it.
            item = Item("variable", variable)
            item.number = numbers[id(variable)] = len(items)
            item.path, item.label = f"%captured/{item.number}", variable.name
            items.append(item)
            stored.append(_record(item, writer))
    _check_graphs(writer)
    constant_names, constants = _distinct_constants(writer.constants)
    content = {
        "objects": stored,
        "graphs": writer.graphs,
        "constants": constant_names,
        "variables": [numbers[id(variable)] for variable in writer.variables],
        "signatures": stored_signatures,
    }
    bundle_in(os.fsdecode(export_dir)).write(content, objects.values_of(items) | constants)


def _members_of(value: Any, reach: Reach) -> Members | None:
    """Besides state: a module's functions, as attributes or as methods."""
    if isinstance(value, (Function, ConcreteFunction)):
        return Members("function") if reach >= Reach.MODULE or reach is Reach.TRACKED else None
    if isinstance(value, Table):
        return Members("table", value._state.items())
    members = members_of(value, reach)
    # Loading leaves the random state alone, and a graph holds what it uses of the others.
    if members is None or members.kind in ("random_state", "iterator", "closure"):
        return None
    if isinstance(value, Trackable):
        members = members._replace(held=value._trackable_children("savedmodel").items())
    if isinstance(value, Module) or members.reach is Reach.ATTRIBUTE:
        held = [(name, x) for name, x in members.held if not is_data(x, was_asked_for=False)]
        members = members._replace(held=held)
    if members.kind != "module":
        return members
    attributes = {
        name: each for base in type(value).__mro__[::-1] for name, each in vars(base).items()
    }
    methods = {
        name: getattr(value, name)
        for name, each in attributes.items()
        if isinstance(each, Function)
    }
    return members._replace(held=sorted((methods | dict(members.held)).items()))


def _traced_items(root: Any) -> list[Item]:
    """Tracing may make variables and modules, and may trace other functions, so it comes first."""
    items = objects.collect(root, _members_of)
    for item in items:
        if isinstance(item.value, Function) and item.value.input_signature is not None:
            item.value.get_concrete_function()
    return items


def _default_signatures(items: list[Item]) -> dict[str, Any]:
    root = items[0].value
    if isinstance(root, LoadedModule):
        return dict(root.signatures)
    if isinstance(root, Trackable) and (own := root._serving_function()):
        return {DEFAULT_SIGNATURE: own}
    held = [child.value for child in items[0].children.values()]
    fixed = [
        each for each in held if isinstance(each, Function) and each.input_signature is not None
    ]
    giving = [each for each in fixed if each.get_concrete_function()._graph.outputs]
    return {DEFAULT_SIGNATURE: giving[0]} if len(giving) == 1 else {}


def _record(item: Item, writer: Writer) -> dict[str, Any]:
    record, value = records.to_plain(item), item.value
    if item.kind == "function":
        return record | functions.function_to_plain(value, writer)
    if item.kind == "table":
        from tapeflow._src.saving.tables import table_to_plain

        return record | table_to_plain(value, writer)
    if item.kind == "dict":
        keys = [key for key in value if isinstance(key, (str, int)) and str(key) in item.children]
        members = [item.children[str(key)].number for key in keys]
        plain_keys = [key if type(key) is int else str(key) for key in keys]
        return record | {"keys": plain_keys, "members": members}
    if item.kind in CONTAINERS:
        is_array = isinstance(value, np.ndarray)
        held = (
            item.children.get(str(at)) for at in range(np.size(value) if is_array else len(value))
        )
        return record | {"members": [each and each.number for each in held]}
    if item.kind == "variable":
        shape = value.shape._dims
        return record | {
            "name": value.name.removesuffix(":0"),
            "shape": None if shape is None else list(shape),
            "trainable": value.trainable,
            "synchronization": value.synchronization.name,
            "aggregation": value.aggregation.name,
            "is_random_state": value._is_random_state,
            "is_global_stream": value is streams._shared,
            "constraint": value.constraint and _constraint_record(item, writer),
        }
    return record


def _constraint_record(item: Item, writer: Writer) -> dict[str, Any]:
    """If it cannot be stored, only training fails: the model is of use without it."""
    variable = item.value

    def constraint(value: Tensor) -> Any:
        return user_code("constraint", variable.constraint)(value)

    function = Function(constraint, [TensorSpec(variable.shape, variable.dtype)])
    try:
        functions.function_to_plain(function, Writer(keeps_directories=False))
    except (OpError, TypeError, ValueError, AttributeError, NotImplementedError) as reason:
        logging.getLogger("tapeflow").warning(
            "the constraint of %s is not saved, so the loaded variable cannot be trained: %s",
            item.label,
            reason,
        )
        return {"failure": str(reason).partition("\n")[0]}
    return functions.function_to_plain(function, writer)


def _check_graphs(writer: Writer) -> None:
    """What `load` would refuse is better refused now."""
    if any(each.dtype is dtypes.LIST for each in writer.constants):
        raise error(ValueError, "a function uses a TensorArray from outside; stack it first")
    try:
        Reader(writer.constants, writer.variables).read(writer.graphs)
    except Malformed as mistake:
        raise error(ValueError, f"a function cannot be stored: {mistake}") from mistake


def _distinct_constants(tensors: list[Tensor]) -> tuple[list[str], dict[str, Tensor]]:
    """The name of each, and the tensors by name. A graph has the same few scalars many times."""
    names: dict[object, str] = {}
    distinct, all_names = {}, []
    for tensor in tensors:
        is_small = math.prod(tensor._dims) <= _MOST_ELEMENTS_COMPARED
        content = fingerprint(np.asarray(tensor)) if is_small else id(tensor)
        key = tensor.dtype, tensor._dims, content
        all_names.append(names.setdefault(key, f"%constants/{len(names)}"))
        distinct[all_names[-1]] = tensor
    return all_names, distinct
