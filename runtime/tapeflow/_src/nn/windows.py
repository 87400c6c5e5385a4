"""The arguments that convolution and pooling share."""

from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntsLike, Shape, TensorLike
from tapeflow._src.base.arguments import as_ints, describe, one_of
from tapeflow._src.base.errors import InvalidArgumentError, UnimplementedError, error, invalid
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.shapes import permute
from tapeflow._src.ops.sizes import with_rank

Padding = str | Sequence[Sequence[int]]

_FORMATS = {1: ("NWC", "NCW", "NHWC", "NCHW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


class Layout:
    """Where the channels are. The primitives want them last, after one batch axis."""

    def __init__(self, spatial: int, data_format: str | None) -> None:
        if spatial not in _FORMATS:
            raise error(ValueError, f"the input must have 3 to 5 dimensions, not {spatial + 2}")
        formats = _FORMATS[spatial]
        self.spatial = spatial
        self._channels_first = (
            one_of("data_format", data_format or formats[0], formats, InvalidArgumentError) % 2
        )

    def channels_last(self, items: Sequence[Any]) -> list[Any]:
        """Reorders one item for each axis."""
        return [items[0], *items[2:], items[1]] if self._channels_first else list(items)

    def enter(self, value: TensorLike) -> Tensor:
        x = with_rank(to_tensor(value), self.spatial + 2)
        if x.ndim < self.spatial + 2:
            raise invalid(
                f"the input must have {self.spatial + 2} dimensions, not be {describe(x)}"
            )
        if x.ndim > self.spatial + 2:
            x = p.reshape(x, (-1, *x._dims[-self.spatial - 1 :]))
        return permute(x, self.channels_last(range(x.ndim)))

    def leave(self, result: Tensor, original: Tensor) -> Tensor:
        if self._channels_first:
            result = p.transpose(result, (0, self.spatial + 1, *range(1, self.spatial + 1)))
        if original.ndim in (None, result.ndim):
            return result
        return p.reshape(result, original._dims[: -self.spatial - 1] + result._dims[1:])

    def per_axis(self, what: str, value: IntsLike | None) -> Shape:
        """Takes one number, one for each spatial axis, or one for each axis."""
        numbers = as_ints(1 if value is None else value)
        if len(numbers) in (1, self.spatial):
            return numbers * (self.spatial // len(numbers))
        if len(numbers) != self.spatial + 2:
            raise error(
                ValueError,
                f"{what} needs 1, {self.spatial} or {self.spatial + 2} numbers, not {len(numbers)}",
            )
        batch, *spatial, channels = self.channels_last(numbers)
        if batch != 1 or channels != 1:
            raise error(
                UnimplementedError,
                f"{what} must be 1 for the batch and the channels, not {list(numbers)}",
            )
        return tuple(spatial)

    def window(
        self,
        sizes: IntsLike | None,
        strides: IntsLike | None,
        dilations: IntsLike | None,
        padding: Padding,
    ) -> list[int]:
        """The attributes of the window primitives."""
        pads = [(0, 0)] * self.spatial if isinstance(padding, str) else self._explicit(padding)
        is_same = isinstance(padding, str) and one_of(
            "padding", padding, ("VALID", "SAME"), InvalidArgumentError
        )
        columns = (
            self.per_axis("ksize", sizes),
            self.per_axis("strides", strides),
            self.per_axis("dilations", dilations),
        )
        return [
            int(is_same),
            *(n for *numbers, pad in zip(*columns, pads, strict=True) for n in (*numbers, *pad)),
        ]

    def _explicit(self, padding: Sequence[Sequence[int]]) -> list[Any]:
        pairs = [as_ints(list(pair)) for pair in padding]
        if len(pairs) != self.spatial + 2 or any(len(pair) != 2 for pair in pairs):
            raise error(
                ValueError,
                f"padding must be 'SAME', 'VALID' or {self.spatial + 2} pairs, not {padding}",
            )
        batch, *spatial, channels = self.channels_last(pairs)
        if any(batch + channels):
            raise invalid("the batch and the channels cannot be padded")
        return spatial
