"""Devices in an installed wheel. With the `cluster` extra, this also starts a worker."""

import importlib.util
import os
import secrets

import pytest

import tapeflow as tf

HAS_RAY = importlib.util.find_spec("ray") is not None


def test_two_local_replicas_take_a_training_step():
    (cpu,) = tf.config.list_physical_devices()
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy()
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()])
    with strategy.scope():
        weight, optimizer = tf.Variable(1.0), tf.optimizers.SGD(0.5)

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.nn.compute_average_loss(weight * x)
        optimizer.apply([tape.gradient(loss, weight)], [weight])

    (batch,) = strategy.experimental_distribute_dataset([tf.constant([1.0, 2.0, 3.0, 6.0])])
    strategy.run(step, args=(batch,))
    assert [float(each) for each in strategy.experimental_local_results(weight)] == [-0.5, -0.5]


def test_connecting_starts_a_worker_or_names_the_extra():
    if not HAS_RAY:
        with pytest.raises(ImportError, match=r"tapeflow\[cluster\]"):
            tf.config.experimental_connect_to_cluster(workers=1)
        return
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    with tf.config.experimental_connect_to_cluster(workers=1) as cluster:
        with tf.device("/job:worker/task:0"):
            y = tf.function(tf.square)(tf.constant(3))
        assert (int(y), [y.device]) == (9, cluster.devices)
