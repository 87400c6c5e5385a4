"""A model that uses every kind of node and value that a saved model can hold."""

import collections
import types

import numpy as np

import tapeflow as tf

Scores = collections.namedtuple("Scores", "total rows")


class Cell(tf.Module):
    def __init__(self):
        super().__init__()
        self.kernel = tf.Variable([[0.5, -0.25], [0.125, 0.75]], name="kernel")
        self.gain = tf.Variable(2.0)

    def __call__(self, state, x):
        @tf.custom_gradient
        def scaled(y):
            def gradient(upstream, variables):
                return tf.clip_by_value(upstream, -0.5, 0.5), [tf.reduce_sum(upstream * y)]

            return y * self.gain, gradient

        return tf.tanh(scaled(state @ self.kernel) + x)


class Model(tf.Module):
    def __init__(self):
        super().__init__()
        self.parts = {"cells": [None, (Cell(),)]}
        self.marks = {3: tf.Variable(tf.ones([2], tf.bfloat16), trainable=False)}
        self.table = tf.Variable(np.arange(10, dtype="float32").reshape(5, 2) / 10)
        self.random = tf.random.Generator.from_seed(1)
        self.optimizer = tf.optimizers.Adam(0.1)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32, "words")])
    def __call__(self, words):
        tf.Assert(tf.shape(words)[0] < 100, ["too many rows:", tf.shape(words)[0]])
        vectors = tf.gather(self.table, words)
        state = tf.zeros([tf.shape(words)[0], 2])
        states = tf.TensorArray(tf.float32, tf.shape(words)[1])
        for place in tf.range(tf.shape(words)[1]):
            state = self.parts["cells"][1][0](state, vectors[:, place])
            if place % 2 == 0:
                state = -state
            states = states.write(place, state)
        return {"last": state, "all": states.stack()}

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)])
    def train(self, words):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((self(words)["last"] - self.random.uniform([2], 0.4, 0.5)) ** 2)
        variables = self.trainable_variables
        self.optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    @tf.function
    def score(self, x, *more, scale=1.5, mode="sum", activation=tf.nn.relu):
        tf.print("scoring", mode, x)
        total = activation(x["a"] * scale) + sum(more)
        rows = tf.IndexedSlices(self.table[:1], [2], [5, 2])
        return Scores(tf.reduce_sum(total) if mode == "sum" else total, [rows, None])


WORDS = np.array([[0, 4, 2], [1, 1, 3]], np.int32)


def traced_model():
    model = Model()
    model.train(WORDS)
    model.score.get_concrete_function({"a": tf.TensorSpec([None])})
    model.score.get_concrete_function({"a": tf.TensorSpec([2])}, tf.TensorSpec([]), mode="each")
    return model


def observations(model):
    """Values, first and second derivatives, and further training, as a list of arrays."""
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            results = model(WORDS)
            loss = tf.reduce_sum(results["all"] ** 2)
        slopes = [tf.convert_to_tensor(g) for g in inner.gradient(loss, model.trainable_variables)]
        steepness = tf.reduce_sum(slopes[0] ** 2)
    curvature = tf.convert_to_tensor(outer.gradient(steepness, model.table))
    losses = [model.train(WORDS) for _ in range(3)]
    total = model.score({"a": tf.constant([1.0, -2.0, 3.0])}).total
    return [x.numpy() for x in (results["last"], *slopes, curvature, *losses, total, model.table)]


def checkpoint_of(model):
    return tf.train.Checkpoint(model=model, dropout=tf.train.GlobalRandomState())


class Odds(tf.Module):
    """What the versions of the formats store in different ways."""

    def __init__(self, rate=lambda step: 0.125):
        super().__init__()
        self.half = tf.Variable([1.0, -2.0], dtype=tf.float16)
        self.bounded = tf.Variable(1.0, constraint=lambda value: tf.maximum(value, 0.75))
        self.plain = types.SimpleNamespace(count=tf.Variable(0, trainable=False))
        self.tables = {"ids": tf.constant([0, 0])}
        self.optimizer = tf.optimizers.SGD(
            rate, 0.5, use_ema=True, ema_momentum=0.5, gradient_accumulation_steps=2
        )

    @tf.function(input_signature=[])
    def train(self):
        self.optimizer.apply([[1.0, -0.5], 0.25], [self.half, self.bounded])


def trained_odds():
    odds = Odds()
    odds.plain.count.assign(3)
    odds.tables["ids"] = tf.constant([4, 5])
    for _ in range(3):
        odds.train()
    return odds
