"""Calls, conditions, loops, assertions and printing.

A function is anything that can be called. What is no tensor, such as a variable or a table, passes
by these nodes and not through them.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import shape_of, zero
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.control.statements import switch_case
from tapeflow._src.ops.debugging import check_numerics
from tapeflow._src.ops.sizes import count_of
from tapeflow._src.tensorflow_formats import flow
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.tracing import lists
from tapeflow._src.tracing.effects import assert_, print_

Function = Callable[..., Any]

row("NoOp()", lambda: None)
row("Assert(condition, data*; summarize=3)", assert_)
row("CheckNumerics CheckNumericsV2(tensor; message) -> output", check_numerics)


def _called(function: Function, inputs: Sequence[Any]) -> list[Any]:
    results = function(*inputs)
    if isinstance(results, (list, tuple)):
        return list(results)
    return [] if results is None else [results]


@implements(
    "PartitionedCall StatefulPartitionedCall(args*:any; f | Tout, config, config_proto,"
    " executor_type) -> output*"
)
def _call(inputs: list[Any], function: Function) -> list[Any]:
    return _called(function, inputs)


@implements("ToBool(input) -> output")
def _truth(x: Tensor) -> Tensor:
    """That of a scalar, or else whether there are any elements."""
    if x.ndim == 0:
        return x if x.dtype is dtypes.bool else p.not_equal(x, to_tensor(zero(x.dtype), x.dtype))
    has_elements = to_tensor(count_of(shape_of(x)) > 0)
    if x.ndim is not None:
        return has_elements
    first = p.concat([p.reshape(x, (-1,)), to_tensor([zero(x.dtype)], x.dtype)], 0)[0]
    return p.select(p.shape(p.shape(x))[0] > 0, has_elements, _truth(first))


@implements(
    "If StatelessIf(cond, input*:any; then_branch, else_branch | Tout, output_shapes) -> output*"
)
def _if(condition: Tensor, inputs: list[Any], then: Function, otherwise: Function) -> list[Any]:
    return flow.choose(
        _truth(condition), lambda: _called(then, inputs), lambda: _called(otherwise, inputs)
    )


@implements(
    "Case StatelessCase(branch_index, input*:any; branches | Tout, output_shapes) -> output*"
)
def _case(index: Tensor, inputs: list[Any], branches: Sequence[Function]) -> Any:
    return switch_case(index, [lambda each=each: _called(each, inputs) for each in branches])


@implements(
    "While StatelessWhile(input*:any; cond, body | output_shapes, parallel_iterations) -> output*"
)
def _while(inputs: list[Any], test: Function, body: Function) -> list[Any]:
    return flow.loop(
        lambda values: _truth(_called(test, values)[0]),
        lambda values: _called(body, values),
        inputs,
        body.unchanged() if isinstance(body, flow.Body) else (),
    )


@implements("FakeParam(; dtype:type, shape) -> output")
def _unread(dtype: DType, shape: Any) -> Tensor:
    return lists.filler(dtype, TensorShape(shape)._dims)


@implements("PrintV2(input; output_stream='stderr', end='\\n')")
def _print(text: Tensor, stream: str, end: str) -> None:
    """A stream that names a file goes to stderr too, as a model may write no file."""
    print_(text, output_stream=sys.stdout if stream == "stdout" else sys.stderr, end=end)


@implements("Print(input, data*; message='', summarize=3 | first_n) -> output")
def _print_on_the_way(x: Tensor, data: list[Tensor], message: str, summarize: int) -> Tensor:
    print_(message, *data, summarize=summarize)
    return x
