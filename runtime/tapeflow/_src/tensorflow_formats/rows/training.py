"""The optimizers of TensorFlow 1 and of Keras before 2.11, for saved training steps.

Each rule takes a variable's value and those of its slots, then its settings, and gives new values.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.checks import require
from tapeflow._src.tensorflow_formats.table import row
from tapeflow._src.values.indexed_slices import IndexedSlices

_Values = tuple[Tensor, ...]
_Rule = Callable[..., _Values]


def _descent(x: Tensor, rate: Tensor, g: Tensor) -> _Values:
    return (x - rate * g,)


def _momentum(
    x: Tensor, total: Tensor, rate: Tensor, g: Tensor, momentum: Tensor, nesterov: bool
) -> _Values:
    total = total * momentum + g
    return x - rate * (g + total * momentum if nesterov else total), total


def _keras_momentum(
    x: Tensor, step: Tensor, rate: Tensor, g: Tensor, momentum: Tensor, nesterov: bool
) -> _Values:
    step = step * momentum - rate * g
    return x + (step * momentum - rate * g if nesterov else step), step


def _adagrad(
    x: Tensor, total: Tensor, rate: Tensor, epsilon: Tensor, g: Tensor, updates: bool
) -> _Values:
    total = total + g * g if updates else total
    return x - rate * g / (p.sqrt(total) + epsilon), total


def _rmsprop(x: Tensor, power: Tensor, step: Tensor, *settings: Tensor) -> _Values:
    rate, rho, momentum, epsilon, g = settings
    power += (g * g - power) * (1 - rho)
    step = step * momentum + rate * g * p.rsqrt(power + epsilon)
    return x - step, power, step


def _adam(x: Tensor, mean: Tensor, power: Tensor, *settings: Any) -> _Values:
    beta1_power, beta2_power, rate, beta1, beta2, epsilon, g, nesterov = settings
    mean += (g - mean) * (1 - beta1)
    power += (g * g - power) * (1 - beta2)
    direction = g * (1 - beta1) + beta1 * mean if nesterov else mean
    step = rate * p.sqrt(1 - beta2_power) / (1 - beta1_power)
    return x - direction * step / (p.sqrt(power) + epsilon), mean, power


def _apply(rule: _Rule, count: int, *arguments: Any) -> None:
    variables = arguments[:count]
    values = rule(*(each.read_value() for each in variables), *arguments[count:])
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _apply_to_rows(rule: _Rule, count: int, place: int, *arguments: Any) -> None:
    """The indices are at `place`. Optimizers have summed the rows of an index that repeats."""
    variables, indices = arguments[:count], arguments[place]
    is_distinct = p.equal(p.shape(p.unique(indices)), p.shape(indices))
    require(is_distinct, "the indices {} must be distinct", indices)
    settings = *arguments[count:place], *arguments[place + 1 :]
    values = rule(*(each.sparse_read(indices) for each in variables), *settings)
    for variable, rows in zip(variables, values, strict=True):
        variable.scatter_update(IndexedSlices(rows, indices))


def _rows_for(
    name: str, rule: _Rule, slots: str, settings: str, flag: str = "", *, is_sparse: bool = True
) -> None:
    variables = [f"{each}:resource" for each in ("var", *slots.split())]
    inputs = variables + [f"{each}:T" for each in settings.split()]
    attributes = f"{flag} | use_locking"
    apply = partial(_apply, rule, len(variables))
    row(f"ResourceApply{name}({', '.join(inputs)}; {attributes})", apply)
    if is_sparse:
        inputs.insert(place := inputs.index("grad:T") + 1, "indices")
        apply = partial(_apply_to_rows, rule, len(variables), place)
        row(f"ResourceSparseApply{name}({', '.join(inputs)}; {attributes})", apply)


_NESTEROV, _BETAS = "use_nesterov=False", "beta1_power beta2_power lr beta1 beta2"
_rows_for("GradientDescent", _descent, "", "alpha delta", is_sparse=False)
_rows_for("Momentum", _momentum, "accum", "lr grad momentum", _NESTEROV)
_rows_for("KerasMomentum", _keras_momentum, "accum", "lr grad momentum", _NESTEROV)
_rows_for("AdagradV2", _adagrad, "accum", "lr epsilon grad", "update_slots=True")
_rows_for("RMSProp", _rmsprop, "ms mom", "lr rho momentum epsilon grad")
_rows_for("Adam", _adam, "m v", f"{_BETAS} epsilon grad", _NESTEROV, is_sparse=False)
