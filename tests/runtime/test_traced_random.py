"""Random state lives in variables, so each call of a graph draws new numbers."""

import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.random import streams

DRAWS = {
    "uniform": lambda n, seed: tf.random.uniform([n], seed=seed),
    "integers": lambda n, seed: tf.random.uniform([n], 0, n * 100, tf.int32, seed),
    "normal": lambda n, seed: tf.random.normal([n], seed=seed),
    "truncated": lambda n, seed: tf.random.truncated_normal([n], seed=seed),
    "shuffle": lambda n, seed: tf.random.shuffle(tf.range(n), seed),
    "categorical": lambda n, seed: tf.random.categorical(tf.zeros([1, n]), n, seed=seed),
    "dropout": lambda n, seed: tf.nn.dropout(tf.ones([n]), 0.5, seed=seed),
}
COUNT = tf.constant(64)


@pytest.fixture(autouse=True)
def unseeded():
    tf.random.set_seed(None)
    yield
    tf.random.set_seed(None)


def three_calls(function, *arguments):
    return [function(*arguments).numpy().tobytes() for _ in range(3)]


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("name", DRAWS)
def test_calls_differ_and_set_seed_repeats_them(name, seed):
    draw, runs = tf.function(DRAWS[name]), []
    for global_seed in (None, 1, 2, 1):
        tf.random.set_seed(global_seed)
        runs.append(three_calls(draw, COUNT, seed))
    assert runs[1] == runs[3]
    assert len({*runs[0], *runs[1], *runs[2]}) == 9


@pytest.mark.parametrize("name", DRAWS)
def test_an_op_with_a_seed_draws_what_it_does_eagerly(name):
    tf.random.set_seed(5)
    assert three_calls(tf.function(DRAWS[name]), COUNT, 1) == three_calls(DRAWS[name], COUNT, 1)


def test_rounds_of_a_loop_and_threads_never_share_numbers():
    @tf.function
    def draw(_):
        return tf.map_fn(
            lambda _: tf.random.uniform([], dtype=tf.float64), tf.zeros(500, tf.float64)
        )

    tf.random.set_seed(0)
    with ThreadPoolExecutor(4) as pool:
        assert len(np.unique([*pool.map(draw, [COUNT] * 8)])) == 4000


@pytest.mark.parametrize("counter", [0, -300])  # The second carries into the high word.
def test_a_generator_draws_what_it_does_eagerly(counter):
    def draw(generator, n):
        generator.skip(n)
        return tf.concat([generator.normal([n]), generator.uniform([2])], 0)

    traced, eager = (tf.random.Generator.from_state([counter, 0, 9], "philox") for _ in "ab")
    assert three_calls(tf.function(draw), traced, COUNT) == three_calls(draw, eager, COUNT)
    assert traced.state.numpy().tolist() == [counter + 3 * 130 * 256, int(counter < 0), 9]


def test_the_state_can_be_stored_and_restored():
    def draws():
        return [
            three_calls(f, COUNT, seed) for f, seed in ((traced, None), (eager, None), (eager, 4))
        ]

    eager, traced = DRAWS["normal"], tf.function(DRAWS["normal"])
    tf.random.set_seed(1)
    draws()
    stored, expected = json.dumps(streams.get_state()), draws()
    tf.random.set_seed(2)
    streams.set_state(json.loads(stored))
    assert draws() == expected


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_unseeded_child_process_draws_its_own_numbers():
    draw, context = tf.function(DRAWS["uniform"]), multiprocessing.get_context("fork")
    draw(COUNT, None)
    queue = context.SimpleQueue()
    child = context.Process(target=lambda: queue.put(three_calls(draw, COUNT, None)))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert not {*queue.get()} & {*three_calls(draw, COUNT, None)}
