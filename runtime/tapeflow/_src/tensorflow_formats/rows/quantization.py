"""The rounding that quantization-aware training puts in models of floats."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.checks import require
from tapeflow._src.tensorflow_formats.pullback import pullback
from tapeflow._src.tensorflow_formats.table import implements, row

_LEVELS = "num_bits=8, narrow_range=False"


def _fake_quant(x: Tensor, low: TensorLike, high: TensorLike, bits: int, is_narrow: bool) -> Tensor:
    """The range is nudged so that zero is a level. Gradients pass as if it only clipped."""
    require(2 <= bits <= 16, "num_bits must be from 2 to 16, not {}", bits)
    low, high = to_tensor(low, dtypes.float32), to_tensor(high, dtypes.float32)
    steps, width = 2**bits - 1 - is_narrow, high - low
    step = width / steps
    zero = p.floor(p.minimum(p.maximum(-low / step, 0), steps) + 0.5)
    least, most = -zero * step, (steps - zero) * step
    level = p.floor((p.minimum(p.maximum(x, least), most) - least) * (steps / width) + 0.5)
    rounded = p.select(p.equal(width, 0), low, level * step + least)
    clipped = p.select(x < least, low, p.select(x > most, high, x))
    return p.stop_gradient(rounded) + (clipped - p.stop_gradient(clipped))


row(f"FakeQuantWithMinMaxArgs(inputs:float32; min=-6, max=6, {_LEVELS}) -> outputs", _fake_quant)
row(
    "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel"
    f"(inputs:float32, min:float32, max:float32; {_LEVELS}) -> outputs",
    _fake_quant,
)
row(
    "FakeQuantWithMinMaxArgsGradient"
    f"(gradients:float32, inputs:float32; min=-6, max=6, {_LEVELS}) -> backprops",
    lambda g, x, *settings: pullback(lambda x: _fake_quant(x, *settings), x, g),
)


@implements(
    "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient"
    f"(gradients:float32, inputs:float32, min:float32, max:float32; {_LEVELS})"
    " -> backprops_wrt_input, backprop_wrt_min, backprop_wrt_max"
)
def _gradients(
    g: Tensor, x: Tensor, low: Tensor, high: Tensor, bits: int, is_narrow: bool
) -> tuple[Tensor, ...]:
    return (
        pullback(lambda x: _fake_quant(x, low, high, bits, is_narrow), x, g),
        pullback(lambda low: _fake_quant(x, low, high, bits, is_narrow), low, g),
        pullback(lambda high: _fake_quant(x, low, high, bits, is_narrow), high, g),
    )
