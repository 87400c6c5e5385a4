"""A twin is the host primitive that does for complex numbers what a native one does for reals."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tapeflow._native import Primitive, Tensor
from tapeflow._src.autodiff import rules  # noqa: F401  (to fill GRADIENTS)
from tapeflow._src.base.gradients import GRADIENTS
from tapeflow._src.base.overloads import conjugate, overload
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.partial import RULES
from tapeflow._src.ops.complex_parts import COMPLEXES
from tapeflow._src.tracing.host import HostPrimitive, host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

# The one list among the attributes of these primitives. It comes last.
_LIST = "axes"


def twin(
    primitive: Primitive, compute: Callable[..., object], *, conjugates: bool = True
) -> HostPrimitive:
    """It has the native shape rule and gradients. `compute` takes the arguments by position.

    For a holomorphic function, the gradient is the real one at the conjugates. Without
    `conjugates`, the native gradients must be written for complex numbers too.
    """
    names = primitive.attributes

    def rule(*operands: Value, **options: Any) -> Kind | list[Kind]:
        require_dtype(operands[0], *COMPLEXES)
        for other in operands[1:]:
            require_dtype(other, operands[0].dtype)
        single = [options[name] for name in names if name != _LIST]
        return RULES[primitive.name](*operands, *single, *options.get(_LIST, ()))

    def kernel(*operands: Array, **options: object) -> object:
        return compute(*operands, *(options[name] for name in names))

    kernel.__signature__ = _signature(primitive)  # type: ignore[attr-defined]
    host = host_primitive(f"complex.{primitive.name}", rule)(kernel)

    @overload("complex", primitive)
    def call(*arguments: Any) -> list[Tensor]:
        count = len(primitive.operands)
        options: dict[str, object] = dict(zip(names, arguments[count:], strict=False))
        if _LIST in names:
            options[_LIST] = arguments[count + len(names) - 1 :]
        return host.many(*arguments[:count], **options)

    for operand in primitive.differentiable:
        function, parameters = GRADIENTS[primitive.name, operand]
        if conjugates:
            function = functools.partial(_at_conjugates, function)
        if primitive.shape_class == "broadcast" or primitive is p.matmul:
            function = functools.partial(_summed, function)
            parameters = (*parameters, f"{operand}_shape")
        host.set_gradient(operand, function, parameters)
    return host


def _signature(primitive: Primitive) -> inspect.Signature:
    parameter = inspect.Parameter
    operands = [parameter(name, parameter.POSITIONAL_ONLY) for name in primitive.operands]
    options = [parameter(name, parameter.KEYWORD_ONLY) for name in primitive.attributes]
    return inspect.Signature(operands + options)


def _at_conjugates(function: Callable[..., Tensor], g: Tensor, *needs: object) -> Tensor:
    return function(g, *(conjugate(x) if isinstance(x, Tensor) else x for x in needs))


def _summed(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Undoes broadcasting to the shape that is the last argument."""
    gradient, shape = function(*arguments[:-1]), arguments[-1]
    is_same = isinstance(shape, tuple) and gradient.shape._dims == shape
    return gradient if is_same else p.sum_to(gradient, shape)
