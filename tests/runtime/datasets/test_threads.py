"""Work ahead of the consumer: it overlaps, is bounded, reports its errors, and ends."""

import gc
import itertools
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from test_fork import holds_in_a_child

import tapeflow as tf
from tapeflow._src.data.stages import workers

Dataset = tf.data.Dataset
SCALAR = tf.TensorSpec((), tf.int64)
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def values(elements):
    return [each.numpy().tolist() for each in elements]


def in_python(function):
    return lambda x: tf.numpy_function(function, [x], tf.int64)


def counting():
    return Dataset.from_generator(itertools.count, output_signature=SCALAR)


def worker_count():
    return sum(thread.name == "tf.data" for thread in threading.enumerate())


@pytest.fixture(autouse=True)
def _no_thread_is_left():
    """Without the garbage collector."""
    gc.collect()
    gc.disable()
    yield
    left = worker_count()
    gc.enable()
    assert left == 0


@pytest.fixture
def all_work_is_slow(monkeypatch):
    monkeypatch.setattr(workers.Pace, "is_slow", lambda self, seconds: True)


def test_nothing_is_made_before_it_is_asked_for_and_map_is_traced_once():
    calls = []

    def generator():
        calls.append("generator")
        yield from range(3)

    def doubled(x):
        calls.append("map")
        return 2 * x

    dataset = Dataset.from_generator(generator, output_signature=SCALAR).map(doubled, 2).prefetch(1)
    iterator = iter(dataset)
    assert (calls, worker_count()) == (["map"], 0)
    assert values(iterator) == values(dataset) == [0, 2, 4]
    assert calls == ["map", "generator", "generator"]


@pytest.mark.parametrize(("size", "ahead"), [(2, 2), (tf.data.AUTOTUNE, 4)])
def test_prefetch_makes_so_many_elements_while_the_consumer_is_away(size, ahead):
    made, is_full = [], threading.Event()

    def note(x):
        made.append(x)
        if x == ahead:
            is_full.set()
        return x

    iterator = iter(Dataset.range(100).map(in_python(note)).prefetch(size))
    assert next(iterator) == 0
    assert is_full.wait(60)
    del iterator
    assert made == list(range(ahead + 1))


@pytest.mark.parametrize("stage", ["map", "interleave"])
def test_parallel_calls_run_at_once_and_keep_their_order(stage):
    meeting = threading.Barrier(3, timeout=60)
    met = in_python(lambda x: x + 0 * meeting.wait())
    dataset = Dataset.range(9).map(met, num_parallel_calls=3)
    if stage == "interleave":
        dataset = Dataset.range(3).interleave(lambda x: Dataset.range(x, 9, 3).map(met), 3, 1, 3)
    assert values(dataset) == list(range(9))


def test_quick_work_gets_no_thread_and_slow_work_does(monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 2)

    def verdicts(seconds):
        pace = workers.Pace()
        return [pace.is_slow(each) for each in seconds]

    assert not any(verdicts([1.0, *[1e-5] * 100, *[1.0] * 5, *[1e-5] * 100]))
    assert verdicts([1e-5] * 10_000 + [0.01] * 15)[-1]
    assert verdicts([0.01] * 3) == [False, False, True]


@pytest.mark.usefixtures("all_work_is_slow")
def test_a_parallel_graph_lets_python_run_meanwhile():
    is_released = tf.Variable(False)

    def spinning(x):
        count = tf.constant(0)
        while x == 2 and not is_released:
            count += 1
        return x, count

    iterator = iter(Dataset.range(4).map(spinning, num_parallel_calls=2))
    assert [next(iterator)[0] for _ in range(2)] == [0, 1]
    assert worker_count() == 2
    is_released.assign(True)
    assert [x for x, _ in iterator] == [2, 3]


@pytest.mark.usefixtures("all_work_is_slow")
def test_errors_arrive_in_their_turn_and_reading_goes_on():
    def generator():
        yield from range(4)
        raise KeyError("from the generator")

    dataset = Dataset.from_generator(generator, output_signature=SCALAR)
    iterator = iter(dataset.map(lambda x: 6 // (x - 2), num_parallel_calls=2).prefetch(3))
    found = []
    for _ in range(6):
        try:
            found.append(int(next(iterator)))
        except (tf.errors.InvalidArgumentError, KeyError, StopIteration) as failure:
            found.append(type(failure))
    assert found == [-3, -6, tf.errors.InvalidArgumentError, 6, KeyError, StopIteration]


@pytest.mark.parametrize("caught", [ValueError, tf.errors.InvalidArgumentError])
def test_a_generators_value_error_is_also_of_tensorflows_class(caught):
    with pytest.raises(caught, match="invalid literal"):
        list(Dataset.from_generator(lambda: map(int, "1x"), tf.int32))


def test_zipped_datasets_stay_in_step_past_an_error():
    failing = Dataset.range(4).map(lambda x: x + 0 * (1 // (x - 1)))
    pairs = Dataset.zip(failing, Dataset.range(4)).ignore_errors()
    assert list(pairs.as_numpy_iterator()) == [(0, 0), (2, 2), (3, 3)]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.map(in_python(abs), 3).batch(2).prefetch(2),
        lambda x: x.prefetch(2).filter(lambda x: x == 0).prefetch(2),
        lambda x: x.filter(lambda x: x == 0).prefetch(2).prefetch(2),
        lambda x: x.interleave(lambda _: counting(), 2, num_parallel_calls=2).prefetch(1),
    ],
)
def test_a_dropped_iterator_leaves_no_thread_even_in_an_endless_search(change):
    iterator = iter(change(counting()))
    next(iterator)
    assert worker_count() > 0
    del iterator
    assert worker_count() == 0


def test_an_iterator_that_has_ended_or_failed_leaves_no_thread():
    iterator = iter(counting().prefetch(2).take(3))
    assert values(iterator) == [0, 1, 2]
    assert worker_count() == 0
    try:
        list(counting().map(lambda x: 1 // (x - 1)).prefetch(2))
    except tf.errors.InvalidArgumentError:
        return
    pytest.fail("there was no error")


def test_threads_may_share_an_iterator():
    iterator, found = iter(counting().take(400).batch(2).prefetch(2)), []
    threads = [threading.Thread(target=lambda: found.extend(values(iterator))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(found) == [[i, i + 1] for i in range(0, 400, 2)]


def test_random_numbers_do_not_depend_on_threads(monkeypatch):
    def drawn(is_slow):
        monkeypatch.setattr(workers.Pace, "is_slow", lambda self, seconds: is_slow)
        tf.random.set_seed(5)
        noise = tf.function(lambda: tf.random.uniform([]))
        dataset = Dataset.range(30).map(lambda _: noise(), 3).prefetch(4)
        return [float(x) for _ in range(2) for each in dataset for x in (each, noise())]

    try:
        assert drawn(True) == drawn(False)
        assert len(set(drawn(True))) == 120
    finally:
        tf.random.set_seed(None)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_the_wait_and_loses_nothing():
    is_waiting, may_go_on = threading.Event(), threading.Event()

    def generator():
        yield 0
        assert is_waiting.wait(60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert may_go_on.wait(60)
        yield 1

    iterator = iter(Dataset.from_generator(generator, output_signature=SCALAR).prefetch(1))
    assert next(iterator) == 0
    with pytest.raises(KeyboardInterrupt):
        is_waiting.set() or next(iterator)
    may_go_on.set()
    assert values(iterator) == [1]


def test_a_process_ends_while_a_worker_is_stuck():
    code = """if True:
        import threading, tapeflow as tf
        def generator():
            yield 1
            threading.Event().wait()
        iterator = iter(tf.data.Dataset.from_generator(generator, tf.int32).prefetch(2))
        print(int(next(iterator)))
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=100)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"1", b"")


@forks
def test_a_child_and_its_parent_both_go_on_with_an_iterator(tmp_path):
    lines = [b"%06d" % i for i in range(5000)]
    (tmp_path / "lines").write_bytes(b"\n".join(lines))
    dataset = tf.data.TextLineDataset(tmp_path / "lines").batch(100)
    iterator = iter(
        dataset.map(lambda x: tf.numpy_function(np.copy, [x], tf.string), 2).prefetch(2)
    )
    next(iterator)
    assert holds_in_a_child(
        lambda: [*itertools.chain(*(x.numpy() for x in iterator))] == lines[100:]
    )
    assert [*itertools.chain(*(x.numpy() for x in iterator))] == lines[100:]


@forks
def test_a_child_is_told_if_a_worker_was_busy(monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 0.01)
    may_go_on = threading.Event()
    dataset = Dataset.range(3).map(in_python(lambda x: x + 0 * (x and may_go_on.wait(60))))
    iterator = iter(dataset.prefetch(1))
    next(iterator)

    def is_refused():
        with pytest.raises(tf.errors.FailedPreconditionError, match="make a new iterator"):
            next(iterator)
        may_go_on.set()
        return values(dataset.prefetch(1)) == [0, 1, 2]

    assert holds_in_a_child(is_refused)
    monkeypatch.undo()
    may_go_on.set()
    assert values(iterator) == [1, 2]
