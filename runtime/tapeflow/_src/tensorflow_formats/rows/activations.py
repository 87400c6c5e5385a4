"""Activations, biases and losses, with their gradient ops."""

from collections.abc import Callable
from functools import partial

from tapeflow._native import Tensor
from tapeflow._src.base.primitives import p
from tapeflow._src.nn import activations, losses
from tapeflow._src.nn.layers import bias_add
from tapeflow._src.ops.creation import one_hot
from tapeflow._src.ops.reductions import reduce_sum
from tapeflow._src.ops.sizes import ranked, size_at
from tapeflow._src.tensorflow_formats.pullback import pullback
from tapeflow._src.tensorflow_formats.table import implements, row

_SELU_SCALE, _SELU_FLOOR = 1.0507009873554805, -1.7580993408473766


def _gradient(function: Callable[..., Tensor], g: Tensor, x: Tensor, *options: float) -> Tensor:
    return pullback(lambda features: function(features, *options), x, g)


for _name, _function in (
    ("Relu", activations.relu),
    ("Relu6", activations.relu6),
    ("Softplus", activations.softplus),
    ("Softsign", activations.softsign),
):
    row(f"{_name}(features) -> activations", _function)
    row(f"{_name}Grad(gradients:T, features:T) -> backprops", partial(_gradient, _function))
row("LeakyRelu(features; alpha=0.2) -> activations", activations.leaky_relu)
row(
    "LeakyReluGrad(gradients:T, features:T; alpha=0.2) -> backprops",
    partial(_gradient, activations.leaky_relu),
)
row("Elu(features) -> activations", activations.elu)
row("EluGrad(gradients:T, outputs:T) -> backprops", lambda g, y: g * p.select(y < 0, y + 1, 1))
row("Selu(features) -> activations", activations.selu)
row(
    "SeluGrad(gradients:T, outputs:T) -> backprops",
    lambda g, y: g * p.select(y < 0, y - _SELU_FLOOR, _SELU_SCALE),
)
row("Softmax(logits) -> softmax", activations.softmax)
row("LogSoftmax(logits) -> logsoftmax", activations.log_softmax)
row("L2Loss(t) -> output", losses.l2_loss)
row("BiasAdd(value:T, bias:T; data_format='NHWC') -> output", bias_add)
row("BiasAddV1(value:T, bias:T) -> output", bias_add)


@implements("BiasAddGrad(out_backprop; data_format='NHWC') -> output")
def _bias_gradient(g: Tensor, data_format: str) -> Tensor:
    if data_format == "NHWC":
        return reduce_sum(p.reshape(g, (-1, size_at(g, -1))), 0)
    return reduce_sum(g, [0, *range(2, ranked(g).ndim)])


@implements("SoftmaxCrossEntropyWithLogits(features:T, labels:T) -> loss, backprop")
def _cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    return losses.softmax_cross_entropy_with_logits(labels, logits), p.softmax(logits) - labels


@implements("SparseSoftmaxCrossEntropyWithLogits(features, labels) -> loss, backprop")
def _sparse_cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    wanted = one_hot(labels, size_at(logits, -1), dtype=logits.dtype)
    loss = losses.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return loss, p.softmax(logits) - wanted
