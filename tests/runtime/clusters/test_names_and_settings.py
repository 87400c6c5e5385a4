"""What needs no worker: names, the lists of devices, and the arguments of connecting."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tapeflow as tf

connect = tf.config.experimental_connect_to_cluster


def cpu(number):
    return f"/job:localhost/replica:0/task:0/device:CPU:{number}"


def device_within(*names):
    if not names:
        return tf.constant(1.0).device
    with tf.device(names[0]):
        return device_within(*names[1:])


@pytest.mark.parametrize(
    ("names", "number"),
    [
        (["CPU:1"], 1),
        (["/cpu:2"], 2),
        ([" /device:CPU:1 "], 1),
        ([cpu(2)], 2),
        ([tf.config.LogicalDevice("/device:CPU:1", "CPU")], 1),
        (["cpu"], 0),
        ([""], 0),
        (["/device:CPU:*"], 0),
        (["GPU:0"], 0),
        (["CPU:7"], 0),
        (["CPU:1", "CPU"], 1),
        (["CPU:1", "/job:localhost"], 1),
        (["CPU:1", "CPU:2"], 2),
        (["CPU:1", None], 0),
    ],
)
def test_names_mean_what_they_do_in_tensorflow(names, number):
    assert device_within(*names) == cpu(number)
    assert device_within() == cpu(0)


@pytest.mark.parametrize("name", ["bogus", "/job:", "/task:x", "CPU:-1", "CPU:0/CPU:1", 3, len])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(ValueError, match="'CPU:1'"):
        tf.device(name)


def test_an_unknown_device_is_refused_with_the_way_to_get_it():
    with pytest.raises(tf.errors.InvalidArgumentError, match="connect_to_cluster") as caught:
        device_within("/job:worker/task:0")
    assert __file__ in str(caught.value)
    with pytest.raises(tf.errors.InvalidArgumentError, match="set_logical_device_configuration"):
        tf.distribute.MirroredStrategy(["CPU:0", "CPU:3"])
    tf.config.set_soft_device_placement(False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="GPU:0 is an unknown device"):
        device_within("GPU:0")


def test_the_lists_of_devices():
    (physical,) = tf.config.list_physical_devices("CPU")
    assert physical == ("/physical_device:CPU:0", "CPU")
    assert tf.config.list_logical_devices() == [(f"/device:CPU:{i}", "CPU") for i in range(3)]
    assert tf.config.list_physical_devices("GPU") == tf.config.list_logical_devices("GPU") == []
    assert len(tf.config.get_logical_device_configuration(physical)) == 3
    assert tf.distribute.MirroredStrategy().num_replicas_in_sync == 3


def test_a_wrong_configuration_changes_nothing():
    (physical,) = tf.config.list_physical_devices()
    plain, limited = (tf.config.LogicalDeviceConfiguration(limit) for limit in (None, 100))
    for device, wanted, message in [
        ("CPU:0", [plain], "list_physical_devices"),
        (physical, [], "1 to 1024"),
        (physical, [limited], "no arguments"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.config.set_logical_device_configuration(device, wanted)
    with pytest.raises(ValueError, match="silent_for_int32"):
        tf.config.experimental.set_device_policy("strict")
    assert len(tf.config.list_logical_devices()) == 3


def test_outside_a_block_local_ops_run_on_the_first_cpu():
    with tf.device("CPU:1"):
        x = tf.ones(2)
    assert (x + x).device == cpu(0)
    tf.config.experimental.set_device_policy("explicit")
    with pytest.raises(tf.errors.InvalidArgumentError, match="conflicting devices"):
        x + x


def test_blocks_and_settings_belong_to_their_thread():
    settings = tf.config.experimental
    settings.set_device_policy("warn")
    settings.set_synchronous_execution(False)
    with tf.device("CPU:1"), ThreadPoolExecutor(1) as other:
        assert other.submit(device_within).result() == cpu(0)
        assert other.submit(settings.get_device_policy).result() == "silent"
        assert other.submit(settings.get_synchronous_execution).result()


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"address": 2}, TypeError, "workers=N"),
        ({"address": "localhost"}, ValueError, "host:port"),
        ({"address": ""}, ValueError, "host:port"),
        ({"address": "localhost:port"}, ValueError, "host:port"),
        ({"address": "ray://localhost:10001"}, ValueError, "host:port"),
        ({"workers": -1}, ValueError, "workers must be"),
        ({"threads_per_worker": 0}, ValueError, "threads_per_worker must be"),
        ({"timeout": float("nan")}, ValueError, "timeout must be"),
    ],
)
def test_wrong_arguments_start_nothing(arguments, kind, message):
    with pytest.raises(kind, match=message):
        connect(**arguments)


def test_an_address_where_nothing_listens_fails_at_once():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(tf.errors.UnavailableError, match="cannot join a Ray cluster"):
            connect(f"127.0.0.1:{silent.getsockname()[1]}")


WITHOUT_RAY = """
import sys
sys.modules["ray"] = None
import tapeflow as tf
strategy = tf.distribute.MirroredStrategy()
print(float(strategy.reduce("sum", strategy.run(tf.function(tf.abs), args=(-2.0,)), None)))
tf.test.experimental.sync_devices()
try:
    tf.config.experimental_connect_to_cluster(workers=2)
except ImportError as missing:
    print(missing)
"""


def test_without_ray_all_else_works_and_connecting_names_the_extra():
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_RAY], text=True)
    assert output.startswith("2.0\n")
    assert "pip install 'tapeflow[cluster]'" in output
