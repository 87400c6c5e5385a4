"""Statements on tensors: one trace gives what eager execution does, for every input."""

import collections
import functools

import numpy as np
import pytest

import tapeflow as tf

CASES = []
ROWS = tf.constant([[1, 2], [3, 4], [5, 6]])
Pair = collections.namedtuple("Pair", "low high")
options = tf.autograph.experimental
latest = None


def case(function):
    CASES.append(function)
    return function


@case
def returns_in_some_branches(n):
    if n > 0:
        if n == 2:
            n = tf.cast(n, tf.float32)
            return n / 4
        label = n * 2
    else:
        label = n - 1
    return tf.cast(label, tf.float32)


@case
def returns_from_nested_loops(n):
    for i in tf.range(4):
        for j in tf.range(i):
            if i * j == n:
                return {"found": Pair(j, i), "note": None}
    return {"found": Pair(-1, -1), "note": None}


@case
def an_endless_loop(n):
    while True:
        n += 2
        if n > 4:
            return n


@case
def a_search_with_else(n):
    for row in ROWS:
        if row[0] > n * 2:
            found = row
            break
    else:
        found = -ROWS[0]
    return found


@case
def names_that_a_loop_binds(n):
    previous = None
    for i in tf.range(n + 2):
        if previous is not None:
            gap = i * i - previous
        previous = i * i
    return i, gap


@case
def the_first_round_is_like_any_other(n):
    for i in tf.range(n + 2):
        head = ROWS[:i, 0]
        best = tf.argmax(head, output_type=tf.int32) if i > 0 else -1
    for row in ROWS[:0]:
        if row[0] > n:
            return row, n
    return head, best


@case
def python_numbers_that_do_not_change_stay_python(n, is_verbose=False):
    width = 2
    for _ in tf.range(n):
        if is_verbose:
            width = 3
    if n > 1:
        name = "same"
    else:
        name, _ = "same", n
    return [n] * width, len(name)


@case
def a_python_number_takes_the_width_of_the_other_branch(n):
    return tf.cast(tf.cast(n, tf.float64) if n > 1 else 0.5, tf.float32)


@case
def temporaries_may_differ(n):
    scratch = "text"
    for i in tf.range(n):
        if i > 1:
            scratch = tf.ones([3])
            n += tf.size(scratch)
        else:
            scratch, other = i, 1
            n += scratch + other
    return n


@case
def ranges(n):
    total = 0.0
    for i in range(n, -2, -2):
        total += float(i)
    for x in tf.range(0.5, tf.cast(n + 1, tf.float32), 0.75):
        total += x
    for i in tf.range(tf.cast(n, tf.int64), 1000):
        if i > 4:
            break
        total += tf.cast(i, tf.float32)
    return total


@case
def enumerate_zip_and_reversed(n):
    total = 0
    for i, (row, j) in enumerate(zip(reversed(ROWS), tf.range(n), strict=False), 1):
        total += i * row[0] * (j + 1)
    for weight, (first, second) in zip([1, 10], ROWS * n, strict=False):
        total += weight * first + second
    return total


@case
def builtins(n):
    vector = tf.concat([[n], tf.range(n)], 0)
    return len(vector), max(vector), min(n, 2, n * n), int(n / 2), tf.stack(sorted(vector))


@case
def logic(n):
    return 0 < n <= 2 != n, not n > 1, n > 0 and 6 // n > 2, n == 0 or 6 // n == 2 or False


@case
def a_condition_with_effects(n):
    calls.assign(0)
    while (step := calls.assign_add(1) + 0) < n + 1:
        if step == 3:
            break
    return calls.read_value(), step


calls = tf.Variable(0)


@case
def a_variable_is_read_after_its_branch(n):
    calls.assign(0)
    result = calls.assign_add(5) if n > 1 else n
    return result + 0


@case
def attributes_items_and_outer_names(n):
    global latest
    latest, count = n, 0
    state = type("State", (), {"inner": {"sum": 0, "size": 2}})()
    state.steps, items = 0, [n, n]

    def tick():
        nonlocal count
        count += 1

    for i in tf.range(n):
        state.inner["sum"] += i * len(range(state.inner["size"]))
        if i % 2 == 0:
            state.steps += 1
            latest = i
            tick()
            for k in range(2):
                items[k] = items[k] * (k + 2)
    return state.inner["sum"], state.steps, items, latest, count


@case
def a_closure_sees_the_result_of_a_branch(n):
    def scaled():
        return factor * 2

    if n > 1:
        factor = n
    elif n > 0:
        factor = 7
    else:
        factor = -n
    return scaled()


def absolute(x):
    return x if x > 0 else -x


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Clip(tf.Module):
    @passing_on
    def __call__(self, x):
        return self.__limited(x)

    @staticmethod
    def __limited(x):
        return 1 if x > 1 else x

    @tf.Module.with_name_scope
    def scoped(self, x):
        return absolute(x)


@tf.custom_gradient
def with_custom_gradient(x):
    return absolute(x), lambda upstream: upstream


@case
def callees_and_callbacks(n):
    x = tf.cast(n - 2, tf.float32)
    return (
        Clip()(n),
        Clip().scoped(x),
        functools.partial(absolute, x)(),
        tf.map_fn(absolute, ROWS[0] - n),
        tf.nest.map_structure(absolute, [x]),
        [*map(absolute, [x])],
        with_custom_gradient(x),
        tf.recompute_grad(absolute)(x),
    )


@case
def a_tensor_array_in_branches(n):
    array = tf.TensorArray(tf.int32, 0, dynamic_size=True).write(0, 9)
    for i in tf.range(n):
        if i != 1:
            array = array.write(array.size(), i)
    return array.stack()


@case
def shapes_that_grow(n):
    x, pair = tf.ones([1]), (tf.zeros([1, 2]), n)
    for _ in tf.range(n):
        options.set_loop_options(
            shape_invariants=[(x, [None]), (pair, (tf.TensorShape([None, 2]), tf.TensorShape([])))]
        )
        x, pair = tf.concat([x, x], 0), (tf.tile(pair[0], [2, 1]), pair[1] + 1)
    return x, pair


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_one_trace_equals_eager(function):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec([], tf.int32))
    for n in map(tf.constant, range(4)):
        got, want = traced(n), function(n)
        tf.nest.assert_same_structure(got, want, check_types=False)
        for a, b in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
            np.testing.assert_array_equal(a, b)


def test_maximum_iterations():
    @tf.function
    def count(limit):
        rounds = items = 0
        while rounds < tf.constant(5):
            options.set_loop_options(maximum_iterations=limit)
            rounds += 1
        for _ in ROWS:
            options.set_loop_options(maximum_iterations=limit, parallel_iterations=1)
            items += 1
        return rounds, items

    assert [[*map(int, count(tf.constant(n)))] for n in (0, 2, 9)] == [[0, 0], [2, 2], [5, 3]]


def test_a_loop_over_a_range_is_one_node_without_the_range():
    text = str(tf.function(ranges).get_concrete_function(tf.constant(1)).graph)
    assert text.count("= while") == 3
    assert "= range" not in text


def test_to_code_shows_the_rewrite():
    assert "ag__.choose(x > 0" in tf.autograph.to_code(tf.function(absolute))
    with pytest.raises(TypeError, match="Python function"):
        tf.autograph.to_code(len)
