"""Connectionist temporal classification: labels for sequences whose alignment is unknown."""

import heapq
import math
from collections import defaultdict
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import floats, refuse
from tapeflow._src.base.errors import error
from tapeflow._src.base.precision import widened
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.control.folds import foldl
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes import algebra
from tapeflow._src.nn.activations import log_softmax
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, full
from tapeflow._src.ops.joining import pad
from tapeflow._src.ops.reductions import argmax, reduce_logsumexp, reduce_max, reduce_sum
from tapeflow._src.ops.segments import unsorted_segment_sum
from tapeflow._src.ops.sizes import size_at, with_rank
from tapeflow._src.sparse.layout import longs, reorder, to_dense
from tapeflow._src.sparse.tensor import SparseTensor
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import pack

_NEVER = -1e30  # As a log-probability. Infinity would make the gradients NaN.


def _scores(logits: TensorLike) -> Tensor:
    x = with_rank(widened(floats(logits)), 3)
    require(x.ndim == 3, "logits must have axes of time, batch and classes, not {kind}", x)
    return x


def _is_live(scores: Tensor, lengths: TensorLike) -> Tensor:
    """For each time and each item of the batch, whether its sequence still goes on."""
    ends, steps = longs(lengths), size_at(scores, 0)
    require((ends >= 0) & (ends <= steps), "the lengths must be from 0 to {}", steps)
    return count_to(steps)[:, None] < ends


@export("nn.ctc_loss")
def ctc_loss(
    labels: SparseTensor | TensorLike,
    logits: TensorLike,
    label_length: TensorLike | None,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: None = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each item of the batch, minus the log-probability of its labels over all alignments.

    It is infinite, with a gradient of zero, where the labels cannot fit in the steps.
    """
    refuse("unique", unique)
    scores = log_softmax(_scores(logits))
    scores = scores if logits_time_major else p.transpose(scores, (1, 0, 2))
    batch, classes = scores._dims[1:]
    if isinstance(labels, SparseTensor):
        if blank_index is None:
            raise error(ValueError, "sparse labels need a blank_index")
        rows = labels.indices[:, 0]
        label_length, labels = unsorted_segment_sum(rows * 0 + 1, rows, batch), to_dense(labels)
    if label_length is None:
        raise error(ValueError, "dense labels need a label_length")
    given, counts, blank = with_rank(longs(labels), 2), longs(label_length), blank_index or 0
    blank, width = blank % classes, size_at(given, 1)
    require((counts >= 0) & (counts <= width), "label_length must be from 0 to {}", width)
    given = p.select(count_to(width) < counts[:, None], given, blank)

    # A path goes through states: a blank before, between and after the labels.
    blanks = given * 0 + blank
    states = p.reshape(pack([blanks, given], 2), (batch, 2 * width))
    states = pad(states, [(0, 0), (0, 1)], constant_values=blank)
    places = count_to(2 * width + 1)
    may_skip = p.equal(places % 2, 1) & p.not_equal(states, _shifted(states, 2, -1))
    emitted = p.gather(p.transpose(scores, (1, 0, 2)), states, 2, 1, False, FAIL)

    def advance(before: Tensor, step: tuple[Tensor, Tensor]) -> Tensor:
        skipping = p.select(may_skip, _shifted(before, 2, _NEVER), _NEVER)
        arriving = reduce_logsumexp(pack([before, _shifted(before, 1, _NEVER), skipping]), 0)
        return p.select(step[1][:, None], arriving + step[0], before)

    start = p.select(p.equal(places, 0), full(p.shape(states), 0, scores.dtype), _NEVER)
    steps = p.transpose(emitted, (1, 0, 2)), _is_live(scores, logit_length)
    last = foldl(advance, steps, start)
    is_end = (places <= 2 * counts[:, None]) & (places >= 2 * counts[:, None] - 1)
    total = reduce_logsumexp(p.select(is_end, last, _NEVER), 1)
    return p.select(total < _NEVER / 2, math.inf, -total)


def _shifted(x: Tensor, by: int, fill: float) -> Tensor:
    moved = pad(x, [(0, 0), (by, 0)], constant_values=fill)[:, :-by]
    moved.set_shape(x.shape)
    return moved


def _kept(labels: Tensor, is_kept: Tensor) -> SparseTensor:
    """The chosen labels of each row, moved to its start."""
    found, counts = p.where(is_kept), p.cast(is_kept, dtypes.int64)
    places = p.gather(p.cumsum(counts, 1, False, False), found, 0, 0, True, FAIL) - 1
    shape = [size_at(labels, 0), p.maximum(reduce_max(places), -1) + 1]
    values = p.gather(labels, found, 0, 0, True, FAIL)
    return SparseTensor(pack([found[:, 0], places], 1), values, to_tensor(shape, dtypes.int64))


@export("nn.ctc_greedy_decoder")
def ctc_greedy_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    merge_repeated: bool = True,
    blank_index: int | None = None,
) -> tuple[list[SparseTensor], Tensor]:
    """The labels of the best class at each time, and minus the sum of those classes' logits.

    The axes of `inputs` are time, batch and classes. The blank is by default the last class.
    """
    scores = p.stop_gradient(_scores(inputs))
    is_live = _is_live(scores, sequence_length)
    best = p.transpose(argmax(scores, 2), (1, 0))
    blank = (-1 if blank_index is None else blank_index) % size_at(scores, 2)
    is_kept = p.transpose(is_live, (1, 0)) & p.not_equal(best, blank)
    if merge_repeated:
        is_kept &= p.not_equal(best, _shifted(best, 1, -1))
    total = reduce_sum(p.select(is_live, reduce_max(scores, 2), 0), 0)
    return [_kept(best, is_kept)], -total[:, None]


def _best_prefixes(scores: Array, width: int) -> list[tuple[float, tuple[int, ...]]]:
    """Each prefix has two log-probabilities: of its paths that end in a blank, and in a label."""
    beam: dict[tuple[int, ...], Any] = {(): (0.0, -math.inf)}
    for *labels, blank in scores.tolist():
        grown: dict[tuple[int, ...], Any] = defaultdict(lambda: [-math.inf, -math.inf])
        likely = heapq.nlargest(width + 1, range(len(labels)), labels.__getitem__)
        for prefix, (in_blank, in_label) in beam.items():
            whole = np.logaddexp(in_blank, in_label)
            grown[prefix][0] = whole + blank
            if prefix:
                grown[prefix][1] = np.logaddexp(grown[prefix][1], in_label + labels[prefix[-1]])
            known = (each[-1] for each in beam if each and each[:-1] == prefix)
            for label in {*likely, *known}:
                before = in_blank if prefix[-1:] == (label,) else whole
                longer = grown[*prefix, label]
                longer[1] = np.logaddexp(longer[1], before + labels[label])
        beam = dict(heapq.nlargest(width, grown.items(), lambda item: np.logaddexp(*item[1])))
    return [(np.logaddexp(*parts), prefix) for prefix, parts in beam.items()]


def _search_rule(scores: Value, lengths: Value, *, width: int, count: int) -> list[Kind]:
    require_dtype(scores, dtypes.float32, dtypes.float64)
    require_dtype(lengths, dtypes.int64)
    algebra.require(1 <= count <= width, "top_paths must be from 1 to beam_width")
    steps, batch, _ = algebra.with_rank(scores.shape, 3)
    batch = algebra.same_size(batch, algebra.with_rank(lengths.shape, 1)[0])
    return [(dtypes.int64, (count, batch, steps)), (scores.dtype, (batch, count))]


@host_primitive("ctc.beam_search", _search_rule)
def _beam_search(scores: Array, lengths: Array, *, width: int, count: int) -> tuple[Array, Array]:
    """The paths, filled up with -1, and their log-probabilities."""
    paths = np.full((count, len(lengths), len(scores)), -1)
    totals = np.full((len(lengths), count), -np.inf)
    for item, length in enumerate(lengths.tolist()):
        algebra.require(0 <= length <= len(scores), f"the lengths must be from 0 to {len(scores)}")
        best = _best_prefixes(scores[:length, item], width)
        for rank, (total, prefix) in enumerate(best[:count]):
            paths[rank, item, : len(prefix)], totals[item, rank] = prefix, total
    return paths, totals


@export("nn.ctc_beam_search_decoder")
def ctc_beam_search_decoder(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest labels that a beam search finds, and their log-probabilities.

    The axes of `inputs` are time, batch and classes. The last class is the blank.
    """
    scores = log_softmax(p.stop_gradient(_scores(inputs)))
    paths, totals = _beam_search.many(
        scores, longs(sequence_length), width=beam_width, count=top_paths
    )
    return [_kept(paths[rank], paths[rank] >= 0) for rank in range(top_paths)], totals


def _distance_rule(a_places: Value, a: Value, b_places: Value, b: Value, counts: Value) -> Kind:
    for each in (a_places, b_places, counts):
        require_dtype(each, dtypes.int64)
    require_dtype(b, a.dtype)
    algebra.same_shape(a_places.shape, a.shape)
    algebra.same_shape(b_places.shape, b.shape)
    return dtypes.float32, counts.shape


@host_primitive("ctc.edit_distance", _distance_rule)
def _distances(a_places: Array, a: Array, b_places: Array, b: Array, counts: Array) -> Any:
    """The places are sorted, and say which of `counts` each label belongs to."""
    starts = np.arange(1, counts.size)
    firsts, seconds = (
        np.split(x, at.searchsorted(starts)) for x, at in ((a, a_places), (b, b_places))
    )
    distances = []
    for first, second in zip(firsts, seconds, strict=True):
        row = steps = np.arange(len(second) + 1)
        for label in first:
            row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (second != label)))
            row = np.minimum.accumulate(row - steps) + steps
        distances.append(row[-1])
    return np.reshape(distances[: counts.size], counts.shape)


@export("edit_distance")
def edit_distance(
    hypothesis: SparseTensor,
    truth: SparseTensor,
    normalize: bool = True,
    name: str = "edit_distance",
) -> Tensor:
    """The Levenshtein distance of each pair of sequences, over the true length if `normalize`."""
    if not (isinstance(hypothesis, SparseTensor) and isinstance(truth, SparseTensor)):
        raise error(TypeError, "expected two SparseTensors; see tf.sparse.from_dense")
    guess, goal = reorder(hypothesis), reorder(truth)
    shape = p.maximum(guess.dense_shape, goal.dense_shape)[:-1]
    strides = p.cumprod(shape, 0, True, True)
    of_guess, of_goal = (reduce_sum(each.indices[:, :-1] * strides, 1) for each in (guess, goal))
    lengths = unsorted_segment_sum(of_goal * 0 + 1, of_goal, p.reduce_prod(shape, False, 0))
    distances = _distances(of_guess, guess.values, of_goal, goal.values, lengths)
    if normalize:
        distances = p.select(distances > 0, distances / p.cast(lengths, dtypes.float32), 0)
    return p.reshape(distances, shape)
