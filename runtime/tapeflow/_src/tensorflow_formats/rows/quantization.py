"""The rounding that quantization-aware training puts in models of floats."""

from tapeflow._native import Tensor
from tapeflow._src.ops.quantization import fake_quant
from tapeflow._src.tensorflow_formats.pullback import pullback
from tapeflow._src.tensorflow_formats.table import implements, row

_LEVELS = "num_bits=8, narrow_range=False"


row(f"FakeQuantWithMinMaxArgs(inputs:float32; min=-6, max=6, {_LEVELS}) -> outputs", fake_quant)
row(
    "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel"
    f"(inputs:float32, min:float32, max:float32; {_LEVELS}) -> outputs",
    fake_quant,
)
row(
    "FakeQuantWithMinMaxArgsGradient"
    f"(gradients:float32, inputs:float32; min=-6, max=6, {_LEVELS}) -> backprops",
    lambda g, x, *settings: pullback(lambda x: fake_quant(x, *settings), x, g),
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
        pullback(lambda x: fake_quant(x, low, high, bits, is_narrow), x, g),
        pullback(lambda low: fake_quant(x, low, high, bits, is_narrow), low, g),
        pullback(lambda high: fake_quant(x, low, high, bits, is_narrow), high, g),
    )
