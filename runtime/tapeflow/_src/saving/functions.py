"""Traced functions as JSON data, and the functions that are made of such data."""

import inspect
import logging
from collections.abc import Iterator
from typing import Any, cast

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.errors import OpError
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.functions import keys
from tapeflow._src.functions.concrete import ConcreteFunction, from_graph
from tapeflow._src.functions.function import Function
from tapeflow._src.functions.identity import Identity
from tapeflow._src.graph.ir import is_within
from tapeflow._src.io import fields
from tapeflow._src.io.fields import Malformed, field, items, require
from tapeflow._src.plain.reader import Reader
from tapeflow._src.plain.writer import Writer
from tapeflow._src.saving.dispatch import function_of_traces
from tapeflow._src.saving.structures import Unstorable, decode, encode, named_tuple
from tapeflow._src.tracing.layout import Layout, Leaf, Whole
from tapeflow._src.values import nest
from tapeflow._src.values.composite import DataclassForm, spec_of, taken_apart
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.type_spec import is_spec

_Parameter = inspect.Parameter
_KINDS = {kind.name.lower(): kind for kind in inspect._ParameterKind}
_GATHERS = {"VAR_POSITIONAL": tuple, "VAR_KEYWORD": dict}
# What stands at the leaves of a stored result: how many of the graph's outputs each takes.
_TENSOR, _SLICES, _SLICES_WITH_SHAPE = 1, 2, 3
_OPAQUE = {"type": "opaque"}
_log = logging.getLogger("tapeflow")


class _OpaqueDefault:
    """In place of a default, such as a Python function, that could not be stored."""

    def __repr__(self) -> str:
        return "<the default>"


def function_to_plain(function: Function[Any] | ConcreteFunction, writer: Writer) -> dict[str, Any]:
    if isinstance(function, ConcreteFunction):
        name, specs, traces = function.name, None, [function]
    else:
        name, specs, traces = function._name, function.input_signature, _traces_of(function)
    parameters = [
        _parameter_to_plain(each, writer) for each in function._signature.parameters.values()
    ]
    opaque = {each["name"] for each in parameters if each.get("default") == _OPAQUE}
    stored = []
    for trace in traces:
        try:
            stored.append(_trace_to_plain(trace, opaque, writer))
        except Unstorable as reason:
            _log.warning("a trace of %s() is not saved, as it takes or gives %s", name, reason)
        except OpError as lack:  # One from TensorFlow's files is traced only now.
            _log.warning("a trace of %s() is not saved: %s", name, lack)
    if not traces:
        _log.warning(
            "%s() cannot be called after loading: call it, or give an input_signature", name
        )
    return {
        "name": name,
        "is_concrete": isinstance(function, ConcreteFunction),
        "parameters": parameters,
        "input_signature": encode(specs, writer),
        "traces": stored,
    }


def _traces_of(function: Function[Any]) -> list[ConcreteFunction]:
    """One that was made for replicas is of no use without them, so it is made again for one."""
    if function.input_signature is not None:
        function.get_concrete_function()
    traces = []
    for (_, replicas), family in cast("Any", list(function._traces.items())):
        for trace in list(family.values()):
            try:
                traces.append(trace if replicas is None else _traced_again(function, trace))
            except (OpError, RuntimeError, TypeError, ValueError) as reason:
                _log.warning("a trace of %s() is not saved: %s", function._name, reason)
    return list(dict.fromkeys(traces))


def _traced_again(function: Function[Any], trace: ConcreteFunction) -> ConcreteFunction:
    args, kwargs = nest.map_structure(
        lambda leaf: leaf.get() if isinstance(leaf, Identity) else leaf,
        trace.structured_input_signature,
    )
    return function.get_concrete_function(*args, **kwargs)


def _parameter_to_plain(parameter: _Parameter, writer: Writer) -> dict[str, Any]:
    record: dict[str, Any] = {"name": parameter.name, "kind": parameter.kind.name.lower()}
    if parameter.default is not _Parameter.empty:
        try:
            record["default"] = encode(parameter.default, writer)
        except Unstorable:
            record["default"] = _OPAQUE
    return record


def _trace_to_plain(trace: ConcreteFunction, opaque: set[str], writer: Writer) -> dict[str, Any]:
    if trace._captures:
        raise Unstorable("a tensor of another trace")
    arguments, traced_keys = {}, dict(trace._call.keys)
    for name, value in trace._arguments.items():
        default = trace._signature.parameters[name].default
        if (
            name in opaque
            and not trace._call.kinds_of(name)
            and _key_of(default) == traced_keys[name]
        ):
            arguments[name] = _OPAQUE
            continue
        arguments[name] = encode(value, writer)
        if _has_composite(traced_keys[name]):
            raise Unstorable("IndexedSlices or a TensorArray")
    specs = (TensorSpec(x.shape, x.dtype) for x in trace._graph.outputs)
    results = encode(_counts_in(trace._layout, specs), writer)
    return {"graph": writer.add(trace._graph), "arguments": arguments, "results": results}


def _counts_in(layout: Layout, specs: Iterator[TensorSpec]) -> Any:
    return nest.pack_sequence_as(layout.skeleton, [_count_of(x, specs) for x in layout.leaves])


def _count_of(leaf: Leaf, specs: Iterator[TensorSpec]) -> Any:
    """A ragged or sparse tensor is told by its spec."""
    if leaf is Tensor:
        next(specs)
    if not isinstance(leaf, Whole):
        return None if leaf is None else _TENSOR
    if isinstance(leaf.form, DataclassForm):  # Loading runs no code, so it cannot make the class.
        counts = _counts_in(leaf.parts, specs)
        return named_tuple(leaf.form.kind.__name__, leaf.form.names, counts)
    if spec := spec_of(leaf.form.outlined(leaf.parts.describe(specs))):
        return spec
    if leaf.form.kind is not IndexedSlices:
        raise Unstorable(f"a {leaf.form.kind.__name__}")
    return len(leaf.parts.leaves)


def _key_of(value: Any) -> Any:
    return keys.take_apart({"": value}).keys[0][1]


def _has_composite(key: Any) -> bool:
    """Such an argument is remembered as a mere tuple of specs, which no call could match."""
    if not isinstance(key, tuple) or len(key) != 3:
        return False
    return key[0] in (IndexedSlices, TensorArray) or any(map(_has_composite, key[2]))


def function_from_plain(record: object, reader: Reader) -> Function[Any] | ConcreteFunction:
    name = field(record, "name", str)
    try:
        signature = inspect.Signature(
            [_parameter_from_plain(each, reader) for each in items(record, "parameters", dict)]
        )
    except ValueError as mistake:
        raise Malformed(f"the parameters of {name!r:.60} are wrong: {mistake}") from None
    traces = [_trace_from_plain(each, signature, reader) for each in items(record, "traces", dict)]
    if field(record, "is_concrete", bool) and traces:
        return traces[0]
    specs = decode(fields.checked(record, dict, "a function").get("input_signature"), reader)
    are_specs = type(specs) is tuple and all(map(is_spec, nest.flatten(specs)))
    require(specs is None or are_specs, "an input_signature holds only specs")
    return function_of_traces(name, signature, traces, specs)


def _parameter_from_plain(record: dict[str, Any], reader: Reader) -> _Parameter:
    name, kind = field(record, "name", str), field(record, "kind", str)
    require(name.isidentifier() and kind in _KINDS, f"{name!r:.60} is no parameter")
    default: Any = _Parameter.empty
    if "default" in record:
        is_opaque = record["default"] == _OPAQUE
        default = _OpaqueDefault() if is_opaque else decode(record["default"], reader)
    return _Parameter(name, _KINDS[kind], default=default)


def _trace_from_plain(
    record: dict[str, Any], signature: inspect.Signature, reader: Reader
) -> ConcreteFunction:
    graph, stored = reader.graph(record.get("graph")), field(record, "arguments", dict)
    require(stored.keys() == signature.parameters.keys(), "a trace has the wrong arguments")
    arguments = {
        name: parameter.default if stored[name] == _OPAQUE else decode(stored[name], reader)
        for name, parameter in signature.parameters.items()
    }
    for name, parameter in signature.parameters.items():
        expected = _GATHERS.get(parameter.kind.name)
        require(expected in (None, type(arguments[name])), f"the argument {name!r} is wrong")
    counts = decode(record.get("results"), reader)
    layout, outputs = Layout.of(nest.map_structure(_stand_in, counts))
    require(len(outputs) == len(graph.outputs), "a trace has the wrong number of results")
    trace = from_graph(graph, signature, arguments, layout)
    specs = trace._call.tensors
    fits = len(specs) == len(graph.inputs) and all(
        isinstance(spec, TensorSpec)
        and spec.dtype is x.dtype
        and is_within(spec.shape._dims, x.shape)
        for spec, x in zip(specs, graph.inputs, strict=True)
    )
    require(fits, "the arguments of a trace do not fit its graph")
    return trace


def _stand_in(count: object) -> object:
    if count is None:
        return None
    zero = to_tensor([0])
    if pieces := taken_apart(spec_of(count)):
        return pieces[0].rebuilt([zero] * len(pieces[1]))
    require(type(count) is int and _TENSOR <= count <= _SLICES_WITH_SHAPE, "a result is wrong")
    if count == _TENSOR:
        return zero
    return IndexedSlices(zero, zero, None if count == _SLICES else zero)
