"""Python's effects that tracing does not disturb give the eager result."""

import collections
import functools
import logging
import pprint
import random

import numpy as np
import pytest
from counting_object import Counter

import tapeflow as tf

SOUND = []
rounds = 0


def sound(function):
    SOUND.append(function)
    return function


def count_round():
    global rounds
    rounds += 1


@sound
def makes_its_own_objects(x):
    for i in tf.range(3):
        terms, counter, numbers, mask = [], Counter(), iter(range(9)), np.zeros(2, np.int32)
        mask[0] = counter.bump() + counter.bump() + next(numbers) + next(numbers)
        terms.append(i)
        if x > 2:
            scales = {}
            scales.update(a=2)
            x *= scales["a"]
        x += tf.add_n(terms) + mask.sum()
    return x


@sound
def logs(x):
    log, counter, by_kind, logger = [], Counter(), collections.defaultdict(list), logging.root

    def note(where, text):
        where.append(text)

    for _ in tf.range(2):
        note(log, "round")
        logger.debug("%s", log)
        if x > 5:
            log.append("large")
            counter.note("large")
            by_kind["size"].append("large")
            x -= 1
        else:
            counter.note("small")
            by_kind["size"].append("small")
    print(log)
    return x + counter.count


@sound
def counts_its_traces(x):
    for _ in tf.range(2):
        count_round()
        x += 1
    count_round()
    return x


class Lazy:
    def __init__(self):
        self.tables, self.is_built, self.has_warned, self._offset = {}, False, False, None

    def table(self, size):
        if size in self.tables:
            return self.tables[size]
        self.tables[size] = sum(range(size))
        return self.tables[size]

    def handled(self, size):
        try:
            return self.tables[size]
        except KeyError:
            self.tables[size] = size
            return size

    @functools.cached_property
    def scale(self):
        return 2

    @property
    def offset(self):
        if self._offset is None:
            self._offset = 3
        return self._offset

    def warn_once(self):
        if self.has_warned:
            return
        self.has_warned = True

    def build(self, x):
        self.rank, self.is_built = x.shape.rank, True

    def __call__(self, x):
        if not self.is_built:
            self.build(x)
        self.warn_once()
        return x * self.scale + self.offset + self.table(4) + self.handled(5) + self.rank


@sound
def fills_caches_in_a_branch(x):
    lazy = Lazy()
    return lazy(lazy(x) if x > 5 else lazy(-x))


@sound
def fills_caches_in_a_loop(x):
    lazy = Lazy()
    for _ in tf.range(x - 1):
        x = lazy(x) % 7
    return lazy(x)


class Scratch:
    def __init__(self):
        self.parts, self.mode = [], None

    def __call__(self, x, mode):
        self.mode, self.hidden = mode, x * 2
        self.parts.clear()
        self.parts.append(self.hidden)
        return tf.add_n(self.parts) + len(self.mode)


@sound
def writes_before_it_reads(x):
    scratch = Scratch()
    for _ in tf.range(2):
        x = scratch(x, "a") if x > 5 else scratch(-x, "bc")
    return scratch(x, "def")


@sound
def both_branches_leave_the_same(x):
    scratch = Scratch()
    y = scratch(x, "ab") if x > 5 else scratch(-x, "ab")
    return y + len(scratch.mode)


@sound
def changes_and_changes_back(x):
    stack = [1]
    if x > 5:
        stack.append(2)
        x *= stack[-1]
        stack.pop()
    return x + len(stack)


@sound
def counts_in_a_counter(x):
    counts = collections.Counter()
    for _ in tf.range(3):
        counts["rounds"] += 1
    return x + counts["rounds"]


@sound
def has_handlers_that_tracing_could_need(x):
    try:
        assert x > 0
        return x + 1
    except (ValueError, tf.errors.InvalidArgumentError):
        return x
    except tf.errors.OpError as cause:
        raise KeyError from cause


@sound
def reads_other_parts(x):
    settings = {"scale": 2, "mode": "a"}
    for _ in tf.range(2):
        settings.update(mode="b")
        x *= settings["scale"]
    return x + settings.get("scale")


@sound
def assigns_through_a_property(x):
    class Doubler:
        stored = 0

        @property
        def value(self):
            return self.stored

        @value.setter
        def value(self, new):
            self.stored = 2 * new

    doubler = Doubler()
    if x > 5:
        doubler.value = 3
    for _ in tf.range(2):
        doubler.value += 1
    return x * doubler.value


@sound
def compares_a_real_tensor_by_identity(x):
    return 1 if (x > 0) is True else 0


@sound
def catches_within_the_branch(x):
    if x > 5:
        try:
            x += {}["missing"]
        except KeyError:
            x -= 1
    return x


@sound
def changes_an_object_in_init_scope(x):
    counter = Counter()
    if x > 0:
        with tf.init_scope():
            counter.bump()
    return x + counter.count


@pytest.mark.parametrize("function", SOUND, ids=lambda function: function.__name__)
def test_sound_programs_give_the_eager_result(function):
    traced = tf.function(function)
    for x in map(tf.constant, (1, 7)):
        assert int(traced(x)) == int(function(x))


def test_a_replaced_print_is_still_logging(monkeypatch):
    monkeypatch.setattr("builtins.print", pprint.PrettyPrinter().pformat)

    assert int(tf.function(logs)(tf.constant(7))) == int(logs(tf.constant(7)))


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_layer_may_be_built_in_a_loop(is_nested):
    class Dense(tf.Module):
        is_built = False

        def __call__(self, x):
            if not self.is_built:
                self.weight, self.is_built = tf.Variable(2.0), True
            return x * self.weight

    dense = Dense()
    layer = tf.function(dense) if is_nested else dense

    @tf.function
    def run(x):
        for _ in tf.range(3):
            x = layer(x) if dense else x
        return x + dense.weight

    assert run(tf.constant(1.0)) == 10


@pytest.mark.parametrize("library", [random, np.random])
def test_a_loop_may_use_a_global_generator_only_to_make_variables(library):
    layer = tf.Module()
    layer.weight = None

    def repeated(x, is_noisy):
        for _ in tf.range(3):
            if layer.weight is None:
                layer.weight = tf.Variable(library.uniform(2, 2))
            x *= library.uniform(1, 2) if is_noisy else layer.weight
        return x

    assert tf.function(repeated)(tf.constant(1.0), False) == 8
    with pytest.raises(ValueError, match=r"use tf\.random"):
        tf.function(repeated)(tf.constant(1.0), True)
