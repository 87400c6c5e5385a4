"""Cutting a signal into overlapping frames, and adding those up again."""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.arguments import axis_of, describe, zero
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import Size, as_size, larger, ranked, refined, size_at


def at_least(rank: int, value: TensorLike) -> Tensor:
    x = to_tensor(value)
    if x.ndim is not None and x.ndim < rank:
        raise error(ValueError, f"expected at least {rank} dimensions, not {describe(x)}")
    return x


def positive(what: str, value: IntLike) -> Size:
    size = as_size(value)
    require(size > 0, what + " must be positive, but is {}", size, kind=ValueError)
    return size


def _places(count: Size, length: Size, step: Size) -> Tensor:
    return p.add(p.multiply(count_to(count), step)[:, None], count_to(length))


@export("signal.frame")
def frame(
    signal: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: IntLike = -1,
    name: str | None = None,
) -> Tensor:
    """Replace `axis` by two: the frames, and the samples of each.

    Frames that would run past the end are left out, or with `pad_end` filled with `pad_value`.
    """
    x, length, step = at_least(1, signal), as_size(frame_length), positive("frame_step", frame_step)
    require(length >= 0, "frame_length must not be negative, but is {}", length)
    position = axis_of(x, axis)
    samples = size_at(x, position)
    count = -(-samples // step) if pad_end else larger(0, 1 + (samples - length) // step)
    places = _places(count, length, step)
    if pad_end:
        is_default = type(pad_value) is int and pad_value == 0
        value = zero(x.dtype) if is_default else to_tensor(pad_value, x.dtype)
        shape = [1 if i == position else size for i, size in enumerate(ranked(x)._dims)]
        x = p.concat([x, p.broadcast_to(value, shape)], position)
        places = p.minimum(places, samples)
    return p.gather(x, places, position, 0, False, FAIL)


@export("signal.overlap_and_add")
def overlap_and_add(signal: TensorLike, frame_step: IntLike, name: str | None = None) -> Tensor:
    """Sum the frames of the last two axes, each starting `frame_step` after the one before."""
    frames, step = ranked(at_least(2, signal)), positive("frame_step", frame_step)
    *batch, count, length = frames._dims
    shape = (*batch, larger(0, length + step * (count - 1)))
    silence = refined(p.broadcast_to(zero(frames.dtype), shape), shape)
    return p.scatter_add(silence, _places(count, length, step), frames, len(batch), 0, False, FAIL)
