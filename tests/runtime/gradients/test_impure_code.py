"""Code with draws, updates and prints takes effect once, and its gradient fits that one run."""

import dataclasses
import gc
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf
from tapeflow._src.passes.pipeline import optimize


def value_and_slopes(function, *sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        y = function(*sources)
    return y, *tape.gradient(y, sources)


def eagerly(function, *sources):
    return value_and_slopes(function, *sources)


def tape_inside(function, *sources):
    return tf.function(value_and_slopes)(function, *sources)


def tape_outside(function, *sources):
    return value_and_slopes(tf.function(function), *sources)


def persistent_tape_outside(function, *sources):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        y = tf.function(function)(*sources)
    tape.gradient(y, sources)
    return y, *tape.gradient(y, sources)


def in_a_branch(function, *sources):
    def branch(first, *rest):
        return tf.cond(tf.reduce_max(first) > 0, lambda: function(first, *rest), lambda: first)

    return tape_inside(branch, *sources)


def in_a_loop(function, *sources):
    def loop(first, *rest):
        def step(i, x):
            return i + 1, tf.ensure_shape(function(x, *rest), x.shape)

        return tf.while_loop(lambda i, _: i < 1, step, (0, tf.identity(first)))[1]

    return tape_outside(loop, *sources)


WAYS = [eagerly, tape_inside, tape_outside, persistent_tape_outside, in_a_branch, in_a_loop]
each_way = pytest.mark.parametrize("way", WAYS)


def unchanged(function):
    return function


def through_python(function):
    return tf.py_function(Tout=tf.float32)(function)


def recomputed_graph(function):
    return tf.recompute_grad(tf.function(function))


def recomputed_twice(function):
    inner = tf.recompute_grad(function)
    return tf.recompute_grad(lambda x: inner(x + 0))


WRAPPERS = [unchanged, tf.recompute_grad, recomputed_graph, recomputed_twice, through_python]
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS)


@each_way
@each_wrapper
@pytest.mark.parametrize("kind", ["dropout", "seeded", "generator", "numpy"])
def test_the_gradient_uses_the_draws_of_the_result(way, wrap, kind):
    generator, rng = tf.random.Generator.from_seed(1), np.random.default_rng(0)
    noisy = {
        "dropout": lambda x: tf.nn.dropout(tf.nn.dropout(x, 0.5), 0.5),
        "seeded": lambda x: x * tf.random.normal([50], seed=3),
        "generator": lambda x: x * generator.normal([50]) * generator.normal([50]),
        "numpy": lambda x: x * tf.numpy_function(lambda: rng.random(50, "f"), [], tf.float32),
    }[kind]
    y, slope = way(wrap(noisy), tf.ones(50))
    assert_allclose(slope, y, rtol=1e-6)


@each_way
@each_wrapper
def test_updates_and_prints_happen_once(way, wrap, capsys):
    count, scale = tf.Variable(0), tf.Variable(2.0, trainable=False)

    def block(x):
        tf.print("ran", output_stream=sys.stdout)
        count.assign_add(1)
        before = x * scale
        scale.assign(scale + 1)
        return before * scale

    assert way(wrap(block), tf.constant(1.0)) == (6, 6)
    assert (count, scale, capsys.readouterr().out) == (1, 3, "ran\n")


@each_way
@each_wrapper
def test_a_variable_of_the_closure_gets_its_gradient(way, wrap):
    layer = tf.Module()
    layer.weights = [tf.Variable(3.0)]
    block = wrap(lambda x: x * layer.weights[0])
    assert way(lambda x, w: block(x) + w, tf.constant(2.0), layer.weights[0]) == (9, 3, 3)


@each_way
@pytest.mark.parametrize("wrap", [tf.recompute_grad, recomputed_twice])
def test_a_tensor_of_the_closure_gets_its_gradient(way, wrap):
    def model(x, context):
        doubled = 2 * context
        return wrap(lambda hidden: hidden * doubled + context)(x) + context

    assert way(model, tf.constant(2.0), tf.constant(5.0)) == (30, 10, 6)


@each_way
def test_a_py_function_has_a_gradient_by_what_it_names(way):
    class Shared:
        weight = tf.Variable(3.0)

    context = tf.constant(5.0)
    block = through_python(lambda x: x * Shared.weight * context)
    with tf.GradientTape() as tape:
        tape.watch(context)
        y, _ = way(block, tf.constant(2.0))
    assert tape.gradient(y, [Shared.weight, context]) == [10, 6]


@each_way
@pytest.mark.parametrize("wrap", [tf.recompute_grad, through_python])
def test_second_order(way, wrap):
    cube = wrap(lambda x: x**3)
    assert way(lambda x: value_and_slopes(cube, x)[1], tf.constant(2.0)) == (12, 12)


@pytest.mark.parametrize("stage", [unchanged, tf.function])
@each_wrapper
def test_forward_mode_and_jacobians_use_the_one_draw(stage, wrap):
    block = wrap(lambda x: tf.nn.dropout(x, 0.5))

    def derivatives(x):
        with tf.GradientTape() as tape, tf.autodiff.ForwardAccumulator(x, x) as forward:
            tape.watch(x)
            y = tf.ensure_shape(block(x), [20])
        return y, forward.jvp(y), tf.linalg.diag_part(tape.jacobian(y, x))

    y, tangent, diagonal = stage(derivatives)(tf.ones(20))
    assert_array_equal(tangent, y)
    assert_array_equal(diagonal, y)


@each_way
@pytest.mark.parametrize("recompute", [True, False])
def test_an_unused_result_adds_no_nan(way, recompute):
    def heads(x):
        return 2 * x, tf.math.log(x - 1)

    both = tf.recompute_grad(heads) if recompute else tf.py_function(heads, Tout=[tf.float32] * 2)
    assert way(lambda x: both(x)[0], tf.constant(1.0)) == (2, 2)


@each_way
def test_what_a_recomputed_function_stores_has_a_gradient(way):
    def model(x):
        penalties = []

        @tf.recompute_grad
        def block(hidden):
            square = hidden * hidden
            penalties.append(3 * square)
            return square + 1

        return block(x) + penalties[0]

    assert way(model, tf.constant(2.0)) == (17, 16)


def test_recomputing_leaves_later_draws_alone():
    def draws(wrap):
        tf.random.set_seed(5)
        y, _ = value_and_slopes(wrap(lambda x: tf.nn.dropout(x, 0.5)), tf.ones(20))
        return y, tf.random.uniform([20])

    assert_array_equal(draws(tf.recompute_grad), draws(unchanged))
    tf.random.set_seed(None)


def test_a_recomputed_function_sets_the_seed_and_steps_an_optimizer_once():
    inner, optimizer = tf.Variable(5.0), tf.optimizers.SGD(1.0)

    def block(x):
        tf.random.set_seed(1)
        optimizer.apply([tf.constant(1.0)], [inner])
        return x * inner * tf.random.uniform([])

    y, slope = value_and_slopes(tf.recompute_grad(block), tf.constant(1.0))
    assert (slope, inner) == (y, 4)
    assert 4 * tf.random.uniform([]) != y
    tf.random.set_seed(None)


@pytest.mark.parametrize("wrap", [tf.recompute_grad, recomputed_graph])
def test_a_recomputed_loop_may_count_in_a_variable(wrap):
    rounds = tf.Variable(0)

    def block(x):
        while rounds < 3:
            rounds.assign_add(1)
            x = 2 * x
        rounds.assign(0)
        return x

    assert value_and_slopes(wrap(block), tf.constant(1.0)) == (8, 8)


def test_recomputing_uses_the_value_that_was_read():
    weight = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = tf.recompute_grad(lambda: weight * weight)()
    weight.assign(10.0)
    assert (tape.gradient(y, weight), weight) == (6, 10)


def test_a_recomputed_layer_may_build_itself_and_make_generators():
    weights = []

    @tf.recompute_grad
    def layer(x):
        if not weights:
            weights.append(tf.Variable(tf.random.uniform([30], 1, 2)))
        own = tf.random.Generator.from_seed(1)
        return tf.nn.dropout(x * weights[0], 0.5) * own.normal([30]) * own.normal([30])

    with tf.GradientTape() as tape:
        y = layer(tf.ones(30))
    assert_allclose(tape.gradient(y, weights[0]) * weights[0], y, rtol=1e-5)


def test_a_recomputed_function_takes_and_gives_any_object():
    @dataclasses.dataclass
    class Box:
        value: tf.Tensor

    block = tf.recompute_grad(lambda box, *, power: (Box(box.value**power), None, "text"))
    assert value_and_slopes(lambda x: block(Box(x), power=2)[0].value, tf.constant(3.0)) == (9, 6)


def test_a_recomputed_lookup_stays_sparse():
    table = tf.Variable(tf.ones([5, 2]))
    with tf.GradientTape() as tape:
        y = tf.recompute_grad(lambda: 2 * tf.gather(table, [3]))()
    assert tape.gradient(y, table).indices.numpy().tolist() == [3]


@pytest.mark.parametrize("values", [(2.0, 5.0), (2.0, 2.0)])
@pytest.mark.parametrize("make", [tf.Variable, tf.constant])
def test_a_second_run_that_uses_other_values_is_refused(make, values):
    weights = list(map(make, values))
    with tf.GradientTape() as tape:
        tape.watch(weights)
        y = tf.constant(1.0)
        for weight in weights:
            y = tf.recompute_grad(lambda hidden: hidden * weight)(y)  # noqa: B023
    with pytest.raises(ValueError, match="pass that in as an argument"):
        tape.gradient(y, weights)


def test_a_second_run_with_other_numpy_draws_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="computed something else"):
        value_and_slopes(tf.recompute_grad(lambda x: x * rng.random(3, "f")), tf.ones(3))


def test_a_traced_loop_saves_no_inner_value_of_a_recomputed_body():
    def saved_lists(wrap):
        def loop(x):
            step = wrap(lambda y: tf.sin(tf.sin(tf.sin(y))))
            return tf.while_loop(lambda i, _: i < 5, lambda i, y: (i + 1, step(y)), (0, x))[1]

        traced = tf.function(lambda x: value_and_slopes(loop, x))
        graph = optimize(traced.get_concrete_function(tf.ones(3))._graph)
        return next(len(node.outputs) for node in graph.nodes if node.op == "while")

    assert saved_lists(tf.recompute_grad) == saved_lists(unchanged) - 2


@each_way
def test_a_py_function_runs_once_and_then_frees_its_values(way):
    memories = []

    @tf.py_function(Tout=tf.float32)
    def scaled(x):
        array = np.full(4, 2, "float32")
        memories.append(weakref.ref(array))
        return x * tf.experimental.dlpack.from_dlpack(array)

    assert_array_equal(way(scaled, tf.ones(4))[1], 2)
    gc.collect()
    assert [memory() for memory in memories] == [None]


def test_each_call_of_a_py_function_has_its_own_gradient():
    factors = iter([2.0, 3.0, 5.0])
    scaled = tf.py_function(lambda x: x * x * next(factors), Tout=tf.float32)

    def loop(x):
        return tf.reduce_sum(tf.map_fn(lambda item: tf.reshape(scaled(item), []), x))

    assert_array_equal(tape_inside(loop, tf.ones(3))[1], [4, 6, 10])


@pytest.mark.parametrize("stage", [unchanged, tf.function])
@pytest.mark.parametrize("op", [tf.py_function, tf.numpy_function])
def test_callbacks_as_decorators(op, stage):
    @op(Tout=[tf.float32, tf.int32])
    def larger(x, y):
        return (x, 0) if x > y else (y, 1)

    assert stage(larger)(tf.constant(1.0), tf.constant(2.0)) == [2, 1]
    with pytest.raises(TypeError, match="pass Tout"):
        op(abs)


def elsewhere(weight):
    """Only its class's method knows the variable."""

    class Layer:
        def __call__(self, x):
            return x * weight

    return Layer()


@pytest.mark.parametrize("is_input_watched", [False, True])
def test_a_tape_outside_sees_all_that_a_py_function_uses(is_input_watched):
    weight, idle, x = tf.Variable(3.0), tf.Variable(1.0), tf.constant(2.0)
    layer, settings = elsewhere(weight), {"gain": tf.constant(5.0), "idle": idle}
    traced = tf.function(through_python(lambda x: layer(x) * settings["gain"]))
    with tf.GradientTape() as tape:
        tape.watch([settings["gain"], *[x] * is_input_watched])
        y = traced(x)
    assert tape.gradient(y, [weight, settings["gain"]]) == [10, 6]


def test_a_tape_inside_refuses_a_variable_that_a_py_function_hides():
    layer, x = elsewhere(tf.Variable(3.0, name="hidden")), tf.constant(2.0)
    assert tf.function(through_python(layer))(x) == 6
    assert tape_inside(through_python(lambda x: x + tf.stop_gradient(layer(x))), x) == (8, 1)
    with pytest.raises(ValueError, match="uses hidden:0"):
        tape_inside(through_python(layer), x)


def test_a_tape_inside_finds_what_it_watches_in_a_py_functions_containers():
    gains = [tf.constant(5.0), tf.Variable(3.0, trainable=False)]

    @tf.function
    def slopes():
        with tf.GradientTape() as tape:
            tape.watch(gains)
            y = tf.py_function(lambda: gains[0] * gains[1], [], tf.float32)
        return tape.gradient(y, gains)

    assert slopes() == [3, 5]


@tf.custom_gradient
def scaled_by_keyword(x, *, gain):
    return x * gain, lambda upstream: upstream


def scaled_by_closure(x, gain):
    return tf.custom_gradient(lambda x: (x * gain, lambda upstream: upstream))(x)


@each_way
@pytest.mark.parametrize("scaled", [scaled_by_keyword, scaled_by_closure])
def test_a_custom_gradient_drops_no_gradient_in_silence(way, scaled):
    x, gain = tf.constant(2.0), tf.constant(5.0)
    with pytest.raises(ValueError, match="pass that as a positional argument"):
        way(lambda x, gain: scaled(x, gain=gain + 1) + gain, x, gain)
    stopped = way(lambda x, gain: scaled(x, gain=tf.stop_gradient(gain)) + gain, x, gain)
    assert stopped == (15, 1, 1)
    assert way(lambda x: scaled(x, gain=abs(x) + 1), x) == (6, 1)


@pytest.mark.parametrize("stage", [lambda f: f, tf.function])
@pytest.mark.parametrize("scaled", [scaled_by_keyword, scaled_by_closure])
def test_nor_a_tangent(stage, scaled):
    def tangent(gain_of):
        def run(x, gain):
            with tf.autodiff.ForwardAccumulator([x, gain], [1.0, 1.0]) as accumulator:
                x = x * 3
                y = scaled(x, gain=gain_of(x, gain))
            return accumulator.jvp(y)

        return stage(run)(tf.constant(2.0), tf.constant(5.0))

    for gain_of in (lambda x, gain: gain, lambda x, gain: gain * 2 + x):
        with pytest.raises(ValueError, match="pass that as a positional argument"):
            tangent(gain_of)
    assert tangent(lambda x, gain: tf.stop_gradient(gain)) == 3
    assert tangent(lambda x, gain: abs(x) + 1) == 3


def test_a_long_function_with_a_custom_gradient_has_a_tangent():
    @tf.custom_gradient
    def long(x):
        for _ in range(1100):
            x = -x
        return x, lambda upstream: 2 * upstream

    x = tf.constant(1.0)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        assert accumulator.jvp(long(x)) == 2


def test_a_custom_gradient_may_use_a_watched_value_whose_gradient_is_not_asked_for():
    x, gain = tf.Variable(2.0), tf.Variable(5.0)
    with tf.GradientTape(persistent=True) as tape:
        y = scaled_by_keyword(x, gain=gain)
    assert tape.gradient(y, x) == 1
    with pytest.raises(ValueError, match="keyword argument"):
        tape.gradient(y, gain)
    with (
        tf.autodiff.ForwardAccumulator(gain, tf.constant(1.0)),
        pytest.raises(ValueError, match="keyword argument"),
    ):
        scaled_by_keyword(x, gain=gain)
