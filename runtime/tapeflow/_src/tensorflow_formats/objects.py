"""A SavedModel of TensorFlow 2, which is a graph of objects with functions."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.errors import UnimplementedError
from tapeflow._src.base.logs import get_logger
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.io import fields
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.io.protobuf import Message
from tapeflow._src.saving.dispatch import function_of_traces
from tapeflow._src.saving.loaded_module import LoadedModule
from tapeflow._src.saving.tensorflow import trackables
from tapeflow._src.saving.tensorflow.messages import dtype_of, partial_shape_of
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle
from tapeflow._src.tensorflow_formats import files, structures
from tapeflow._src.tensorflow_formats.functions import (
    Body,
    LoadedFunction,
    SignatureFunction,
    filled,
    specs_in,
)
from tapeflow._src.tensorflow_formats.model import CustomGradient, Finder, Model
from tapeflow._src.tensorflow_formats.running import Callee
from tapeflow._src.values import nest
from tapeflow._src.values.synchronization import VariableAggregation, VariableSynchronization
from tapeflow._src.values.table import Table
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.variable import Variable

# The fields of a SavedObject that say what it is.
_USER, _ASSET, _FUNCTION, _VARIABLE, _CONCRETE, _CONSTANT, _RESOURCE = range(4, 11)
_CAPTURED = 12
_LISTS = ("trackable_list_wrapper", "trackable_tuple_wrapper")
_DICTS = ("trackable_dict_wrapper", "signature_map")
_LIFE_CYCLE = ("_create_resource", "_initialize", "_destroy_resource")
_MOST_GAPS = 1_000_000  # In all lists, which keep only the items that TensorFlow could save.


class ObjectGraph:
    def __init__(self, model: Model, meta_graph: Message, directory: str) -> None:
        self._model, self._directory = model, directory
        stored = meta_graph.message(7)
        self._nodes = trackables.objects_in(stored)
        require(self._nodes, "it has no root object")
        self._children = [trackables.children_of(each, len(self._nodes)) for each in self._nodes]
        self._traces = stored.mapping(2)
        self._asset_names = [each.text(2) for each in meta_graph.messages(6)]
        self._signature_defs = meta_graph.mapping(5)
        self._handles: dict[int, Any] = {}  # What a function gets when it captures an object.
        self._gaps = 0
        model.custom_gradient = self._custom_gradient
        holder = self._children[0].get("signatures")
        held = {} if holder is None else self._children[holder]
        self.signatures = {key: self._signature(key, self._nodes[at]) for key, at in held.items()}

    def loaded(self, bundle: TensorBundle | None) -> Any:
        has_state = any(_VARIABLE in node or _RESOURCE in node for node in self._nodes)
        require(bundle or not has_state, files.NO_VARIABLES)
        saved = self._matched(bundle)
        for number, node in enumerate(self._nodes):
            if _VARIABLE in node:
                key = saved[number].value_key if number in saved else None
                if bundle is None or key is None or key not in bundle.entries:
                    raise Malformed(f"{node.message(_VARIABLE).text(6)!r:.200} has no saved value")
                self._handles[number] = _variable(node.message(_VARIABLE), bundle.taken(key))
            elif _ASSET in node or _CONSTANT in node:
                self._handles[number] = self._constant(node)
        self._make_resources(saved, bundle)
        objects = [self._unfilled(number, node) for number, node in enumerate(self._nodes)]
        for number, holder in enumerate(objects):
            self._fill(holder, number, objects)
        if isinstance(objects[0], LoadedModule):
            vars(objects[0]).pop("signatures", None)
            objects[0]._signatures = dict(self.signatures)
        return objects[0]

    def _matched(self, bundle: TensorBundle | None) -> dict[int, trackables.Trackable]:
        """The checkpoint has a graph of its own, with the same names."""
        saved = trackables.trackables_in(bundle) if bundle else []
        pairs = {0: 0} if saved else {}
        pending = list(pairs)
        for ours in pending:
            theirs = saved[pairs[ours]].children
            for name, child in self._children[ours].items():
                if name in theirs and child not in pairs:
                    pairs[child] = theirs[name]
                    pending.append(child)
        for ours in pending:
            for (owner, name), slot in self._slots(ours).items():
                place = pairs.get(owner, -1), name
                if place in saved[pairs[ours]].slots:
                    pairs[slot] = saved[pairs[ours]].slots[place]
        return {ours: saved[theirs] for ours, theirs in pairs.items()}

    def _slots(self, number: int) -> dict[tuple[int, str], int]:
        return trackables.slots_of(self._nodes[number], len(self._nodes))

    def _constant(self, node: Message) -> Tensor:
        if _ASSET in node:
            place = fields.index(node.message(_ASSET).integer(1), len(self._asset_names), "asset")
            path = files.asset_path(self._directory, self._asset_names[place])
            self._model.assets.add(path)
            return to_tensor(path)
        return self._model.library.constant(node.message(_CONSTANT).text(1))

    def _make_resources(
        self, saved: dict[int, trackables.Trackable], bundle: TensorBundle | None
    ) -> None:
        """One that needs an op that we lack is left out, and its users are refused."""
        numbers = [number for number, node in enumerate(self._nodes) if _RESOURCE in node]
        numbers = [number for number in numbers if not self._missing_for(number)]
        for number in numbers:
            made = [self._run(name, []) for name in self._steps(number, "_create_resource")]
            require(len(made) == 1 and len(made[0]) == 1, "a resource is not made")
            self._handles[number] = made[0][0]
        for number in numbers:
            for name in self._steps(number, "_initialize"):
                self._run(name, [])
            if bundle and number in saved and (stored := saved[number].table_keys):
                self._restore_table(self._handles[number], *map(bundle.tensor, stored.values()))

    def _restore_table(self, table: object, keys: Tensor, values: Tensor) -> None:
        row = self._model.row("LookupTableImportV2")
        if row is None or not isinstance(table, Table):
            raise Malformed("the checkpoint has a table for what is none")
        try:
            row.function(table, keys, values)
        except (TypeError, ValueError) as misfit:
            raise Malformed(f"a table does not fit its values: {misfit}") from None

    def _steps(self, resource: int, role: str) -> list[str]:
        if role not in self._children[resource]:
            return []
        node = self._nodes[self._children[resource][role]]
        return node.message(_FUNCTION if _FUNCTION in node else _CONCRETE).texts(1)[:1]

    def _missing_for(self, resource: int) -> set[str]:
        names = [name for role in _LIFE_CYCLE[:2] for name in self._steps(resource, role)]
        return {op for name in names for op in self._model.survey_of(name).missing}

    def _missing_in(self, name: str) -> set[str]:
        resources = [each for each in self._captures(name) if _RESOURCE in self._nodes[each]]
        return set(self._model.survey_of(name).missing).union(*map(self._missing_for, resources))

    def _trace(self, name: str) -> Message:
        require(name in self._traces, f"the function {name!r:.200} is missing")
        return Message(self._traces[name])

    def _captures(self, name: str) -> list[int]:
        numbers = self._trace(name).integers(2).tolist()
        return [fields.index(each, len(self._nodes), "object") for each in numbers]

    def _run(self, name: str, inputs: list[Tensor], around: Finder | None = None) -> list[Any]:
        captured = [self._captured(number, around) for number in self._captures(name)]
        return Callee(self._model, name)(*inputs, *captured)

    def _captured(self, number: int, around: Finder | None) -> Any:
        if number in self._handles:
            return self._handles[number]
        if around is None or _CAPTURED not in self._nodes[number]:
            raise Malformed("what a function captures is missing")
        return around(self._nodes[number].message(_CAPTURED).text(1))

    def _outputs(self, name: str) -> Any:
        return structures.decoded(self._trace(name).message(4))

    def _inputs(self, name: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
        match structures.decoded(self._trace(name).message(3)):
            case [list() | tuple() as args, dict() as kwargs]:
                return tuple(args), kwargs
            case None:  # It was cut out of a graph of TensorFlow 1.
                function = self._model.library.function(name)
                count = len(function.arguments) - len(self._captures(name))
                return tuple(function.argument_specs(count)), {}
        raise Malformed(f"the arguments of {name!r:.200} are wrong")

    def _body(self, label: str, name: str) -> Body:
        outputs, missing = partial(self._outputs, name), partial(self._missing_in, name)
        return Body(label, outputs, missing, partial(self._run, name))

    def _custom_gradient(self, name: str) -> CustomGradient | None:
        def gradient(seeds: list[Any], around: Finder) -> list[Any]:
            self._model.refuse("it", self._model.survey_of(name).missing)
            return nest.flatten(filled(self._outputs(name), self._run(name, seeds, around)))

        return gradient if name in self._traces else None

    def _signature(self, key: str, node: Message) -> SignatureFunction:
        stored = node.message(_CONCRETE)
        name, keywords = stored.text(1), stored.texts(2)
        specs = specs_in(self._inputs(name))
        require(len(specs) == len(set(keywords)) == len(keywords), "a signature has wrong names")
        defaults = files.defaults_in(Message(self._signature_defs.get(key, b"")))
        inputs = dict(zip(keywords, specs, strict=True))
        return SignatureFunction(self._model, self._body(key, name), inputs, defaults)

    def _concrete_functions(self, names: list[str], signature: Any) -> Iterator[LoadedFunction]:
        for name in names:
            try:
                args, kwargs = self._inputs(name)
            except UnimplementedError as lack:
                get_logger().info("%s cannot be called: %s", name, lack)
                continue
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            body = self._body(_label(name), name)
            yield LoadedFunction(self._model, body, bound, specs_in((args, kwargs)))

    def _function(self, names: list[str], spec: Message) -> tuple[Any, list[Any]]:
        signature = structures.signature_of(spec)
        try:
            return signature, list(self._concrete_functions(names, signature))
        except TypeError:  # A decorator has changed the parameters.
            signature = structures.ANY_ARGUMENTS
            return signature, list(self._concrete_functions(names, signature))

    def _unfilled(self, number: int, node: Message) -> Any:
        if _VARIABLE in node or _CONSTANT in node:
            return self._handles[number]
        if _FUNCTION in node:
            names = list(dict.fromkeys(node.message(_FUNCTION).texts(1)))
            signature, traces = self._function(names, spec := node.message(_FUNCTION).message(2))
            fixed = _input_signature(spec, traces)
            return function_of_traces(_label(names[0] if names else ""), signature, traces, fixed)
        if _CONCRETE in node:
            stored = node.message(_CONCRETE)
            if 4 not in stored and stored.parts(2):
                with contextlib.suppress(UnimplementedError):
                    return self._signature(_label(stored.text(1)), node)
            return next(iter(self._function([stored.text(1)], stored.message(4))[1]), None)
        kind = node.message(_USER).text(1)
        is_list = kind in _LISTS and all(map(str.isdecimal, self._children[number]))
        return [] if is_list else {} if kind in _DICTS else LoadedModule()

    def _fill(self, holder: Any, number: int, objects: list[Any]) -> None:
        held = {name: objects[child] for name, child in self._children[number].items()}
        if isinstance(holder, dict):
            holder.update(held)
        elif isinstance(holder, list):
            places = {int(name[:20]): each for name, each in held.items()}
            length = max(places, default=-1) + 1
            self._gaps += length - len(places)
            require(self._gaps <= _MOST_GAPS, "its lists have too many gaps")
            holder += map(places.get, range(length))
        elif isinstance(holder, LoadedModule):
            if _ASSET in self._nodes[number]:
                held["asset_path"] = self._handles[number]
            if slots := self._slots(number):
                held["slots"] = [objects[each] for each in slots.values()]
            vars(holder).update({name: x for name, x in held.items() if name not in _LIFE_CYCLE})


def _input_signature(spec: Message, traces: list[LoadedFunction]) -> tuple[Any, ...] | None:
    """If the function was given one, its only trace has the same."""
    if len(traces) != 1 or structures.decoded(spec.message(5)) is None:
        return None
    args, _ = traces[0].structured_input_signature
    return args if all(isinstance(each, TensorSpec) for each in nest.flatten(args)) else None


def _label(name: str) -> str:
    """TensorFlow calls a trace of `serve` something like `__inference_serve_123`."""
    return re.sub(r"^__inference_|_\d+$", "", name) or "function"


def _variable(stored: Message, value: Tensor) -> Variable:
    require(value.dtype is dtype_of(stored.integer(1)), "a variable's value has another dtype")
    return files.variable_holding(
        value,
        TensorShape(partial_shape_of(stored.message(2))),
        trainable=bool(stored.integer(3)),
        name=stored.text(6) or None,
        synchronization=_member(VariableSynchronization, stored.integer(4)),
        aggregation=_member(VariableAggregation, stored.integer(5)),
    )


def _member(choices: Any, number: int) -> Any:
    return list(choices)[fields.index(number, len(choices), choices.__name__)]
