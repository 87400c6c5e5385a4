"""Rules for the primitives on lists. In their `shape`, -1 is any size, and a scalar any rank."""

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Kind, Shape, Value
from tapeflow._src.graph.shapes.algebra import integers, require, rule


def _pattern(shape: Value) -> Shape:
    sizes = integers(shape) if shape.shape else None
    return sizes and tuple(None if size == -1 else size for size in sizes)


@rule("list_new list_set list_erase list_resize list_split list_add")
def gives_list(*_: object) -> Kind:
    return dtypes.LIST, ()


@rule("list_unstack")
def list_unstack(x: Value) -> Kind:
    require(x.shape != (), "a scalar cannot be unstacked")
    return gives_list()


@rule("list_size")
def list_size(items: Value) -> Kind:
    return dtypes.int32, ()


@rule("list_get")
def list_get(items: Value, index: Value, shape: Value, dtype: int, checks_range: int) -> Kind:
    return dtypes.BY_CODE[dtype], _pattern(shape)


@rule("list_stack")
def list_stack(items: Value, shape: Value, dtype: int) -> Kind:
    return dtypes.BY_CODE[dtype], _pattern(shape)


@rule("list_concat")
def list_concat(items: Value, shape: Value, lengths: Value, dtype: int) -> list[Kind]:
    pattern = _pattern(shape)
    return [(dtypes.BY_CODE[dtype], pattern and (None, *pattern[1:])), (dtypes.int64, (None,))]
