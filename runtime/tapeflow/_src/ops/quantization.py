"""The rounding that quantization-aware training puts in models of floats."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export, namespace
from tapeflow._src.ops.checks import require

namespace("quantization", doc="Rounding floats as if they were stored in a few bits.", lazy=True)


def fake_quant(x: Tensor, low: TensorLike, high: TensorLike, bits: int, is_narrow: bool) -> Tensor:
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


@export("quantization.fake_quant_with_min_max_args")
def fake_quant_with_min_max_args(
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """Clip to the range, and round to one of 2**num_bits levels in it."""
    return fake_quant(to_tensor(inputs, dtypes.float32), min, max, num_bits, narrow_range)


@export(
    "quantization.fake_quant_with_min_max_vars",
    "quantization.fake_quant_with_min_max_vars_per_channel",
)
def fake_quant_with_min_max_vars(
    inputs: TensorLike,
    min: TensorLike,
    max: TensorLike,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    """The same with a range that can be trained, which may have a value for each channel."""
    return fake_quant(to_tensor(inputs, dtypes.float32), min, max, num_bits, narrow_range)
