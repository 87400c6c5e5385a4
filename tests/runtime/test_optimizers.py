import copy
import functools
import json
from pathlib import Path

import numpy as np
import pytest
from training_programs import SETTINGS, train

import tapeflow as tf

# What `train` gives with TensorFlow 2.22 and Keras 3. test_with_peers.py checks that it still does.
RECORDED = json.loads((Path(__file__).parent / "samples" / "keras_weights.json").read_text())


@pytest.mark.parametrize(("run", "expected"), list(zip(SETTINGS, RECORDED, strict=True)), ids=str)
def test_updates_are_those_of_keras(run, expected):
    np.testing.assert_allclose(train(tf, *run), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("shape", [[2], [None], None], ids=str)
@pytest.mark.parametrize(("run", "expected"), list(zip(SETTINGS, RECORDED, strict=True)), ids=str)
def test_traced_updates_are_those_of_keras(run, expected, shape):
    traced = tf.function(input_signature=[tf.TensorSpec(shape, tf.int32)])
    np.testing.assert_allclose(train(tf, *run, traced), expected, rtol=1e-4, atol=1e-5)


def test_a_traced_loop_follows_a_schedule_and_a_rate_that_is_set():
    v = tf.Variable(0.0)
    scheduled = tf.optimizers.SGD(lambda step: 1.0 if step < 2 else 10.0)
    settable = tf.optimizers.SGD(100)

    @tf.function
    def step():
        for _ in tf.range(3):
            scheduled.apply_gradients([(1.0, v)])
        settable.apply_gradients([(1.0, v)])
        settable.learning_rate = settable.learning_rate * 10

    assert [step() or float(v) for _ in range(2)] == [-112, -1142]


@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_build_makes_all_the_state_that_updates_need(name, settings):
    v, built, unbuilt = (
        tf.Variable([1.0]),
        *(getattr(tf.optimizers, name)(**settings) for _ in "ab"),
    )
    built.build([v])
    for _ in range(2):
        unbuilt.apply([[1.0]], [v])
    assert sorted(x.name for x in built.variables) == sorted(x.name for x in unbuilt.variables)


def test_the_rate_can_be_set_or_scheduled():
    v, optimizer = tf.Variable(0.0), tf.optimizers.SGD(lambda step: 1 / (1 + int(step)))
    for _ in range(2):
        optimizer.apply_gradients([(1.0, v)])
    optimizer.learning_rate = 2
    optimizer.apply_gradients([(1.0, v)])
    assert (float(v), int(optimizer.iterations)) == (-3.5, 3)


def test_decay_spares_excluded_variables_and_constraints_apply():
    bias, kept = tf.Variable(1.0, name="bias"), tf.Variable(1.0)
    bounded = tf.Variable(1.0, constraint=lambda value: tf.maximum(value, 0.75))
    optimizer = tf.optimizers.SGD(1.0, weight_decay=0.5)
    optimizer.exclude_from_weight_decay([kept], ["^bias"])
    optimizer.apply([0.0] * 3, [bias, kept, bounded])
    assert [float(each) for each in (bias, kept, bounded)] == [1, 1, 0.75]


def test_a_gradient_that_does_not_fit_changes_nothing():
    first, second, optimizer = tf.Variable([1.0]), tf.Variable([1.0]), tf.optimizers.Adam()
    with pytest.raises(ValueError, match="does not fit"):
        optimizer.apply_gradients([([1.0], first), ([1.0, 2.0], second)])
    with pytest.raises(ValueError, match="no variable has a gradient"):
        optimizer.apply_gradients([(None, first)])
    assert (first.numpy(), int(optimizer.iterations)) == (1, 0)


def test_a_copy_goes_on_like_the_original():
    pair = tf.Variable([1.0]), tf.optimizers.Adam(0.1)
    pair[1].apply_gradients([([3.0], pair[0])])
    pairs = [pair, copy.deepcopy(pair)]
    for variable, optimizer in pairs:
        optimizer.apply_gradients([([-1.0], variable)])
    assert pairs[0][0] == pairs[1][0]


traced_or_not = pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
halves = pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=lambda each: each.name)
with_idle_variables = pytest.mark.filterwarnings("ignore:the gradient is None")


def test_a_gradient_of_none_is_named_in_a_warning():
    used, idle = tf.Variable(1.0), tf.Variable(1.0, name="bias")
    with pytest.warns(UserWarning, match=r"None for bias:0 \(number 2\)") as caught:
        tf.optimizers.AdamW().apply([1.0, None], [used, idle])
    assert (caught[0].filename, float(idle)) == (__file__, 1)


@with_idle_variables
@traced_or_not
@pytest.mark.parametrize("is_built", [False, True])
def test_an_average_follows_a_variable_while_it_is_idle(wrap, is_built):
    always, never, late, early = variables = [tf.Variable(10.0) for _ in range(4)]
    optimizer = tf.optimizers.SGD(1.0, use_ema=True, ema_momentum=0.5)
    if is_built:
        optimizer.build(variables)
    optimizer.finalize_variable_values(variables)
    apply = wrap(lambda gradients: optimizer.apply(gradients, variables))
    for gradients in ([1.0, None, None, 0.0], [1.0, None, None, 8.0], [1.0, None, 4.0, None]):
        apply(gradients)
    optimizer.finalize_variable_values(variables)
    assert [float(each) for each in (always, never, late, early)] == [7.75, 10, 8, 4]


@with_idle_variables
@traced_or_not
def test_accumulation_applies_what_any_call_of_the_period_brought(wrap):
    always, first, never = variables = [tf.Variable(1.0) for _ in range(3)]
    optimizer = tf.optimizers.SGD(1.0, weight_decay=0.5, gradient_accumulation_steps=2)
    optimizer.build(variables)
    apply = wrap(lambda gradients: optimizer.apply(gradients, variables))
    for gradients in ([0.0, 4.0, None], *[[0.0, None, None]] * 3):
        apply(gradients)
    assert [float(each) for each in (always, first, never)] == [0.25, -1.5, 1]


@pytest.mark.parametrize("is_one_function", [False, True])
def test_a_traced_step_accumulates_for_variables_that_came_after_it(is_one_function):
    def run(wrap):
        variables = [tf.Variable(0.0), tf.Variable(0.0)]
        optimizer = tf.optimizers.SGD(3.0, gradient_accumulation_steps=3)
        steps = [functools.partial(optimizer.apply, [1.0], [each]) for each in variables]
        wrapped = (
            [wrap(lambda: [step() for step in steps])] if is_one_function else map(wrap, steps)
        )
        for step in list(wrapped) * 2:
            step()
        return [float(each) for each in variables]

    assert run(tf.function) == run(lambda f: f) == [-2, -1]


def test_settings_that_change_after_tracing_take_effect():
    weight, optimizer = tf.Variable(0.0), tf.optimizers.SGD(1.0)
    inner = tf.function(lambda: optimizer.apply([1.0], [weight]))
    step = tf.function(lambda: inner())

    def descent_after(**settings):
        for name, value in settings.items():
            setattr(optimizer, name, value)
        weight.assign(1.0)
        step()
        return 1 - float(weight)

    assert [descent_after(), descent_after(), descent_after(learning_rate=2)] == [1, 1, 2]
    assert step.experimental_get_tracing_count() == 1
    assert descent_after(learning_rate=lambda: 0.25) == 0.25
    assert descent_after(learning_rate=0.5) == 0.5
    assert descent_after(weight_decay=0.5) == 0.75
    optimizer.exclude_from_weight_decay([weight])
    assert descent_after() == 0.5


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (lambda base=0.5: base, 0.5),
        (lambda *, base=0.5: base, 0.5),
        (functools.partial(lambda base: base, base=0.5), 0.5),
        (lambda step, base=0.5: base + int(step), 1.5),
        (lambda step=0: 0.5 + int(step), 1.5),
        (lambda *arguments: 0.5 + int(*arguments), 1.5),
    ],
)
def test_a_function_gets_the_step_only_if_it_asks_for_it(rate, expected):
    optimizer = tf.optimizers.SGD(rate)
    optimizer.apply([1.0], [tf.Variable(0.0)])
    assert optimizer.learning_rate == expected


def test_a_rate_that_is_a_variable_is_followed():
    rate, weight = tf.Variable(1.0), tf.Variable(0.0)
    optimizer = tf.optimizers.SGD(rate)
    rate.assign(0.25)
    optimizer.apply([1.0], [weight])
    assert float(weight) == -0.25


@halves
@traced_or_not
@pytest.mark.parametrize("size", [1e-4, 300.0])
@pytest.mark.parametrize(("name", "settings"), SETTINGS, ids=str)
def test_half_precision_gives_the_rounded_float32_result(dtype, wrap, size, name, settings):
    dense = tf.cast([[size], [-size]], dtype)
    gradients = [dense, tf.IndexedSlices(dense[:1] * tf.ones([2, 1], dtype), [1, 1], [2, 1])]

    def trained(dtype):
        variables = [tf.Variable([[1.0], [-0.5]], dtype=dtype) for _ in gradients]
        optimizer = getattr(tf.optimizers, name)(**settings)
        step = wrap(lambda: optimizer.apply(gradients, variables))
        for _ in range(2):
            step()
        return tf.stack(variables)

    np.testing.assert_array_equal(trained(dtype), tf.cast(trained(tf.float32), dtype))


@halves
@pytest.mark.parametrize("gradient", [[1.0], tf.IndexedSlices([1.0], [0])], ids=["dense", "sparse"])
def test_steps_too_small_for_half_precision_add_up(dtype, gradient):
    weight, optimizer = tf.Variable([0.0], dtype=dtype), tf.optimizers.SGD(2**-13)
    for start in (1.0, 2.0):
        weight.assign([start])
        for _ in range(128):
            optimizer.apply([gradient], [weight])
        assert float(weight[0]) == start - 2**-6


def test_a_concrete_function_with_outdated_settings_is_refused():
    v, optimizer = tf.Variable(0.0), tf.optimizers.SGD(1.0)
    step = tf.function(lambda: optimizer.apply([1.0], [v]))
    concrete, unrelated = step.get_concrete_function(), tf.function(lambda: v + 0)
    unrelated = unrelated.get_concrete_function()
    concrete()
    optimizer.learning_rate = 0.5
    concrete()
    optimizer.learning_rate = lambda: 0.25
    with pytest.raises(ValueError, match="call get_concrete_function again"):
        concrete()
    step.get_concrete_function()()
    assert unrelated() == -1.75


def test_a_function_that_only_reads_the_rate_follows_a_new_schedule():
    optimizer = tf.optimizers.SGD(1.0)
    rate = tf.function(lambda: tf.identity(optimizer.learning_rate))
    assert rate() == 1
    optimizer.learning_rate = lambda: 0.25
    assert rate() == 0.25
    assert [each.name for each in optimizer.variables] == ["iteration:0"]
