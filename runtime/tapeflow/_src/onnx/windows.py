"""Rules for convolution and pooling. ONNX has the channels second, so each transposes twice."""

import math
from collections.abc import Sequence
from typing import Any

from tapeflow._src.graph.ir import Node
from tapeflow._src.onnx.builder import Term, Unsupported, rule, shape_of

_NUMBERS_PER_AXIS = 5


class _Window:
    def __init__(self, attributes: Sequence[int], filters: Sequence[Any] | None = None) -> None:
        self.is_same, *numbers = attributes
        self.sizes, self.strides, self.dilations, self.before, self.after = (
            numbers[i::_NUMBERS_PER_AXIS] for i in range(_NUMBERS_PER_AXIS)
        )
        if filters is not None:
            if None in filters:
                raise Unsupported("with filters of unknown shape")
            self.sizes = list(filters[:-2])
        self.rank = len(self.sizes) + 2
        self.spans = [(n - 1) * d + 1 for n, d in zip(self.sizes, self.dilations, strict=True)]

    def channels_first(self, images: Term) -> Term:
        return images.op("Transpose", perm=[0, self.rank - 1, *range(1, self.rank - 1)])

    def channels_last(self, images: Term) -> Term:
        return images.op("Transpose", perm=[0, *range(2, self.rank), 1])

    def outputs_first(self, filters: Term) -> Term:
        return filters.op("Transpose", perm=[self.rank - 1, self.rank - 2, *range(self.rank - 2)])

    def fixed_padding(self, shape: Sequence[int | None] | None) -> list[int] | None:
        """All that goes before, then all after. None if it depends on sizes that are not known."""
        if not self.is_same:
            return self.before + self.after
        totals = []
        for axis, (span, stride) in enumerate(zip(self.spans, self.strides, strict=True), 1):
            size = 1 if stride == 1 else shape and shape[axis]
            if not isinstance(size, int):
                return None
            totals.append(max(span - 1 - (size - 1) % stride, 0))
        return [total // 2 for total in totals] + [total - total // 2 for total in totals]

    def padding(self, sizes: Term) -> tuple[Term, Term]:
        """Before and after, for spatial sizes that are known when the graph runs."""
        if not self.is_same:
            return sizes.alike(self.before), sizes.alike(self.after)
        totals = (self.spans - (sizes - 1).op("Mod", self.strides) - 1).op("Max", 0)
        return totals / 2, totals - totals / 2

    def slide(
        self,
        kind: str,
        images: Term,
        *others: Term,
        pads: list[int] | None,
        fill: float = 0,
        **options: Any,
    ) -> Term:
        """With no `pads`, the images are padded first."""
        if pads is None:
            before, after = self.padding(images.sizes(2))
            images = images.op("Pad", images.builder.vector([0, 0], before, [0, 0], after), fill)
        return images.op(
            kind,
            *others,
            kernel_shape=self.sizes,
            strides=self.strides,
            pads=pads or [0, 0] * len(self.sizes),
            **options,
        )

    def pooling_padding(self, shape: Sequence[int | None] | None) -> list[int] | None:
        """ONNX Runtime's pools take only padding that is narrower than the window."""
        pads = self.fixed_padding(shape)
        return pads if pads and all(map(int.__lt__, pads, self.sizes * 2)) else None


def _groups(channels: int | None, filters: Sequence[Any]) -> int:
    """With unknown channels, Conv refuses at run time what is not one group."""
    return int(channels // filters[-2]) if channels else 1


@rule("convolve")
def convolve(node: Node, images: Term, filters: Term, *attributes: int) -> Term:
    shape, filter_shape = node.inputs[0].shape, shape_of(node.inputs[1])
    window = _Window(attributes, filter_shape)
    features = window.slide(
        "Conv",
        window.channels_first(images),
        window.outputs_first(filters),
        pads=window.fixed_padding(shape),
        dilations=window.dilations,
        group=_groups(shape[-1] if shape else None, filter_shape),
    )
    return window.channels_last(features)


@rule("convolve_to_images")
def convolve_to_images(
    node: Node, features: Term, filters: Term, shape: Term, *attributes: int
) -> Term:
    filter_shape, result = shape_of(node.inputs[1]), node.outputs[0].shape
    window, vector = _Window(attributes, filter_shape), features.builder.vector
    whole = window.channels_first(features).op(
        "ConvTranspose",
        window.outputs_first(filters),
        strides=window.strides,
        dilations=window.dilations,
        group=_groups(result[-1] if result else None, filter_shape),
    )
    sizes, spatial = vector(shape).op("Slice", [1], [-1]), list(range(2, window.rank))
    before, _ = window.padding(sizes)
    unreached = (before + sizes - whole.sizes(2)).op("Max", 0)
    padded = whole.op("Pad", vector([0] * (window.rank + 2), unreached))
    return window.channels_last(padded.op("Slice", before, before + sizes, spatial))


@rule("max_pool")
def max_pool(node: Node, images: Term, *attributes: int) -> Term:
    if not images.dtype.is_floating:
        raise Unsupported("for integers")
    window = _Window(attributes)
    pads = window.pooling_padding(node.inputs[0].shape)
    planes = window.channels_first(images)
    pooled = window.slide("MaxPool", planes, pads=pads, fill=-math.inf, dilations=window.dilations)
    return window.channels_last(pooled)


@rule("average_pool")
def average_pool(node: Node, images: Term, *attributes: int) -> Term:
    window = _Window(attributes)
    if max(window.dilations) > 1:
        raise Unsupported("with dilations")
    planes, pads = window.channels_first(images), window.pooling_padding(node.inputs[0].shape)
    pooled = window.slide("AveragePool", planes, pads=pads)
    if pads is None:  # The padding was counted, so divide by the share of each window that is not.
        ones = planes.alike(1).op("Expand", planes.builder.vector([1, 1], planes.sizes(2)))
        pooled /= window.slide("AveragePool", ones, pads=None)
    return window.channels_last(pooled)
