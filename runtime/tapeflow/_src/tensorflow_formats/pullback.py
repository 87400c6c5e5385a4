"""TensorFlow's gradient ops, as the gradients of our own."""

from collections.abc import Callable

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.autodiff.tape import GradientTape
from tapeflow._src.base.primitives import p


def pullback(function: Callable[[Tensor], Tensor], x: Tensor, upstream: Tensor) -> Tensor:
    """The gradient of `function` at `x`. If it is linear, `x` may be zeros of the right shape."""
    source = p.identity(x)  # `function` may also use `x` itself.
    with GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(source)
        target = function(source)
    return to_tensor(tape.gradient(target, source, upstream, unconnected_gradients="zero"))
