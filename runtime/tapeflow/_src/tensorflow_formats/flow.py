"""Conditions and loops over flat lists, whose members may also be variables or tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.control.branches import cond_of_traces
from tapeflow._src.control.loops import while_of_traces
from tapeflow._src.graph.ir import Kind, joined, kind_of
from tapeflow._src.tracing import lists
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.tracing.trace import Trace

Values = list[Any]


class Body(ABC):
    @abstractmethod
    def unchanged(self) -> Collection[int]:
        """The places at which it gives back what it takes."""


def choose(
    predicate: Tensor, then: Callable[[], Values], otherwise: Callable[[], Values]
) -> Values:
    if (known := get_static_value(predicate)) is not None:
        return then() if known else otherwise()
    traces, results = [Trace("then"), Trace("else")], []
    for trace, branch in zip(traces, (then, otherwise), strict=True):
        with trace.active():
            results.append(branch())
    places = [i for i, (a, b) in enumerate(zip(*results, strict=True)) if a is not b]
    outputs = []
    for trace, values in zip(traces, results, strict=True):
        with trace.active():
            outputs.append([to_tensor(values[i]) for i in places])
    if [x.dtype for x in outputs[0]] != [x.dtype for x in outputs[1]]:
        raise ValueError("the branches give different dtypes")
    return _replaced(results[0], places, cond_of_traces(predicate, traces, outputs))


def either(predicate: Tensor | bool, first: Values, second: Values) -> Values:
    return choose(to_tensor(predicate), lambda: first, lambda: second)


def only_if(predicate: Tensor, work: Callable[[], Values]) -> Values:
    """While tracing. Where the predicate is false, the results are of no use."""
    then, otherwise = Trace("then"), Trace("else")
    with then.active():
        values = work()
    places = [i for i, x in enumerate(values) if isinstance(x, Tensor)]
    tensors = [values[i] for i in places]
    with otherwise.active():
        fillers = [lists.filler(*kind_of(x)) for x in tensors]
    # Constants must stay known, as they may be shapes and axes.
    known = [x._handle.known_value() if x._handle else x for x in tensors]
    results = cond_of_traces(predicate, [then, otherwise], [tensors, fillers])
    kept = [
        x if y is None or x.dtype.is_floating else y for x, y in zip(results, known, strict=True)
    ]
    return _replaced(values, places, kept)


def loop(
    test: Callable[[Values], Tensor],
    body: Callable[[Values], Values],
    start: Values,
    unchanged: Collection[int] = (),
) -> Values:
    """The shapes of the carried values are loosened until the body keeps them."""
    if executing_eagerly():
        while test(start):
            start = body(start)
        return start
    places = [i for i, x in enumerate(start) if isinstance(x, Tensor) and i not in unchanged]
    kinds = [kind_of(start[i]) for i in places]

    def carried_into(trace: Trace) -> Values:
        return _replaced(start, places, [trace.add_input(kind, "carried") for kind in kinds])

    while True:
        with (stepping := Trace("body")).active():
            following = body(carried_into(stepping))
            outputs = [to_tensor(following[i]) for i in places]
        if (loosened := list(map(_loosened, kinds, outputs))) == kinds:
            break
        stepping.finish([])
        kinds = loosened
    with (testing := Trace("test")).active():
        goes_on = p.reshape(test(carried_into(testing)), ())
    results = while_of_traces(testing, goes_on, stepping, outputs, [start[i] for i in places])
    return _replaced(start, places, results)


def _loosened(kind: Kind, following: Tensor) -> Kind:
    if following.dtype is not kind[0]:
        raise ValueError("a loop changes the dtype of a value")
    return kind[0], joined(kind[1], kind_of(following)[1])


def _replaced(values: Values, places: Sequence[int], others: Sequence[Tensor]) -> Values:
    changes = dict(zip(places, others, strict=True))
    return [changes.get(i, value) for i, value in enumerate(values)]
