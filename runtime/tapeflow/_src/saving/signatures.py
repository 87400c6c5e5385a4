"""Signatures: functions that take tensors by name, and give a dict of tensors."""

import keyword
import re
from inspect import Parameter, Signature
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.functions.concrete import ConcreteFunction, from_graph
from tapeflow._src.functions.function import Function
from tapeflow._src.graph.ir import Graph
from tapeflow._src.io.fields import field, items, require
from tapeflow._src.plain.reader import Reader
from tapeflow._src.plain.writer import Writer
from tapeflow._src.tracing.layout import Layout
from tapeflow._src.values.tensor_spec import TensorSpec


def signature_to_plain(key: str, function: Any, writer: Writer) -> dict[str, Any]:
    if isinstance(function, Function) and function.input_signature is not None:
        function = function.get_concrete_function()
    if not isinstance(function, ConcreteFunction):
        reason = "must be a concrete function, or a tf.function with an input_signature"
        raise error(ValueError, f"the signature {key!r} {reason}")
    inputs = [_identifier(each.node.name) for each in function._graph.inputs]
    if len(set(inputs)) < len(inputs):
        raise error(ValueError, f"give each TensorSpec of the signature {key!r} a name of its own")
    return {
        "graph": writer.add(function._graph),
        "inputs": inputs,
        "outputs": output_names(function),
    }


def _identifier(name: str) -> str:
    text = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
    return f"{text}_" if keyword.iskeyword(text) else text


def output_names(function: ConcreteFunction) -> list[str]:
    """The keys of a flat dict of tensors; for any other result, output_0, output_1 and so on."""
    results, count = function.structured_outputs, len(function._graph.outputs)
    if isinstance(results, dict) and all(isinstance(each, TensorSpec) for each in results.values()):
        return [str(key) for key in sorted(results)]
    return [f"output_{number}" for number in range(count)]


def signature_from_plain(record: object, reader: Reader) -> ConcreteFunction:
    graph = reader.graph(field(record, "graph", int))
    inputs, outputs = items(record, "inputs", str), items(record, "outputs", str)
    fits = len(set(inputs)) == len(inputs) == len(graph.inputs)
    fits &= len(set(outputs)) == len(outputs) == len(graph.outputs)
    require(
        fits and all(name and name == _identifier(name) for name in inputs),
        "a signature has the wrong names",
    )
    specs = {
        name: TensorSpec(x.shape, x.dtype, name)
        for name, x in zip(inputs, graph.inputs, strict=True)
    }
    signature = Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in inputs])
    by_name = dict(zip(outputs, graph.outputs, strict=True))
    ordered = Graph(
        graph.inputs, graph.nodes, [by_name[name] for name in sorted(by_name)], graph.name
    )
    return from_graph(ordered, signature, specs, Layout.of(dict.fromkeys(outputs, 0))[0])
