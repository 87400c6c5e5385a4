import json
import subprocess
import sys
import weakref

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.graph.shapes.algebra import require
from tapeflow._src.io.fields import damage_in
from tapeflow._src.plain.reader import from_plain
from tapeflow._src.plain.writer import to_plain
from tapeflow._src.tracing.host import host_primitive, require_dtype

calls = []


def _like_floats(x, *_, **options):
    require_dtype(x, tf.float32, tf.float64)
    return x.kind


@host_primitive("test.power", _like_floats)
def power(x, *, exponent=2, tag=None):
    calls.append((exponent, tag))
    return x**exponent


@power.gradient()
def _power_gradient(g, x, exponent):
    return g * exponent * power(x, exponent=exponent - 1)


def _positive_rule(x):
    require(x.shape is None or len(x.shape) == 1, "x must be a vector")
    return [(x.dtype, (None,)), (tf.int64, ())]


@host_primitive("test.positive", _positive_rule)
def positive(x):
    require((x != 13).all(), "13 is unlucky")
    return x[x > 0], (x > 0).sum()


@host_primitive("test.note", lambda x: [], has_effect=True)
def note(x):
    calls.append(x.item())


class Index(dict):
    def __init__(self, keys):
        super().__init__((key, place) for place, key in enumerate(keys.tolist()))
        calls.append(weakref.ref(self))


@host_primitive("test.find", lambda keys, key: (tf.int64, ()), prepared={"keys": Index})
def find(keys, key):
    return keys[key.item()]


@pytest.fixture(autouse=True)
def _no_calls():
    calls.clear()


@pytest.fixture(params=[lambda f: f, tf.function], ids=["eager", "traced"])
def mode(request):
    return request.param


def test_a_result_may_be_sized_by_the_data(mode):
    values, count = mode(positive.many)(tf.constant([1.0, -2.0, 3.0]))
    assert (values.numpy().tolist(), int(count)) == ([1, 3], 2)


def test_derivatives_of_two_orders_and_forward(mode):
    def derivatives(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner, tf.autodiff.ForwardAccumulator(x, x / x) as forward:
                inner.watch(x)
                y = mode(lambda x: power(x, exponent=3))(x)
            slope = inner.gradient(y, x)
        return slope, forward.jvp(y), outer.gradient(slope, x)

    assert [float(each) for each in mode(derivatives)(tf.constant(2.0))] == [12, 12, 12]


def test_the_optimizer_folds_shares_and_prunes_but_keeps_effects():
    @tf.function
    def f(x):
        power(x, tag="unused")
        note.many(x)
        note.many(x)
        return power(x) + power(x) + power(x, exponent=3) + power(3.0, tag="constant")

    assert float(f(tf.constant(2.0))) == 25
    calls.clear()
    f(tf.constant(2.0))
    assert calls == [2, 2, (2, None), (3, None)]


def test_mistakes_have_tensorflows_classes():
    with pytest.raises(tf.errors.InvalidArgumentError, match="expected float32 or float64, not"):
        power(1)
    with pytest.raises(TypeError, match="expected float32"):
        tf.function(power.many)(tf.constant(1))
    with pytest.raises(ValueError, match=r"must be a vector \(in test.positive of float32\[\]"):
        tf.function(positive.many)(tf.constant(1.0))
    any_shape = tf.function(lambda x: positive(x), input_signature=[tf.TensorSpec(None)])
    for x, reason in ((1.0, "must be a vector"), ([13.0], "unlucky")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{reason}.*\n  in node"):
            any_shape(x)


def test_an_operand_is_prepared_once_for_each_value_and_then_let_go(mode):
    keys = tf.Variable(["a", "b"])
    place = mode(lambda key: find(keys, key))
    assert [int(place(tf.constant(key))) for key in "bab"] == [1, 0, 1]
    keys.assign(["b", "a"])
    assert int(place(tf.constant("b"))) == 0
    assert [index() is None for index in calls] == [True, False]


def saved(folder, body, spec):
    model = tf.Module()
    model.f = tf.function(body, input_signature=[spec])
    tf.saved_model.save(model, folder)


def test_options_of_every_type_are_saved(tmp_path):
    tag = (None, True, 1, 0.5, -np.inf, "é", b"\0\xff", tf.int8, ((),))
    saved(tmp_path, lambda x: power(x, exponent=3, tag=tag), tf.TensorSpec([None]))
    assert tf.saved_model.load(tmp_path).f([2.0]).numpy().tolist() == [8]
    assert repr(calls) == repr([(3, tag)])


def test_a_family_is_imported_when_a_file_names_it(tmp_path):
    saved(tmp_path, lambda x: x + "!", tf.TensorSpec([], tf.string))
    code = "import sys, tapeflow as tf; print(tf.saved_model.load(sys.argv[1]).f('hi').numpy())"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip() == b"b'hi!'"


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"op": "os.system"}, tf.errors.UnimplementedError),
        ({"options": {"other": 1}}, tf.errors.DataLossError),
        ({"options": {"tag": {"bytes": "xy"}}}, tf.errors.DataLossError),
        ({"outputs": [["int32", [2]]]}, tf.errors.DataLossError),
        ({"inputs": []}, tf.errors.DataLossError),
    ],
)
def test_an_unsound_stored_node_is_refused(change, kind):
    graph = tf.function(lambda x: power(x)).get_concrete_function(tf.TensorSpec([2]))._graph
    data = json.loads(json.dumps(to_plain(graph)[0]))
    data[0]["nodes"][0] |= change
    with pytest.raises(kind), damage_in("file"):
        from_plain(data, [], [])


def test_onnx_refuses_one_by_name(tmp_path):
    f = tf.function(lambda x: power(x), input_signature=[tf.TensorSpec([2])])
    with pytest.raises(tf.errors.UnimplementedError, match=r"test\.power"):
        tf.onnx.export(f, tmp_path / "f.onnx")
