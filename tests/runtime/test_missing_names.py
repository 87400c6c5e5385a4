"""A name of TensorFlow's that tapeflow lacks is called missing, and no other is offered for it."""

import functools
import operator
import subprocess
import sys

import pytest

import tapeflow as tf
from tapeflow._src.missing import tensorflow_names

KERAS_OWN = ("keras", "initializers", "losses", "metrics")


def namespace_in(root, path):
    return functools.reduce(lambda at, name: getattr(at, name, None), path.split(".")[1:], root)


def test_each_lacking_name_gives_its_reason():
    lacking = [
        (module, name)
        for path, names in tensorflow_names().items()
        if (module := namespace_in(tf, path))
        for name in set(names) - {*dir(module), *KERAS_OWN}
        if path != "tf.optimizers"
    ]
    assert len(lacking) > 100
    for module, name in lacking:
        with pytest.raises(
            AttributeError, match=rf"{name} is (missing from tapeflow|not supported): \w"
        ):
            getattr(module, name)


@pytest.mark.parametrize(
    ("path", "ending"),
    [
        ("math.zeta", "or call a library through tf.numpy_function."),
        ("zeta", "TensorFlow's tf.math.zeta is missing from tapeflow too."),
        ("math.zetta", "TensorFlow's tf.math.zeta is missing from tapeflow too."),
        ("math.diggamma", "Did you mean tapeflow.math.digamma?"),
        ("linalg.choleski", "Did you mean tapeflow.linalg.cholesky?"),
        ("conv2d", "Did you mean tapeflow.nn.conv2d?"),
        ("zzz", "has no attribute 'zzz'"),
    ],
)
def test_a_slip_is_pointed_to_the_name_meant(path, ending):
    with pytest.raises(AttributeError) as raised:
        operator.attrgetter(path)(tf)
    assert str(raised.value).endswith(ending)


@pytest.mark.parametrize(
    ("expression", "ending"),
    [
        ("tf.Variable(1.0).scatter_div", "Variable.scatter_div is missing from tapeflow"),
        ("tf.constant(1.0).eval", "Tensor.eval is missing from tapeflow"),
        ("tf.Variable(1.0).asign", "Did you mean: 'assign'?"),
    ],
)
def test_python_offers_a_member_only_for_a_slip(expression, ending):
    command = [sys.executable, "-c", f"import tapeflow as tf; {expression}"]
    assert subprocess.run(command, capture_output=True, text=True).stderr.strip().endswith(ending)


def test_a_lacking_member_does_not_show_and_may_be_added():
    variable = tf.Variable(1.0)
    assert not hasattr(variable, "graph")
    assert "graph" not in dir(variable)
    variable.graph = 3
    assert variable.graph == 3


@pytest.mark.peer
def test_the_names_are_those_of_tensorflow():
    import tensorflow

    for path, names in tensorflow_names().items():
        public = {name for name in dir(namespace_in(tensorflow, path)) if name[0] != "_"}
        assert public - {"security", "tools"} == set(names), path
    for make in (operator.attrgetter("constant"), operator.attrgetter("Variable")):
        ours, theirs = make(tf)(1.0), make(tensorflow)(1.0)
        unknown = {name for name in dir(theirs) if name[0].islower()} - set(object.__dir__(ours))
        assert not unknown
