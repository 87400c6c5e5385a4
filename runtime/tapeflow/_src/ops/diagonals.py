"""Diagonals and bands of stacks of matrices.

`k` is a diagonal (above the main one if positive), or the lowest and highest of a band. A band's
diagonals are rows, highest first, and `align` says on which side the upper and the lower ones lie.
"""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import as_ints, describe, one_of, same_dtype, zero
from tapeflow._src.base.errors import invalid
from tapeflow._src.base.primitives import SKIP, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import (
    Size,
    all_of,
    are_equal,
    as_size,
    count_of,
    either,
    is_known,
    larger,
    ranked,
    size_at,
    smaller,
)
from tapeflow._src.values.conversion import pack

_ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")


def matrices(value: TensorLike) -> Tensor:
    x = ranked(value)
    if x.ndim < 2:
        raise invalid(f"expected a matrix or a stack of them, not {describe(x)}")
    return x


def _band(k: IntsLike) -> tuple[int, int]:
    bounds = as_ints(k)
    if len(bounds) not in (1, 2) or bounds[0] > bounds[-1]:
        raise invalid(f"k must be one diagonal, or the lowest and the highest, not {list(bounds)}")
    return bounds[0], bounds[-1]


def _coordinates(rows: Size, columns: Size, k: IntsLike, align: str) -> Tensor:
    """The row and column of each place in the band. Those of padding lie outside the matrix."""
    low, high = _band(k)
    upper_right, lower_right = divmod(one_of("align", align, _ALIGNMENTS), 2)
    is_inside = all_of((-rows < each) & (each < columns) for each in (low, high) if each)
    require(
        is_inside, "diagonals {} to {} are not all in a {} by {} matrix", low, high, rows, columns
    )
    longest = smaller(rows + min(high, 0), columns - max(low, 0))
    corners = []
    for d in range(high, low - 1, -1):
        is_right = (d >= 0 and upper_right) or (d <= 0 and lower_right)
        lead = (
            longest - smaller(rows + min(d, 0), columns - max(d, 0))
            if is_right and low < high
            else 0
        )
        corners.append([[max(-d, 0) - lead, max(d, 0) - lead]])
    steps = count_to(longest)
    places = pack([steps, steps], 1) + corners
    return places[0] if low == high else places


def _padding(value: TensorLike, like: Tensor) -> Tensor:
    return zero(like.dtype) if type(value) is int and value == 0 else to_tensor(value, like.dtype)


@export("linalg.diag")
def diag(
    diagonal: TensorLike,
    name: str = "diag",
    k: IntsLike = 0,
    num_rows: IntLike = -1,
    num_cols: IntLike = -1,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with the given diagonals, by default the smallest square ones."""
    values, (low, high) = ranked(diagonal), _band(k)
    batch_rank = values.ndim - (1 if low == high else 2)
    if batch_rank < 0:
        raise invalid(f"{describe(values)} has too few dimensions to hold the diagonals")
    least_rows, least_columns = values._dims[-1] - min(high, 0), values._dims[-1] + max(low, 0)
    rows, columns = as_size(num_rows), as_size(num_cols)
    is_square, side = (rows == -1) & (columns == -1), larger(least_rows, least_columns)
    shape = tuple(
        either(is_square, side, either(given == -1, least, given))
        for given, least in ((rows, least_rows), (columns, least_columns))
    )
    background = p.broadcast_to(_padding(padding_value, values), values._dims[:batch_rank] + shape)
    return set_diag(background, values, k=k, align=align)


@export("linalg.diag_part")
def diag_part(
    input: TensorLike,
    name: str = "diag_part",
    k: IntsLike = 0,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """The given diagonals of each matrix."""
    x = matrices(input)
    places = _coordinates(x._dims[-2], x._dims[-1], k, align)
    is_inside = p.reduce_all((places >= 0) & (places < x._dims[-2:]), False, -1)
    return p.select(
        is_inside, p.gather(x, places, x.ndim - 2, 0, True, SKIP), _padding(padding_value, x)
    )


@export("linalg.set_diag")
def set_diag(
    input: TensorLike,
    diagonal: TensorLike,
    name: str = "set_diag",
    k: IntsLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """A copy of each matrix with the given diagonals replaced."""
    x, values = same_dtype(input, diagonal)
    places = _coordinates(matrices(x)._dims[-2], x._dims[-1], k, align)
    return p.scatter_update(x, places, values, x.ndim - 2, 0, True, SKIP)


@export("linalg.band_part")
def band_part(
    input: TensorLike, num_lower: IntLike, num_upper: IntLike, name: str | None = None
) -> Tensor:
    """Keep so many diagonals below and above the main one (all if negative); zero the rest."""
    x, lower, upper = to_tensor(input), as_size(num_lower), as_size(num_upper)
    rows, columns = (size_at(x, -2), size_at(x, -1)) if x.ndim is None else matrices(x)._dims[-2:]
    limits = ((lower, rows), (upper, columns))
    fits = all_of((is_known(width) and width <= 0) or width <= size for width, size in limits)
    require(fits, "a band of {} below and {} above does not fit {kind}", lower, upper, x)
    below, above = (either(width < 0, size, width) for width, size in limits)
    diagonal = count_to(columns) - count_to(rows)[:, None]
    is_kept = (diagonal >= -below) & (diagonal <= above)
    return p.select(is_kept, x, zero(x.dtype))


@export("linalg.trace")
def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return p.reduce_sum(diag_part(x), False, -1)


@export("linalg.tensor_diag")
def tensor_diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, which has `diagonal[i...]` at `[i..., i...]` and else zeros."""
    x = ranked(diagonal)
    if x.ndim == 0:
        raise invalid("the diagonal must have at least one dimension")
    return p.reshape(diag(p.reshape(x, (-1,))), (*x._dims, *x._dims))


@export("linalg.tensor_diag_part")
def tensor_diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    """The inverse of `tensor_diag`."""
    x = ranked(input)
    half, rest = x._dims[: x.ndim // 2], x._dims[x.ndim // 2 :]
    require(x.ndim > 0 and are_equal(half, rest), "the two halves of {kind}'s shape differ", x)
    return p.reshape(diag_part(p.reshape(x, (count_of(half),) * 2)), half)
