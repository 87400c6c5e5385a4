"""Diagonals and bands of stacks of matrices.

`k` is a diagonal (above the main one if positive), or the lowest and highest of a band. A band's
diagonals are rows, highest first, and `align` says on which side the upper and the lower ones lie.
"""

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.arguments import as_int, as_ints, describe, one_of, same_dtype
from tapeflow._src.conversion import pack
from tapeflow._src.errors import invalid
from tapeflow._src.export import export
from tapeflow._src.ops.creation import count_to
from tapeflow._src.primitives import SKIP, p

_ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")


def matrices(value: TensorLike) -> Tensor:
    x = to_tensor(value)
    if x.ndim < 2:
        raise invalid(f"expected a matrix or a stack of them, not {describe(x)}")
    return x


def _band(k: IntsLike) -> tuple[int, int]:
    bounds = as_ints(k)
    if len(bounds) not in (1, 2) or bounds[0] > bounds[-1]:
        raise invalid(f"k must be one diagonal, or the lowest and the highest, not {list(bounds)}")
    return bounds[0], bounds[-1]


def _coordinates(rows: int, columns: int, k: IntsLike, align: str) -> Tensor:
    """The row and column of each place in the band. Those of padding lie outside the matrix."""
    low, high = _band(k)
    upper_right, lower_right = divmod(one_of("align", align, _ALIGNMENTS), 2)
    if not all(each == 0 or -rows < each < columns for each in (low, high)):
        raise invalid(f"diagonals {low} to {high} are not all in a {rows} by {columns} matrix")
    longest = min(rows + min(high, 0), columns - max(low, 0))
    corners = []
    for d in range(high, low - 1, -1):
        is_right = (d >= 0 and upper_right) or (d <= 0 and lower_right)
        lead = longest - min(rows + min(d, 0), columns - max(d, 0)) if is_right else 0
        corners.append([[max(-d, 0) - lead, max(d, 0) - lead]])
    steps = count_to(longest)
    places = pack([steps, steps], 1) + corners
    return places[0] if low == high else places


def _padding(value: TensorLike, like: Tensor) -> Tensor:
    return to_tensor(False if type(value) is int and value == 0 else value, like.dtype)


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
    values, (low, high) = to_tensor(diagonal), _band(k)
    batch_rank = values.ndim - (1 if low == high else 2)
    if batch_rank < 0:
        raise invalid(f"{describe(values)} has too few dimensions to hold the diagonals")
    least_rows, least_columns = values._dims[-1] - min(high, 0), values._dims[-1] + max(low, 0)
    rows, columns = as_int(num_rows), as_int(num_cols)
    if rows == columns == -1:
        rows = columns = max(least_rows, least_columns)
    shape = (least_rows if rows == -1 else rows, least_columns if columns == -1 else columns)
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
    x, lower, upper = matrices(input), as_int(num_lower), as_int(num_upper)
    rows, columns = x._dims[-2:]
    if lower > rows or upper > columns:
        raise invalid(f"a band of {lower} below and {upper} above does not fit {describe(x)}")
    diagonal = count_to(columns) - count_to(rows)[:, None]
    is_kept = (diagonal >= (-rows if lower < 0 else -lower)) & (
        diagonal <= (columns if upper < 0 else upper)
    )
    return p.select(is_kept, x, False)


@export("linalg.trace")
def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return p.reduce_sum(diag_part(x), False, -1)
