"""The entry point, which must load without the onnx package."""

import os
from collections.abc import Sequence
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.export import export
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.functions.function import Function
from tapeflow._src.io import gfile
from tapeflow._src.io.schemes import PathLike
from tapeflow._src.saving.signatures import output_names
from tapeflow._src.saving.tensor_io import require_eager


@export("onnx.export")
def export_onnx(
    function: Any, path: PathLike | None = None, input_signature: Sequence[Any] | None = None
) -> Any:
    """Convert a function to an `onnx.ModelProto` of opset 18, and write it to `path` if given.

    `function` is a concrete function; or it is a tf.function, or an object whose `__call__` is one,
    with an `input_signature`; or it is any function, and `input_signature` is given here. Sizes of
    None stay dynamic, and variables are stored as they are now. Inputs are named after the specs or
    parameters. Outputs are named after the keys of a dict, or else output_0, output_1 and so on.
    """
    require_eager()
    try:
        from tapeflow._src.onnx.convert import to_model
    except ModuleNotFoundError as missing:
        raise ImportError(
            "exporting needs the onnx package: pip install 'tapeflow[onnx]'"
        ) from missing
    concrete = _concrete(function, input_signature)
    inputs, outputs = [x.node.name for x in concrete._graph.inputs], output_names(concrete)
    if not outputs:
        raise error(ValueError, "the function gives no tensor")
    if shared := set(inputs) & set(outputs):
        raise error(
            ValueError, f"an input and an output are both named {min(shared)!r}; rename one"
        )
    with executing_on(None, []):
        model = to_model(concrete._graph, inputs, outputs)
    if path is not None:
        gfile.replace(os.fsdecode(path), [model.SerializeToString()])
    return model


def _concrete(function: Any, input_signature: Sequence[Any] | None) -> ConcreteFunction:
    if callable(function) and not isinstance(function, (Function, ConcreteFunction)):
        method = function.__call__
        function = method if isinstance(method, (Function, ConcreteFunction)) else function
    if input_signature is not None:
        return Function(function, input_signature).get_concrete_function()
    if isinstance(function, Function) and function.input_signature is not None:
        return function.get_concrete_function()
    if isinstance(function, ConcreteFunction):
        return function
    raise error(ValueError, "pass an input_signature, or a concrete function")
