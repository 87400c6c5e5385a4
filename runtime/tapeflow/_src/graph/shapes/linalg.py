"""Rules for the primitives on stacks of matrices."""

from tapeflow._src.graph.ir import Kind, Shape, Value
from tapeflow._src.graph.shapes.algebra import Size, broadcast, require, rule, same_shape, same_size


def _matrices(x: Value, is_transposed: int = False) -> tuple[Shape, Size, Size]:
    """The shape of the stack, and the rows and columns of each matrix."""
    if x.shape is None:
        return None, None, None
    require(len(x.shape) >= 2, "expected a matrix or a stack of them")
    rows, columns = x.shape[-2:]
    return (x.shape[:-2], columns, rows) if is_transposed else (x.shape[:-2], rows, columns)


def _squares(x: Value) -> tuple[Shape, Size]:
    batch, rows, columns = _matrices(x)
    return batch, same_size(rows, columns, "sides")


def _stacked(x: Value, batch: Shape, *tail: Size) -> Kind:
    return x.dtype, None if batch is None else batch + tail


def _smaller(a: Size, b: Size) -> Size:
    return None if a is None or b is None else min(a, b)


@rule("matmul")
def matmul(a: Value, b: Value, transpose_a: int, transpose_b: int) -> Kind:
    a_batch, rows, a_depth = _matrices(a, transpose_a)
    b_batch, b_depth, columns = _matrices(b, transpose_b)
    same_size(a_depth, b_depth, "inner sizes")
    return _stacked(a, broadcast(a_batch, b_batch), rows, columns)


@rule("solve triangular_solve")
def solve(a: Value, b: Value, lower: int = False) -> Kind:
    (batch, size), (b_batch, rows, columns) = _squares(a), _matrices(b)
    return _stacked(b, same_shape(batch, b_batch), same_size(size, rows), columns)


@rule("det")
def det(a: Value) -> Kind:
    return _stacked(a, _squares(a)[0])


@rule("slogdet")
def slogdet(a: Value) -> list[Kind]:
    return [det(a)] * 2


@rule("cholesky")
def cholesky(a: Value) -> Kind:
    batch, size = _squares(a)
    return _stacked(a, batch, size, size)


@rule("qr")
def qr(a: Value, full: int) -> list[Kind]:
    batch, rows, columns = _matrices(a)
    inner = rows if full else _smaller(rows, columns)
    return [_stacked(a, batch, rows, inner), _stacked(a, batch, inner, columns)]


@rule("svd")
def svd(a: Value, has_vectors: int, full: int) -> list[Kind]:
    batch, *sides = _matrices(a)
    count = _smaller(*sides)
    vectors = [_stacked(a, batch, n, 0 if not has_vectors else n if full else count) for n in sides]
    return [_stacked(a, batch, count), *vectors]


@rule("eigh")
def eigh(a: Value, has_vectors: int) -> list[Kind]:
    batch, size = _squares(a)
    return [_stacked(a, batch, size), _stacked(a, batch, size, size if has_vectors else 0)]
