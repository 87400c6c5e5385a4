import os
import secrets

import pytest
from systems import IS_WINE, NO_RAY

import tapeflow as tf

LOCAL = [f"/job:localhost/replica:0/task:0/device:CPU:{number}" for number in (1, 2)]


@pytest.fixture(scope="package", autouse=True)
def _ray_token():
    """Keeps Ray from writing one into the home folder. It reads the token once in a process."""
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())


@pytest.fixture(autouse=True)
def _three_cpus_and_default_settings():
    (cpu,) = tf.config.list_physical_devices()
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 3)
    yield
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()])
    tf.config.set_soft_device_placement(True)
    tf.config.experimental.set_device_policy(None)
    tf.config.experimental.set_synchronous_execution(None)


@pytest.fixture(scope="package")
def cluster():
    if IS_WINE:
        pytest.skip(NO_RAY)
    with tf.config.experimental_connect_to_cluster(workers=2, timeout=120) as connected:
        yield connected


@pytest.fixture
def workers(cluster):
    return cluster.devices[:2]


@pytest.fixture(params=["local", "remote"])
def pair(request):
    """The full names of two devices, neither of which is CPU:0."""
    return LOCAL if request.param == "local" else request.getfixturevalue("workers")


@pytest.fixture
def strategy(pair):
    return tf.distribute.MirroredStrategy(pair)


@pytest.fixture(params=["eager", "traced"])
def staged(request):
    """Decorates a function to run op by op, or as a graph."""
    return tf.function if request.param == "traced" else lambda function: function
