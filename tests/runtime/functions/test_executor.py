"""The native executor: threads, interrupts, errors, memory and effects."""

import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tapeflow as tf
from tapeflow import _native


def test_threads_share_one_trace_and_lose_no_update():
    total = tf.Variable(tf.zeros([40_000], tf.int32))

    @tf.function
    def add(n):
        tf.while_loop(
            lambda i: i < n, lambda i: (total.assign_add(tf.ones_like(total)), i + 1)[1:], [0]
        )

    def work(_):
        for _ in range(10):
            add(tf.constant(20))
            seen = total.assign_add(tf.ones_like(total)).numpy()
            assert seen.min() == seen.max()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))

    assert np.all(total.numpy() == 4 * 10 * 21)
    assert add.experimental_get_tracing_count() == 1


def test_python_threads_run_while_a_graph_loops():
    started, stop = threading.Event(), tf.Variable(False)

    @tf.function
    def spin():
        tf.numpy_function(started.set, [], [])
        return tf.while_loop(lambda i: ~stop, lambda i: [i + 1], [tf.constant(0, tf.int64)])

    with ThreadPoolExecutor(1) as pool:
        spinning = pool.submit(spin)
        started.wait()
        stop.assign(True)
        assert spinning.result(timeout=120)[0] >= 0


def run_beside_an_endless_loop(code):
    setting = """
        import signal, threading, time
        import tapeflow as tf

        rounds = tf.Variable(0, dtype=tf.int64)
        count = lambda _: [rounds.assign_add(1) + 0]
        forever = tf.function(lambda: tf.while_loop(lambda _: True, count, [rounds + 0]))

        def wait_until_it_runs():
            while not rounds:
                time.sleep(0.01)
    """
    command = [sys.executable, "-c", textwrap.dedent(setting) + textwrap.dedent(code)]
    return subprocess.check_output(command, text=True, timeout=120)


def test_ctrl_c_stops_an_endless_loop():
    printed = run_beside_an_endless_loop("""
        def interrupt():
            wait_until_it_runs()
            signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            forever()
        except KeyboardInterrupt:
            print("stopped", int(tf.constant(1) + 1))
    """)
    assert printed == "stopped 2\n"


def test_a_daemon_thread_in_an_endless_loop_lets_the_process_end():
    printed = run_beside_an_endless_loop("""
        threading.Thread(target=forever, daemon=True).start()
        wait_until_it_runs()
        print("ending")
    """)
    assert printed == "ending\n"


def test_an_error_names_the_node_and_the_line_that_traced_it():
    @tf.function
    def pick(x, n):
        def step(i, total):
            return i + 1, total + tf.gather(x, i, name="lookup")

        return tf.while_loop(lambda i, _: i < n, step, (0, 0.0))

    line = pick.python_function.__code__.co_firstlineno + 3
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        pick(tf.ones([2]), tf.constant(3))

    assert f"in node 'lookup', traced at {__file__}, line {line}" in str(caught.value)
    assert pick(tf.ones([2]), tf.constant(2))[1] == 2


def test_inputs_constants_and_earlier_reads_are_never_overwritten():
    held, variable = tf.ones([3]), tf.Variable([1.0, 1.0, 1.0])

    @tf.function
    def step(x):
        before = variable.read_value()
        variable.assign_add(x)
        return -x, tf.tensor_scatter_nd_add(held, [[0]], x[:1]), before, -variable

    x, outside = tf.ones([3]), variable.read_value()
    results = step(x)

    assert [each.numpy().tolist() for each in (x, held, outside, results[2])] == [[1, 1, 1]] * 4
    assert variable.numpy().tolist() == [2, 2, 2]


def test_a_variable_of_open_shape_may_change_shape_in_a_graph():
    seen = tf.Variable(tf.zeros([0]), shape=[None])
    append = tf.function(lambda x: seen.assign(tf.concat([seen, x], 0)))
    append(tf.ones([1])), append(tf.ones([2]))
    assert seen.numpy().tolist() == [1, 1, 1]


@pytest.mark.parametrize("write", [tf.Variable.assign, tf.Variable.assign_add])
def test_a_value_of_the_wrong_shape_changes_no_variable(write):
    variable = tf.Variable([1.0, 2.0])
    function = tf.function(lambda x: write(variable, x), [tf.TensorSpec(None)])
    with pytest.raises(tf.errors.InvalidArgumentError):
        function([5.0])
    assert variable.numpy().tolist() == [1, 2]


def sum_of_running_sums(x):
    def step(i, last, total):
        return i + 1, last + x[i], total + last + x[i]

    return tf.while_loop(lambda i, *_: i < len(x), step, (0, x[0] * 0, x[0] * 0))[2]


@pytest.mark.parametrize("running_sums", [lambda x: tf.scan(tf.add, x), sum_of_running_sums])
def test_a_long_loop_over_rows_and_its_gradient(running_sums):
    @tf.function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            sums = running_sums(x)
        return tape.gradient(sums, x)

    count = 100_000
    assert np.array_equal(slope(tf.ones([count], tf.float64)), np.arange(count, 0, -1))


def test_prints_keep_their_order_and_run_on_each_call(capsys):
    @tf.function
    def show(x):
        tf.print("x is", x, {"b": x > 1, "a": "{}"}, output_stream=sys.stdout)
        tf.cond(x[0] > 1, lambda: tf.print("large", output_stream=sys.stdout), lambda: None)
        tf.print(tf.reshape(tf.range(16), [2, 8]), 1 / tf.constant(3.0), sep="|", end=".")

    show(tf.constant([0.5])), show(tf.constant([2.0]))

    printed = capsys.readouterr()
    assert (
        printed.out == "x is [0.5] {'a': '{}', 'b': [0]}\nx is [2] {'a': '{}', 'b': [1]}\nlarge\n"
    )
    assert printed.err == "[[0 1 2 ... 5 6 7]\n [8 9 10 ... 13 14 15]]|0.333333343." * 2


def test_a_failed_assertion_shows_its_data_and_stops_later_effects():
    done = tf.Variable(0)

    @tf.function
    def guarded(x):
        tf.debugging.Assert(x > 0, ["x is", x])
        done.assign_add(1)

    guarded(tf.constant(1))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"x is -2\n  in node"):
        guarded(tf.constant(-2))
    assert done == 1


def test_callbacks_run_on_each_call_and_their_errors_pass_through():
    inverse = tf.function(lambda x: tf.numpy_function(np.linalg.inv, [x], tf.float32))
    assert inverse(tf.constant([[2.0]])) == 0.5
    with pytest.raises(np.linalg.LinAlgError):
        inverse(tf.constant([[0.0]]))


def test_a_py_function_has_a_gradient():
    @tf.function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.py_function(lambda a: a * a if a.numpy() > 0 else -a, [x], tf.float32)
        return tape.gradient(y, x)

    assert (slope(tf.constant(3.0)), slope(tf.constant(-3.0))) == (6, -1)


ADD = _native.primitives["add"]


@pytest.mark.parametrize(
    "step",
    [
        (0, [0, 5], 1, ADD, (), None, None),
        (0, [0, -1], 1, ADD, (), None, None),
        (0, [0], 1, ADD, (), None, None),
        (0, [0, 0], 2, ADD, (), None, None),
        (0, [0, 0], 1, None, (), None, None),
        (1, [], 1, None, (), None, None),
        (5, [0], 1, None, (), (), None),
        (6, [0], 1, None, (1,), (), None),
    ],
)
def test_a_malformed_program_is_refused(step):
    with pytest.raises(tf.errors.InvalidArgumentError):
        _native.Program(1, [], (step,), [1]).run([tf.constant(1)])
