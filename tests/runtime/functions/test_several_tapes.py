"""A traced function under a persistent tape or several, against the same Python run eagerly."""

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.control import calls

X = np.linspace(-1, 1, 6).reshape(2, 3)


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(np.linspace(0.2, 1, 9).reshape(3, 3))
        self.unused = tf.Variable(np.ones(2))
        self.mean = tf.Variable(np.ones(3), trainable=False)
        self.random = tf.random.Generator.from_seed(3)
        self.scale = tf.constant(1.5, tf.float64)

    def plain(self, x):
        return tf.tanh(x @ self.w) * tf.sin(self.scale * x)

    def drawing(self, x):
        noise = [self.random.normal((2, 3), dtype=tf.float64) for _ in range(2)]
        return self.plain(x * noise[0]) * noise[1]

    def averaging(self, x):
        earlier = self.mean * 1
        self.mean.assign_add(tf.reduce_mean(x * x, 0))
        return self.plain(x * self.mean) * earlier

    def looping(self, x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, self.plain(h)), (0, x))[1]

    def branching(self, x):
        return tf.cond(x[0, 0] < 0, lambda: self.plain(x), lambda: x * self.unused[0])

    def nesting(self, x):
        return tf.function(self.averaging)(tf.function(self.drawing)(x))

    def looking_up(self, x):
        return tf.exp(tf.gather(self.w, [2, 0]) * x)

    def printing(self, x):
        tf.print("called")
        return self.plain(x)

    def customized(self, x):
        return self.plain(tf.custom_gradient(lambda h: (h * h, lambda g: 3 * g * h))(x))

    def training(self, x):
        y = self.plain(x)
        self.w.assign(self.w * 0.5)
        return self.plain(y)

    def drawing_in_a_loop(self, x):
        return tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, self.drawing(h)), (0, x))[1]

    def calling_python(self, x):
        return self.plain(x) * tf.numpy_function(np.cos, [x], tf.float64)


REPEATABLE = [
    *("plain", "drawing", "averaging", "looping", "branching", "nesting", "looking_up"),
    *("printing", "customized"),
]
OP_BY_OP = ["training", "drawing_in_a_loop", "calling_python"]


def side_by_side(model, function, x):
    with tf.GradientTape() as first, tf.GradientTape() as second:
        second.watch(x)
        y = function(x)
        squares = y * y
    return [first.gradient(y, model.w), *second.gradient(squares, [x, model.w])]


def persistent(model, function, x):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, model.scale])
        y = function(x)
        model.w.assign_add(tf.ones_like(model.w))  # The gradient is still that of the call.
        slope = tape.gradient(y, x)
        bend = tape.gradient(slope * slope, x)
    sources = [x, model.w, model.scale]
    return [slope, bend, *tape.gradient(bend, sources, unconnected_gradients="zero")]


def nested(model, function, x):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = function(x)
        penalty = sum(tf.reduce_sum(tf.square(g)) for g in inner.gradient(y, [x, model.w]))
    return [penalty, outer.gradient(penalty, model.w)]


def hessian(model, function, x):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = function(x)
        slope = inner.gradient(y, x)
    return [outer.jacobian(slope, x)]


@pytest.mark.parametrize("use", [side_by_side, persistent, nested, hessian])
@pytest.mark.parametrize("name", REPEATABLE + OP_BY_OP)
def test_gradients_and_effects_are_those_of_eager_code(name, use, capsys, monkeypatch):
    replayed, replay = [], calls.replay

    def noting(graph, inputs):
        replayed.extend([graph.name] * tf.executing_eagerly())
        return replay(graph, inputs)

    def outcome(wrap):
        model = Model()
        function = wrap(getattr(model, name))
        results = [use(model, function, tf.constant(X * factor)) for factor in (1, 0.5)]
        state = [model.mean, model.w, model.random.state]
        return [tf.convert_to_tensor(each) for each in tf.nest.flatten([results, state])]

    expected, printed = outcome(lambda method: method), capsys.readouterr()
    monkeypatch.setattr(calls, "replay", noting)
    for got, wanted in zip(outcome(tf.function), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-12)
    assert capsys.readouterr() == printed
    assert (name in replayed) == (name in OP_BY_OP)
