"""Writes the programs of `fused_elementwise`, whose format native/ops/fused.cpp describes."""

from collections.abc import Collection, Sequence

from tapeflow._src.graph.ir import Node, Value

MOST_VALUES = 64  # Operands and steps together.
FUSED_DTYPES = ("float32", "float64")

# In the order of the native table.
_NAMES = """
    add subtract multiply maximum minimum relu_gradient tanh_gradient sigmoid_gradient
    negative abs square relu select divide pow multiply_no_nan divide_no_nan
    equal not_equal less less_equal sign reciprocal sqrt rsqrt exp expm1 log log1p sin cos
    tanh sigmoid softplus erf erfc floor gelu_tanh gelu_tanh_gradient
"""
_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
OPERATIONS = {name: code for code, name in enumerate(_NAMES.split())}
OPERATIONS.update({name: OPERATIONS[mirror] for name, mirror in _MIRRORED.items()})


def program(
    operands: Sequence[Value], steps: Sequence[Node], results: Collection[Value]
) -> tuple[int, ...]:
    numbers = {value: number for number, value in enumerate(operands)}
    words: list[int] = []
    for step in steps:
        reads = [numbers[value] for value in step.inputs]
        if step.op in _MIRRORED:
            reads.reverse()
        value = step.outputs[0]
        words += (OPERATIONS[step.op], *reads, *[-1] * (3 - len(reads)), int(value in results))
        numbers[value] = len(numbers)
    return tuple(words)
