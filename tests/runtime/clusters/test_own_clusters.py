"""Clusters of two nodes, and the deaths of workers, nodes and clients."""

import itertools
import re
import runpy
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from devices.workers import eventually, node_of, process_of
from numpy.testing import assert_allclose, assert_array_equal
from systems import needs_ray

import tapeflow as tf
from tapeflow._src.devices.remote.embedded import LoopbackNode

pytestmark = needs_ray

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "resilient_training.py"
connect = tf.config.experimental_connect_to_cluster


@contextmanager
def two_nodes():
    """Gives a cluster that was joined by its address, with a worker on each node."""
    import ray

    with ExitStack() as stack:
        head = LoopbackNode()
        stack.callback(head.stop)
        stack.callback(LoopbackNode(join=head.address).stop)
        whole_node = ray._private.utils.get_num_cpus()
        yield stack.enter_context(
            connect(head.address, workers=2, threads_per_worker=whole_node, timeout=120)
        )


def test_workers_on_two_nodes_exchange_values_and_train():
    with two_nodes() as cluster:
        first, second = cluster.devices
        assert node_of(first) != node_of(second)
        matrix = np.random.default_rng(0).normal(size=(300, 300))
        with tf.device(first):
            x = tf.identity(matrix)
        with tf.device(second):
            assert_allclose(x @ x, matrix @ matrix, atol=1e-9)

        strategy = tf.distribute.MirroredStrategy()
        with strategy.scope():
            weight, optimizer = tf.Variable(matrix), tf.optimizers.SGD(1.0)
        gradients = strategy.experimental_distribute_values_from_function(
            lambda context: matrix * context.replica_id_in_sync_group
        )
        strategy.run(tf.function(lambda g: optimizer.apply([g], [weight])), args=(gradients,))
        assert_array_equal(strategy.experimental_local_results(weight), np.zeros((2, 300, 300)))
    with pytest.raises(tf.errors.UnavailableError, match="the cluster was closed"):
        x.numpy()
    assert len(tf.config.list_logical_devices()) == 3


def test_the_example_survives_a_killed_worker_and_ends_as_if_it_had_not(tmp_path, capsys):
    example = runpy.run_path(EXAMPLE)
    batch_at, _ = example["digits"]()
    draws = itertools.count()

    def batch_or_murder(step):
        if next(draws) == 53:
            process_of(cluster.devices[1]).kill()
        return batch_at(step)

    with connect(workers=2, timeout=120) as cluster:
        model = example["train_through_failures"](cluster, batch_or_murder, 56, tmp_path / "hurt")
        weights = model.hidden.numpy()
    assert re.findall(r"from step (\d+) on 2 workers", capsys.readouterr().out) == ["0", "50"]

    (cpu,) = tf.config.list_physical_devices()
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    assert_array_equal(weights, example["train"](batch_at, 56, tmp_path / "whole").hidden)


@pytest.mark.cluster
def test_the_example_as_a_command():
    output = subprocess.check_output([sys.executable, EXAMPLE, "--steps=300"], text=True)
    assert float(re.fullmatch(r"held-out accuracy: (.*)%", output.splitlines()[-1])[1]) >= 96


@pytest.mark.cluster
def test_a_frozen_worker_is_unavailable_after_the_timeout_but_a_busy_one_is_not():
    @tf.function
    def count_to(limit):
        count = tf.constant(0, tf.int64)
        while count < limit:
            count += 1
        return count

    with connect(workers=2, timeout=4) as cluster:
        first, second = cluster.devices
        limit, seconds = 10**6, 0
        while seconds < 8:
            limit, start = limit * 3, time.monotonic()
            with tf.experimental.async_scope():
                with tf.device(first):
                    count = count_to(tf.constant(limit, tf.int64))
                with tf.device(second):  # It waits for its input all that time.
                    assert int(-count) == -limit
            seconds = time.monotonic() - start

        process_of(first).suspend()
        start = time.monotonic()
        with pytest.raises(tf.errors.UnavailableError), tf.device(second):
            tf.negative(count)
        assert time.monotonic() - start < 4 + 10
        assert cluster.devices == [second]


@pytest.mark.cluster
def test_a_dead_node_takes_its_worker_along():
    import ray

    with two_nodes() as cluster:
        own = ray.get_runtime_context().get_node_id()
        near, far = sorted(cluster.devices, key=lambda each: node_of(each) != own)
        with tf.device(far):
            x = tf.ones(1000)
        raylet = process_of(far).parent()
        for process in (raylet, *raylet.children(recursive=True)):
            process.kill()
        with pytest.raises(tf.errors.UnavailableError), tf.device(near):
            tf.negative(x)
        assert cluster.devices == [near]


CLIENT = """
import sys, tapeflow as tf
cluster = tf.config.experimental_connect_to_cluster(*sys.argv[1:], workers=1, timeout=120)
print(cluster.add_worker(), flush=True)
sys.stdin.read()
"""


@pytest.mark.cluster
def test_a_worker_that_another_client_adds_is_listed_and_outlives_it():
    with connect(workers=1, timeout=120) as cluster:
        command = [sys.executable, "-c", CLIENT, cluster.address]
        added = subprocess.check_output(command, input="", text=True).strip()
        assert cluster.devices[1:] == [added]
        with tf.device(added):
            assert float(tf.abs(-1.0)) == 1


@pytest.mark.cluster
@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_an_embedded_cluster_ends_with_its_client(ending):
    import ray  # noqa: F401 - It brings psutil.

    # isort: split
    import psutil

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", CLIENT], **pipes) as client:
        client.stdout.readline()
        descendants = psutil.Process(client.pid).children(recursive=True)
        folder = re.search(
            r"--temp_dir=(\S+)", " ".join(" ".join(x.cmdline()) for x in descendants)
        )
        if ending == "kill":
            client.kill()

    def is_over(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_over, descendants)))
    assert not Path(folder[1]).exists()


@pytest.mark.cluster
def test_the_python_in_the_docs_runs():
    page = (ROOT / "docs" / "devices.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.cluster
def test_an_earlier_ray_init_is_used_and_its_shutdown_is_respected(monkeypatch):
    import ray

    monkeypatch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)  # Loopback only.
    with ExitStack() as stack:
        node = LoopbackNode()
        stack.callback(node.stop)
        ray.init(node.address)
        stack.callback(ray.shutdown)
        with connect(workers=1, timeout=120) as cluster:
            (worker,) = cluster.devices
        with connect(timeout=120) as cluster:
            assert (cluster.address, cluster.devices) == (node.address, [worker])
            with tf.device(worker):
                x = tf.ones(100)
            ray.shutdown()
            with pytest.raises(tf.errors.UnavailableError, match="Ray was shut down"):
                x.numpy()
            assert cluster.devices == []
        assert not ray.is_initialized()


@pytest.mark.cluster
def test_a_worker_that_finds_no_room_is_given_up(monkeypatch):
    monkeypatch.setattr("tapeflow._src.devices.remote.link.START_SECONDS", 2)
    with ExitStack() as stack:
        node = LoopbackNode()
        stack.callback(node.stop)
        with pytest.raises(tf.errors.UnavailableError, match="free CPUs"):
            connect(node.address, workers=1, threads_per_worker=1024)
        with connect(node.address) as cluster:
            assert cluster.devices == []
