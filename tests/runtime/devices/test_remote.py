"""What is particular to workers. The tests share one embedded cluster of real Ray processes."""

import gc
import ipaddress
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf
from devices.workers import clients_of, eventually, kept_on, process_of, requests_to
from tapeflow._src.devices.remote import wire

HOST = "/job:localhost/replica:0/task:0/device:CPU:0"
A, B = np.random.default_rng(0).normal(size=(2, 20, 20)).astype(np.float32)


def on(device, function, *arguments):
    with tf.device(device):
        return function(*arguments)


@pytest.mark.parametrize("copies", [0, 50])
@pytest.mark.parametrize("placement", ["local", "remote"])
@pytest.mark.parametrize("synchronous", [True, False])
def test_matmul_of_inputs_from_elsewhere(workers, staged, synchronous, placement, copies):
    tf.config.experimental.set_synchronous_execution(synchronous)
    device = workers[0] if placement == "remote" else HOST
    source = on(workers[0], tf.identity, B)
    queued = [on(workers[1], tf.identity, source) for _ in range(copies)]
    b = on(workers[1], tf.identity, source)
    del source, queued
    product = on(device, staged(tf.matmul), tf.constant(A), b)
    assert product.device == device
    assert_allclose(product, A @ B, atol=1e-5)


def test_a_value_that_bounces_between_workers_keeps_its_order(workers):
    with tf.experimental.async_scope():
        x = tf.zeros(100)
        for i in range(50):
            x = on(workers[i % 2], tf.add, x, 1.0)
    assert_array_equal(x, np.full(100, 50))


def test_outside_a_block_ops_follow_their_operands(workers):
    x = on(workers[1], tf.identity, A)
    assert (tf.constant(B) @ x).device == tf.function(tf.abs)(x).device == workers[1]


def test_names_and_the_device_list(workers):
    assert workers[1] == "/job:worker/replica:0/task:1/device:CPU:0"
    assert [each.name for each in tf.config.list_logical_devices()][3:5] == workers
    with tf.device("/job:worker"), tf.device("/task:1"), tf.device("CPU:0"):
        assert tf.ones(2).device == workers[1]
    stays = tf.function(lambda: on("CPU:0", tf.ones, 2))
    assert [on(each, stays).device for each in workers] == workers
    with pytest.raises(tf.errors.InvalidArgumentError, match="task:99 is an unknown device"):
        on("/job:worker/task:99", tf.ones, 2)


@pytest.mark.parametrize("size", [1, 1_000_000])
def test_a_copy_between_workers_does_not_pass_through_the_client(workers, monkeypatch, size):
    x = on(workers[0], tf.fill, [size], 2.0)
    with monkeypatch.context() as patch, requests_to(workers[0]) as steps:
        patch.delattr(wire, "pack"), patch.delattr(wire, "unpack")
        y = on(workers[1], tf.identity, x)
    assert "send" in steps
    assert "fetch" not in steps
    assert float(tf.reduce_sum(y)) == 2 * size


def test_what_a_worker_holds_goes_with_its_last_handle(workers):
    gc.collect()
    before = kept_on(workers[0])
    with tf.device(workers[0]):
        v = tf.Variable(A)
        function = tf.function(lambda: v + 1)
        x = alias = function()
    assert kept_on(workers[0]) == before + 3
    del x
    assert kept_on(workers[0]) == before + 3
    with requests_to(workers[0]) as steps:
        v = function = alias = None
        gc.collect()
        eventually(lambda: steps.count("free") == 3)  # With no further op to carry them.
    assert (kept_on(workers[0]), alias) == (before, None)


def test_a_graph_is_sent_once_and_a_call_is_one_request(workers):
    with tf.device(workers[0]):
        v, x = tf.Variable(1.0), tf.identity(A)
    function = tf.function(lambda x: tf.reduce_sum(x @ B) * 0 + v.assign_add(1.0))
    with tf.device(workers[0]), requests_to(workers[0]) as steps:
        assert [float(function(x)) for _ in range(3)] == [2, 3, 4]
    assert [each for each in steps if each != "free"] == ["define", "call", "call", "call"]


def test_an_asynchronous_op_returns_before_it_has_run(workers):
    worker = process_of(workers[0])
    worker.suspend()
    try:
        tf.config.experimental.set_synchronous_execution(False)
        x = on(workers[0], lambda: tf.constant(A) @ B)
        y = on(workers[1], tf.function(tf.transpose), x)
        assert y.shape == (20, 20)
    finally:
        worker.resume()
    assert_allclose(y, (A @ B).T, atol=1e-5)


def test_a_client_cannot_run_ahead_without_limit(workers, monkeypatch):
    monkeypatch.setattr("tapeflow._src.devices.remote.link.WINDOW", 2)
    worker = process_of(workers[0])

    def send_ten():
        tf.config.experimental.set_synchronous_execution(False)
        return [on(workers[0], tf.negative, i) for i in range(10)]

    with ThreadPoolExecutor(1) as pool:
        worker.suspend()
        try:
            sending = pool.submit(send_ten)
            with pytest.raises(TimeoutError):
                sending.result(timeout=1)
        finally:
            worker.resume()
    assert int(sending.result()[-1]) == -9


def test_an_asynchronous_error_comes_at_the_next_read_with_its_line(workers, staged):
    tf.config.experimental.set_synchronous_execution(False)
    with tf.device(workers[0]):
        lookup, v = staged(tf.gather), tf.Variable(1.0)
        bad, line = lookup(tf.ones(3), tf.constant(7)), sys._getframe().f_lineno
        unrelated = tf.ones(2) + 1
    derived = on(workers[1], tf.negative, bad)
    for read in (unrelated, bad, derived):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"test_remote.py, line {line}"):
            read.numpy()
    assert_array_equal(unrelated, [2, 2])

    v.assign(derived)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"line {line}"):
        v.numpy()
    assert float(v) == 1


def test_the_end_of_an_asynchronous_scope_raises_what_nobody_read(workers):
    with pytest.raises(tf.errors.InvalidArgumentError, match="7"), tf.experimental.async_scope():
        on(workers[1], tf.gather, [1.0], 7)
    assert tf.config.experimental.get_synchronous_execution()
    tf.test.experimental.sync_devices()


def test_threads_share_a_worker(workers):
    count = on(workers[0], tf.Variable, 0)

    def work(index):
        with tf.device(workers[index % 2]):
            for _ in range(10):
                count.assign_add(tf.abs(-1))
                with pytest.raises(tf.errors.InvalidArgumentError, match=str(70 + index)):
                    tf.gather([1.0], 70 + index)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert int(count) == 40


def test_a_killed_worker_is_unavailable_and_the_rest_go_on(cluster, workers):
    doomed = cluster.add_worker()
    assert doomed in [each.name for each in tf.config.list_logical_devices()]
    x, process = on(doomed, tf.identity, A), process_of(doomed)
    process.suspend()
    tf.config.experimental.set_synchronous_execution(False)
    waiting = on(workers[0], tf.negative, x)
    process.kill()
    for read in (waiting, x):
        with pytest.raises(tf.errors.UnavailableError):
            read.numpy()
    with pytest.raises(tf.errors.UnavailableError, match=f"{doomed} is gone"):
        on(doomed, tf.abs, 1.0)
    assert cluster.devices == workers
    assert float(on(workers[0], tf.abs, -1.0)) == 1


def test_a_removed_worker_leaves_the_list_and_its_name_is_not_used_again(cluster, workers):
    first = cluster.add_worker()
    v = on(first, tf.Variable, 1.0)
    cluster.remove_worker(first)
    assert cluster.devices == workers
    with pytest.raises(tf.errors.UnavailableError, match="it was removed"):
        v.numpy()
    second = cluster.add_worker()
    cluster.remove_worker(second)
    assert second != first
    for name in (first, "/job:worker", "CPU:0"):
        with pytest.raises(ValueError, match="names none of the workers"):
            cluster.remove_worker(name)


SECOND_CLIENT = """
import sys, tapeflow as tf
cluster = tf.config.experimental_connect_to_cluster(sys.argv[1], workers=2, timeout=120)
with tf.device(cluster.devices[0]):
    v = tf.Variable(100.0)
    print(len(cluster.devices), float(v.assign_add(1.0)), flush=True)
sys.stdin.read()
"""


def test_a_second_client_shares_the_workers_and_its_death_frees_its_values(cluster, workers):
    v = on(workers[0], tf.Variable, 1.0)
    command = [sys.executable, "-c", SECOND_CLIENT, cluster.address]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:
        assert other.stdout.readline() == "2 101.0\n"
        assert clients_of(workers[0]) == 2
        other.kill()
    eventually(lambda: clients_of(workers[0]) == 1)
    assert float(v.assign_add(1.0)) == 2


def test_the_embedded_cluster_stays_on_loopback_with_no_dashboard(workers):
    raylet = process_of(workers[0]).parent()
    node = raylet.parent()
    helpers = [each for each in raylet.children() if "Agent" in " ".join(each.cmdline())]
    processes = [node, *node.children(), *helpers, *map(process_of, workers)]
    sockets = [each for process in processes for each in process.net_connections()]
    assert len(sockets) > 5
    for each in sockets:
        for address in filter(None, (each.laddr, each.raddr)):
            host = ipaddress.ip_address(address.ip)
            assert (getattr(host, "ipv4_mapped", None) or host).is_loopback
    assert not [each for each in processes if "dashboard.py" in " ".join(each.cmdline())]
    assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"


def test_only_one_cluster_is_connected_at_a_time(cluster):
    with pytest.raises(tf.errors.FailedPreconditionError, match="close it first"):
        tf.config.experimental_connect_to_cluster()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_is_refused_the_workers_and_leaves_them_alone(workers):
    there = on(workers[0], tf.identity, A)

    def use_them():
        for use in (there.numpy, lambda: there + 1):
            with pytest.raises(tf.errors.UnavailableError, match="was forked"):
                use()

    child = multiprocessing.get_context("fork").Process(target=use_them, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert_array_equal(there + 1, A + 1)
