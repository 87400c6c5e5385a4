"""Moving blocks of pixels between the spatial axes and the channels or the batch."""

import math
from collections.abc import Sequence

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import invalid
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.nn.windows import Layout
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.joining import pad
from tapeflow._src.ops.sizes import Size, Sizes, all_of, as_sizes, may_have_shape, ranked, refined
from tapeflow._src.values.conversion import pack


def _divided(size: Size, by: Size, what: str) -> Size:
    require(size % by == 0, f"{what} must be a multiple of {{}}, not {{}}", by, size)
    return size // by


def _interleaved(a: Sequence[Size], b: Sequence[Size]) -> list[Size]:
    return [each for pair in zip(a, b, strict=True) for each in pair]


def _rearranged(x: Tensor, split: Sequence[Size], order: Sequence[int], joined: Sizes) -> Tensor:
    return p.reshape(p.transpose(p.reshape(x, split), order), joined)


def _images(input: TensorLike, block_size: int, layout: Layout) -> Tensor:
    require(block_size >= 2, "block_size must be at least 2, not {}", block_size)
    return layout.enter(input)


@export("nn.space_to_depth")
def space_to_depth(
    input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Make one pixel of each square block, with the channels of all its pixels."""
    given, layout, n = to_tensor(input), Layout(2, data_format), block_size
    x = _images(given, n, layout)
    batch, height, width, channels = x._dims
    rows, columns = _divided(height, n, "the height"), _divided(width, n, "the width")
    split, joined = (
        (batch, rows, n, columns, n * channels),
        (batch, rows, columns, n * n * channels),
    )
    return layout.leave(_rearranged(x, split, (0, 1, 3, 2, 4), joined), given)


@export("nn.depth_to_space")
def depth_to_space(
    input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The inverse of `space_to_depth`."""
    given, layout, n = to_tensor(input), Layout(2, data_format), block_size
    x = _images(given, n, layout)
    batch, rows, columns, depth = x._dims
    channels = _divided(depth, n * n, "the number of channels")
    split, joined = (
        (batch, rows, columns, n, n * channels),
        (batch, rows * n, columns * n, channels),
    )
    return layout.leave(_rearranged(x, split, (0, 1, 3, 2, 4), joined), given)


def _blocks_and_margins(
    x: Tensor, block_shape: IntsLike, margins: TensorLike
) -> tuple[Sizes, list[Sizes]]:
    blocks, amounts = as_sizes(block_shape), to_tensor(margins)
    if x.ndim <= len(blocks) or not may_have_shape(amounts, (len(blocks), 2)):
        raise invalid(
            f"blocks of {len(blocks)} axes need an input of more axes and [before, after] for "
            f"each, not {describe(x)} and {describe(amounts)}"
        )
    flat = as_sizes(p.reshape(refined(amounts, (len(blocks), 2)), (-1,)))
    require(all_of(n > 0 for n in blocks), "block_shape must be positive, not {}", blocks)
    require(all_of(n >= 0 for n in flat), "paddings and crops must not be negative: {}", flat)
    return blocks, list(zip(flat[::2], flat[1::2], strict=True))


@export("space_to_batch", "space_to_batch_nd", "nn.space_to_batch")
def space_to_batch(
    input: TensorLike, block_shape: IntsLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    """Pad the axes after the batch, and make an item of the batch for each place in a block."""
    x = ranked(input)
    blocks, margins = _blocks_and_margins(x, block_shape, paddings)
    end = 1 + len(blocks)
    batch, rest = x._dims[0], x._dims[end:]
    counts = [
        _divided(size + sum(margin), block, "each padded size")
        for size, margin, block in zip(x._dims[1:end], margins, blocks, strict=True)
    ]
    return _rearranged(
        pad(x, [(0, 0), *margins, *[(0, 0)] * len(rest)]),
        (batch, *_interleaved(counts, blocks), math.prod(rest)),
        (*range(2, 2 * end - 1, 2), 0, *range(1, 2 * end, 2)),
        (batch * math.prod(blocks), *counts, *rest),
    )


@export("required_space_to_batch_paddings")
def required_space_to_batch_paddings(
    input_shape: TensorLike,
    block_shape: TensorLike,
    base_paddings: TensorLike | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The paddings that make each size a multiple of its block's, and the crops that undo them."""
    sizes, blocks = (to_tensor(each, dtypes.int32) for each in (input_shape, block_shape))
    none = pack([sizes * 0] * 2, 1)
    base = none if base_paddings is None else to_tensor(base_paddings, dtypes.int32)
    crops = pack([sizes * 0, -(sizes + base[:, 0] + base[:, 1]) % blocks], 1)
    return base + crops, crops


@export("batch_to_space")
def batch_to_space(
    input: TensorLike, block_shape: IntsLike, crops: TensorLike, name: str | None = None
) -> Tensor:
    """The inverse of `space_to_batch`. One number for `block_shape` stands for a square."""
    x = ranked(input)
    shape = [block_shape] * 2 if isinstance(block_shape, int) else block_shape
    blocks, margins = _blocks_and_margins(x, shape, crops)
    end = 1 + len(blocks)
    counts, rest = x._dims[1:end], x._dims[end:]
    batch = _divided(x._dims[0], math.prod(blocks), "the size of the batch")
    sizes = [count * block for count, block in zip(counts, blocks, strict=True)]
    whole = _rearranged(
        x,
        (*blocks, batch, *counts, math.prod(rest)),
        (end - 1, *_interleaved(range(end, 2 * end - 1), range(end - 1)), 2 * end - 1),
        (batch, *sizes, *rest),
    )
    kept = [slice(a, size - b) for size, (a, b) in zip(sizes, margins, strict=True)]
    fits = all_of(part.start <= part.stop for part in kept)
    require(fits, "the crops {} exceed the sizes {}", margins, sizes)
    return whole[(slice(None), *kept)]
