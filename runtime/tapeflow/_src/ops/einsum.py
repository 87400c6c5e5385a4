"""Einstein summation, as a series of matrix products."""

import itertools
import math
import re
from typing import NamedTuple

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import describe, one_of, same_dtype
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.precision import is_half, narrowed, widened
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.products import contract
from tapeflow._src.ops.shapes import permute
from tapeflow._src.ops.sizes import Size, ranked, with_rank

# A letter, or for an axis under an ellipsis, its place counted from the ellipsis's end.
_Label = str | int
# For choosing the order of the products, in place of a size that is unknown.
_ASSUMED_SIZE = 64
_SUBSCRIPTS = r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)"


class _Term(NamedTuple):
    value: Tensor
    labels: list[_Label]

    def axes(self, labels: list[_Label]) -> list[int]:
        return [self.labels.index(label) for label in labels]


@export("linalg.einsum", "einsum")
def einsum(
    equation: str, *inputs: TensorLike, optimize: str = "greedy", name: str | None = None
) -> Tensor:
    """Multiply and sum over labelled axes, as in "bij,bjk->bik".

    The pair of operands with the smallest result is contracted first, whatever `optimize` is.
    """
    one_of("optimize", optimize, ("greedy", "optimal", "branch-2", "branch-all", "auto"))
    operands, arrow, result = "".join(equation.split()).partition("->")
    if operands.count(",") + 1 != len(inputs):
        raise error(
            ValueError, f"{equation!r} has {operands.count(',') + 1} operands, not {len(inputs)}"
        )
    tensors = same_dtype(*inputs)
    first = tensors[0]
    if is_half(first) and all(each.dtype is first.dtype for each in tensors):
        return narrowed(einsum(equation, *map(widened, tensors)), first)
    terms = [_labelled(x, text) for x, text in zip(tensors, operands.split(","), strict=True)]
    output = _output_labels(terms, result if arrow else None)
    _check_sizes(terms)
    terms = [_take_diagonals(term) for term in terms]
    while len(terms) > 1:
        terms = _contract_cheapest(terms, output)
    last = _sum_out(terms[0], set(output))
    return p.identity(permute(last.value, last.axes(output)))


def _split(subscripts: str) -> tuple[str, str | None, str]:
    match = re.fullmatch(_SUBSCRIPTS, subscripts)
    if not match:
        raise error(ValueError, f"{subscripts!r} must be letters, with at most one '...'")
    return match[1], match[2], match[3]


def _labelled(x: Tensor, subscripts: str) -> _Term:
    before, ellipsis, after = _split(subscripts)
    x = ranked(x) if ellipsis else with_rank(x, len(before))
    hidden = x.ndim - len(before) - len(after)
    if hidden < 0 or (hidden and not ellipsis):
        raise invalid(f"the subscripts {subscripts!r} do not fit {describe(x)}")
    return _Term(x, [*before, *range(-hidden, 0), *after])


def _output_labels(terms: list[_Term], subscripts: str | None) -> list[_Label]:
    labels = [label for term in terms for label in term.labels]
    hidden = sorted({label for label in labels if isinstance(label, int)})
    if subscripts is None:
        return [
            *hidden,
            *sorted(
                label for label in labels if isinstance(label, str) and labels.count(label) == 1
            ),
        ]
    before, ellipsis, after = _split(subscripts)
    output: list[_Label] = [*before, *hidden, *after]
    if hidden and not ellipsis:
        raise invalid(f"the output {subscripts!r} needs '...', as the inputs have it")
    if len(set(output)) < len(output) or not set(output) <= set(labels):
        raise error(ValueError, f"the output {subscripts!r} may only have input labels, each once")
    return output


def _check_sizes(terms: list[_Term]) -> None:
    sizes: dict[_Label, Size] = {}
    for term in terms:
        for label, size in zip(term.labels, term.value._dims, strict=True):
            # Axes under an ellipsis broadcast, which matmul checks.
            if isinstance(label, str) and (first := sizes.setdefault(label, size)) is not size:
                require(
                    first == size, "label '{}' has both size {} and size {}", label, first, size
                )


def _take_diagonals(term: _Term) -> _Term:
    for label in dict.fromkeys(term.labels):
        same = [axis for axis, each in enumerate(term.labels) if each == label]
        if len(same) > 1:
            rest = [axis for axis in range(len(term.labels)) if axis not in same]
            size = term.value._dims[same[0]]
            diagonal = p.broadcast_to(count_to(size)[:, None], (size, len(same)))
            value = p.gather(permute(term.value, same + rest), diagonal, 0, 0, True, FAIL)
            term = _Term(value, [label, *(term.labels[axis] for axis in rest)])
    return term


def _sum_out(term: _Term, kept: set[_Label]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    if not axes:
        return term
    return _Term(
        p.reduce_sum(term.value, False, axes), [label for label in term.labels if label in kept]
    )


def _contract_cheapest(terms: list[_Term], output: list[_Label]) -> list[_Term]:
    def others(pair: tuple[_Term, _Term]) -> list[_Term]:
        return [term for term in terms if term is not pair[0] and term is not pair[1]]

    def needed_after(pair: tuple[_Term, _Term]) -> set[_Label]:
        return set(output).union(*(term.labels for term in others(pair)))

    def result_size(pair: tuple[_Term, _Term]) -> int:
        sizes = {
            label: _ASSUMED_SIZE if n is None else n
            for term in pair
            for label, n in zip(term.labels, term.value.shape, strict=True)
        }
        return math.prod(sizes[label] for label in needed_after(pair) & sizes.keys())

    pair = min(itertools.combinations(terms, 2), key=result_size)
    kept = needed_after(pair)
    a, b = (
        _sum_out(pair[0], kept.union(pair[1].labels)),
        _sum_out(pair[1], kept.union(pair[0].labels)),
    )
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = (
        [label for label in shared if label in kept],
        [label for label in shared if label not in kept],
    )
    value = contract(
        a.value, b.value, (a.axes(batch), b.axes(batch)), (a.axes(summed), b.axes(summed))
    )
    return [
        _Term(value, batch + [label for label in a.labels + b.labels if label not in shared]),
        *others(pair),
    ]
