"""Python's effects in a tensor's branch or loop are refused if tracing would change the result."""

import collections
import contextlib
import heapq
import inspect
import itertools
import queue
import traceback
import types

import numpy as np
import pytest
from counting_object import Counter

import tapeflow as tf

REFUSED = []
rounds = 0


def refused(words):
    return lambda function: REFUSED.append(pytest.param(function, words, id=function.__name__))


@refused(r"reads the list that line \d+ changes.*tf.TensorArray")
def appends_in_a_branch(x):
    losses, penalty = [x], 2 * x
    if x > 5:
        losses.append(penalty)
    return tf.add_n(losses)  # here


@refused("the list")
def appends_in_a_loop(x):
    terms = {"all": []}
    for _ in tf.range(3):
        terms["all"].append(x)
    return tf.nest.flatten(terms)  # here


@refused("the list")
def the_other_branch_reads(x):
    items = [1]
    if x > 5:
        items += [2]
    else:
        x += len(items)  # here
    return x


@refused("the list")
def pops_in_each_round(x):
    items = [1, 2, 3]
    for _ in tf.range(3):  # here
        x += items.pop()
    return x


@refused("the list")
def is_changed_by_a_library(x):
    heap = [3]
    if x > 5:
        heapq.heappush(heap, 1)
    return x * heap[0]  # here


@refused("the list")
def is_changed_to_the_right_of_and(x):
    items = []
    _ = x > 5 and items.append(1) is None
    return 1 if items else 0  # here


@refused("the list")
def is_changed_in_a_conditional_expression(x):
    items = [1, 2]
    y = items.pop() if x > 5 else 0
    return y + items[-1]  # here


@refused("the list")
def is_changed_by_a_callback_of_cond(x):
    items = []
    tf.cond(x > 5, lambda: items.append(1), lambda: None)
    return len(items)  # here


@refused("the attribute `count`")
def is_changed_by_a_callback_of_map_fn(x):
    counter = Counter()
    return tf.map_fn(lambda row: row + counter.bump(), tf.stack([x, x]))  # here


@refused("the list")
def is_changed_by_a_callee_with_its_own_condition(x):
    def add_if_large(items):
        if x > 5:
            items.append(1)

    add_if_large(items := [0])
    return [each + x for each in items]  # here


@refused("the dict")
def updates_a_dict(x):
    settings = {"scale": 1}
    if x > 5:
        settings.update(scale=2)
    return x * settings["scale"]  # here


@refused("the dict")
def sets_a_default(x):
    settings = {}
    if x > 5:
        settings.setdefault("scale", 2)
    return x * settings.get("scale", 1)  # here


@refused("the dict")
def counts_in_a_dict(x):
    counts = {}

    def count(key):
        counts[key] = counts.get(key, 0) + 1
        return counts[key]

    for _ in tf.range(3):  # here
        x += count("a")
    return x


@refused("the list")
def appends_to_a_default(x):
    groups = collections.defaultdict(list)
    if x > 5:
        groups["large"].append(1)
    return len(groups["large"])  # here


@refused("the list")
def appends_to_the_list_that_a_tensor_chose(x):
    large, small = [], []
    (large if x > 5 else small).append(1)
    return len(small)  # here


@refused("the ndarray")
def adds_to_an_array_under_another_name(x):
    total = counts = np.ones(2, np.int32)
    for _ in tf.range(3):
        total += 1
    return x * counts  # here


@refused("the OrderedDict")
def reorders_a_dict(x):
    recent = collections.OrderedDict(a=1, b=2)
    if x > 5:
        recent.move_to_end("a")
    return [*recent.values()]  # here


@refused("the dict")
def is_read_by_a_context_manager(x):
    settings = {"scale": 1}

    @contextlib.contextmanager
    def scaling():
        yield settings["scale"]

    if x > 5:
        settings.update(scale=2)
    with scaling() as scale:  # here
        return x * scale


@refused("cannot catch.*`if`")
def recovers_from_an_assertion(x):
    try:  # here
        assert x > 5
    except AssertionError:
        x = -x
    return x


@refused("cannot catch")
def recovers_from_an_op(x):
    try:  # here
        return tf.gather([1], x)
    except tf.errors.InvalidArgumentError:
        return x


@refused("the set")
def adds_to_a_set(x):
    seen = set()
    if x > 5:
        seen.add("large")
    return x + ("large" in seen)  # here


@refused("the deque")
def puts_in_a_queue(x):
    waiting = queue.Queue()
    if x > 5:
        waiting.put(1)
    return waiting.qsize()  # here


@refused("the ndarray")
def assigns_to_a_view_of_an_array(x):
    mask = np.ones(3, np.int32)
    tail = mask[1:]
    if x > 5:
        tail[0] = 0
    return x * mask  # here


@refused("the ndarray")
def scales_an_array_in_place(x):
    mask = np.ones(3, np.int32)
    for _ in tf.range(3):  # here
        np.multiply(mask, 2, out=mask)
    return x * mask.sum()


@refused("the attribute `count`")
def calls_a_method_that_assigns(x):
    counter = Counter()
    if x > 5:
        counter.bump()
    return x + counter.count  # here


@refused("the attribute `is_spent`")
def takes_what_is_given_once(x):
    counter = Counter()
    for _ in tf.range(3):  # here
        x += counter.take()
    return x


@refused("the attribute `count`")
def reads_a_property_that_counts(x):
    counter = Counter()
    for _ in tf.range(3):  # here
        x += counter.next
    return x


@refused("the list")
def is_read_by_a_special_method(x):
    counter = Counter()
    if x > 5:
        counter.note(1)
    return len(counter)  # here


@refused("the attribute `gain`")
def sets_attributes_in_an_inner_loop(x):
    layers = [types.SimpleNamespace(gain=1), types.SimpleNamespace(gain=1)]
    if x > 5:
        for layer in layers:
            layer.gain = 0
    return x * layers[0].gain  # here


@refused("the attribute `gain`")
def sets_an_attribute_of_a_class_by_name(x):
    class Layer:
        gain = 1

    if x > 5:
        setattr(Layer, "GAIN".lower(), 0)
    return x * Layer().gain  # here


def count_round():
    global rounds
    rounds += 1


@refused("`rounds`")
def a_callee_assigns_a_global(x):
    for _ in tf.range(3):
        count_round()
    return x + rounds  # here


@refused("the list_iterator that .* advances")
def advances_an_iterator(x):
    items = iter([1, 2, 3])
    if x > 5:
        next(items)
    return x * next(items)  # here


@refused("the count")
def advances_an_iterator_in_each_round(x):
    numbers = itertools.count()
    while x < 5:  # here
        x += 1 + next(numbers)
    return x


@refused("the generator")
def advances_a_generator(x):
    squares = (i * i for i in range(9))
    for _ in tf.range(3):  # here
        x += next(squares)
    return x


@refused("the Generator.*tf.random")
def draws_with_numpy_in_each_round(x):
    generator = np.random.default_rng(0)
    for _ in tf.range(3):  # here
        x += int(generator.integers(9))
    return x


@refused("never `is True`.*`if x:`")
def compares_a_carried_flag_by_identity(x):
    is_first = True
    for _ in tf.range(3):
        if is_first is True:  # here
            x += 100
        is_first = False
    return x


@refused("never `is False`")
def compares_a_merged_flag_by_identity(x):
    is_large = False
    if x > 5:
        is_large = True
    return 1 if is_large is not False else 0  # here


@refused("never `is True`")
def matches_a_merged_flag(x):
    match not x > 5:  # here
        case True:
            return 1
    return 0


@refused("KeyError.* is raised under.*`assert`")
def catches_what_a_branch_raises(x):
    try:
        if x > 5:  # here
            raise KeyError
        return x
    except KeyError:
        return -x


@refused("IndexError")
def suppresses_what_a_loop_raises(x):
    with contextlib.suppress(IndexError):
        for _ in tf.range(x - 1):  # here
            [].pop()
        x += 1
    return x


@refused("KeyError.*`assert`")
def raises_on_one_path(x):
    if x > 5:  # here
        raise KeyError("large")
    return x


@refused("the list")
def catches_the_refusal(x):
    items = []
    if x > 5:
        items.append(1)
    with contextlib.suppress(ValueError):
        x += len(items)  # here
    return x


@refused("does not give back")
def assigns_through_a_container_that_converts(x):
    class Doubling(collections.UserDict):
        def __setitem__(self, key, value):
            self.data[key] = 2 * value

    table = Doubling(gain=1)
    if x > 5:  # here
        table["gain"] = 3
    return table["gain"]


@pytest.mark.parametrize(("function", "words"), REFUSED)
def test_refused_at_the_line(function, words):
    with pytest.raises((TypeError, ValueError), match=words) as caught:
        tf.function(function)(tf.constant(1))
    lines, first = inspect.getsourcelines(function)
    marked = first + next(i for i, line in enumerate(lines) if "# here" in line)
    assert str(caught.value).endswith(f"test_effects.py, line {marked}"), traceback.format_exc()


def test_a_refused_function_is_refused_again():
    counter = Counter()

    @tf.function
    def run(x):
        if x > 5:
            counter.take()
        return x + counter.is_spent

    for _ in range(2):
        with pytest.raises(ValueError, match="`is_spent`"):
            run(tf.constant(1))


def test_an_error_that_python_decides_on_keeps_its_class():
    @tf.function
    def run(x, mode):
        if x > 5:  # noqa: SIM102
            if mode != "train":
                raise KeyError(mode)

    with pytest.raises(KeyError):
        run(tf.constant(1), "test")


def test_a_property_that_counts_from_a_default_of_its_class_is_no_cache():
    class Tickets:
        issued = 0

        @property
        def next(self):
            self.issued += 1
            return self.issued

    def total(x):
        tickets = Tickets()
        for _ in tf.range(3):
            x += tickets.next
        return x

    with pytest.raises(ValueError, match="the attribute `issued`"):
        tf.function(total)(tf.constant(1))
