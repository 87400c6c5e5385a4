"""A child that is forked while another thread is at work neither hangs nor sees half of it."""

import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest

import tapeflow as tf
from tapeflow._src.base.forking import ForkSafeLock

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),
]


def holds_in_a_child(claim):
    child = os.fork()
    if not child:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        try:
            os._exit(0 if claim() else 1)
        finally:
            traceback.print_exc()
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def repeating(work):
    has_worked, done = threading.Event(), threading.Event()

    def loop():
        while not done.is_set():
            work()
            has_worked.set()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        assert has_worked.wait(60)
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def stalled(work):
    """Another thread runs `work`, and stays in the function that it is given, in this process."""
    has_arrived, may_leave, parent = threading.Event(), threading.Event(), os.getpid()

    def stall():
        if os.getpid() == parent:
            has_arrived.set()
            may_leave.wait()

    thread = threading.Thread(target=work, args=(stall,))
    thread.start()
    try:
        assert has_arrived.wait(60)
        yield stall
    finally:
        may_leave.set()
        thread.join()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("update", ["assign_add", "assign"])
def test_a_variable_that_was_being_updated_is_whole(update, threads, set_threads):
    set_threads(threads)
    weight, ones = tf.Variable(tf.zeros([700, 700])), tf.ones([700, 700])

    @tf.function
    def train():
        for step in tf.range(50.0):
            getattr(weight, update)(ones * step)

    def is_whole():
        weight.assign_add(ones)
        return tf.reduce_min(weight) == tf.reduce_max(weight)

    with repeating(train):
        assert all(holds_in_a_child(is_whole) for _ in range(8))


def test_kernels_run_though_the_pool_was_busy(set_threads):
    set_threads(3)
    x = tf.ones([400, 400])
    with repeating(lambda: x @ x):
        assert all(holds_in_a_child(lambda: tf.reduce_min(x @ x) == 400) for _ in range(5))


def test_numbers_are_drawn_though_a_draw_was_under_way():
    generator = tf.random.Generator.from_seed(1)
    traced = tf.function(lambda: tf.random.normal([50_000]) + generator.normal([50_000]))

    def draw():
        return tf.math.is_finite(tf.random.uniform([], seed=3) + traced()[0])

    with repeating(draw):
        assert all(holds_in_a_child(draw) for _ in range(5))


def test_a_function_that_was_being_traced_is_traced_anew():
    functions = []

    def trace(stall):
        functions.append(tf.function(lambda x: stall() or x + 1, autograph=False))
        functions[0](tf.constant(1))

    with stalled(trace):
        assert holds_in_a_child(lambda: functions[0](tf.constant(1)) == 2)


def test_the_forking_thread_keeps_a_lock_that_it_holds():
    lock = ForkSafeLock()
    with lock:
        assert holds_in_a_child(lambda: lock.__exit__() is None)


def test_a_module_that_was_being_loaded_is_whole():
    script = """
        import importlib.machinery, os, signal, threading, time
        import tapeflow as tf

        is_loading, load = threading.Event(), importlib.machinery.SourceFileLoader.exec_module

        def load_slowly(loader, module):
            if module.__name__.endswith("nn.activations"):
                is_loading.set()
                time.sleep(0.2)
            load(loader, module)

        importlib.machinery.SourceFileLoader.exec_module = load_slowly
        threading.Thread(target=lambda: tf.nn.relu).start()
        assert is_loading.wait(60)
        if not (child := os.fork()):
            signal.alarm(30)
            os._exit(int(tf.nn.relu(-1)))
        assert os.waitpid(child, 0)[1] == 0
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(script)]).returncode == 0


def test_every_lock_is_of_the_kind_that_a_child_can_take():
    sources = Path(tf.__file__).parent.rglob("*.py")
    # Before Python 3.12, a cached property holds a lock too.
    plain = re.compile(r"\b(R?Lock|Condition|Semaphore)\(|@(functools\.)?cached_property")
    users = [path.name for path in sources if plain.search(path.read_text("utf-8"))]
    assert users == ["forking.py"], "use ForkSafeLock"
