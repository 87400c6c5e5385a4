import numpy as np
import pytest
from optimizer.kit import configure, floats, ops, optimized

import tapeflow as tf
from tapeflow._src.passes.options import Options

pytestmark = pytest.mark.usefixtures("fuses_small_chains")

X = floats(8, 8, specials=False)


@tf.function
def inner(x):
    return tf.tanh(x) * 3


def everything(x):
    tf.sin(x)
    y = tf.nn.relu(tf.transpose(x) @ (x * 1) + x[0]) + inner(x) * tf.reduce_sum(tf.range(100.0))
    y = tf.reshape(tf.reshape(y, [-1]), [8, 8]) + tf.nn.softmax(x) * tf.nn.softmax(x)
    return tf.cond(tf.reduce_sum(tf.range(100)) > 0, lambda: y, lambda: x)


@pytest.mark.parametrize("name", [each for each in Options._fields if "plugin" not in each])
def test_each_option_changes_the_graph_and_not_the_result(name):
    usual = ops(optimized(everything, X))
    configure(**{name: not getattr(Options(), name)})
    assert ops(optimized(everything, X)) != usual
    np.testing.assert_allclose(tf.function(everything)(X), everything(X), rtol=1e-5)


def test_options_read_back_as_in_tensorflow():
    defaults = {"disable_model_pruning": False, "disable_meta_optimizer": False}
    assert tf.config.optimizer.get_experimental_options() == defaults
    configure(remapping=False, layout_optimizer=True)
    configure(min_graph_nodes=-1, layout_optimizer=None)
    assert tf.config.optimizer.get_experimental_options() == defaults | {
        "remapping": False,
        "min_graph_nodes": -1,
    }


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        (
            {"remapping": False, "folding": False},
            ValueError,
            "no option 'folding'.*constant_folding",
        ),
        ({"remapping": "off"}, TypeError, "True, False or None"),
        (["remapping"], TypeError, "pass a dict"),
    ],
)
def test_bad_options_change_nothing(options, kind, message):
    with pytest.raises(kind, match=message):
        tf.config.optimizer.set_experimental_options(options)
    assert "remapping" not in tf.config.optimizer.get_experimental_options()
