"""One embedding for each row of ids."""

from collections.abc import Sequence

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import one_of
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.nn.layers import embedding_lookup
from tapeflow._src.ops.binary import divide_no_nan
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.segments import unsorted_segment_sum
from tapeflow._src.ops.sizes import Size, as_size, count_of, ranked, size_at
from tapeflow._src.ragged.tensor import RaggedTensor
from tapeflow._src.sparse import layout
from tapeflow._src.sparse.indices import positions
from tapeflow._src.sparse.tensor import SparseTensor, parts_of
from tapeflow._src.values.conversion import cast_tensor

_Bags = SparseTensor | RaggedTensor
_Shards = TensorLike | Sequence[TensorLike]


def _as_sparse(ids: _Bags, weights: _Bags | None) -> tuple[SparseTensor, Tensor | None]:
    bags = ids.to_sparse() if isinstance(ids, RaggedTensor) else ids
    count = size_at(parts_of(bags)[1], 0)
    if weights is None:
        return bags, None
    scales = weights.flat_values if isinstance(weights, RaggedTensor) else parts_of(weights)[1]
    require(size_at(scales, 0) == count, "there must be one weight for each id")
    return bags, scales


def _combined(
    rows: Tensor, weights: Tensor | None, bags: Tensor, count: Size, combiner: str | None
) -> Tensor:
    one_of("combiner", combiner, ("sum", "mean", "sqrtn", None))
    terms = widened(ranked(rows))
    scales = (
        full(p.shape(bags), 1, terms.dtype)
        if weights is None
        else cast_tensor(weights, terms.dtype)
    )
    scales = scales[(..., *[None] * (terms.ndim - 1))]
    total = unsorted_segment_sum(terms * scales, bags, count)
    if combiner == "sqrtn":
        squares = unsorted_segment_sum(scales * scales, bags, count)
        total *= p.rsqrt(p.select(squares > 0, squares, 1))
    elif combiner != "sum":
        total = divide_no_nan(total, unsorted_segment_sum(scales, bags, count))
    return narrowed(total, rows)


@export("nn.embedding_lookup_sparse")
def embedding_lookup_sparse(
    params: _Shards,
    sp_ids: _Bags,
    sp_weights: _Bags | None,
    combiner: str | None = None,
    max_norm: TensorLike | None = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """The weighted "mean", "sum" or "sqrtn" of the embeddings of each row of ids.

    There is a result for every row, and that of an empty one is zero.
    """
    bags, weights = _as_sparse(sp_ids, sp_weights)
    rows = embedding_lookup(params, bags.values, max_norm)
    count = as_size(bags.dense_shape[0]) if bags.shape[0] is None else bags.shape[0]
    return _combined(rows, weights, bags.indices[:, 0], count, combiner)


@export("nn.safe_embedding_lookup_sparse")
def safe_embedding_lookup_sparse(
    embedding_weights: _Shards,
    sparse_ids: _Bags,
    sparse_weights: _Bags | None = None,
    combiner: str = "mean",
    default_id: int | None = None,
    max_norm: TensorLike | None = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """`embedding_lookup_sparse` along the last axis, which passes over negative ids.

    Unless it sums, it passes over weights that are not positive too. A row with no id left has
    the embedding of `default_id`, or zeros.
    """
    bags, weights = _as_sparse(sparse_ids, sparse_weights)
    outer, keeps = bags.dense_shape[:-1], bags.values >= 0
    if weights is not None and combiner != "sum":
        keeps &= weights > 0
    count, kept = count_of(outer), layout.where_true(keeps)
    owners = positions(layout.taken(bags.indices, kept)[:, :-1], outer)
    rows = embedding_lookup(embedding_weights, layout.taken(bags.values, kept), max_norm)
    scales = None if weights is None else layout.taken(weights, kept)
    result = _combined(rows, scales, owners, count, combiner)
    if default_id is not None:
        is_empty = unsorted_segment_sum(owners * 0 + 1, owners, count) == 0
        default = embedding_lookup(embedding_weights, [default_id], max_norm)
        result = p.select(is_empty[(..., *[None] * (rows.ndim - 1))], default, result)
    return p.reshape(result, p.concat([outer, p.shape(rows)[1:]], 0))
