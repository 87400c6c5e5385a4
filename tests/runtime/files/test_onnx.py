"""Exported functions give the same results in ONNX Runtime."""

import collections
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from comparing import as_arrays, difference
from files import models
from generated import GENERATORS, draw_case
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import tapeflow as tf
from tapeflow._src.onnx.convert import RULES
from tapeflow._src.plain.reader import STORED_PRIMITIVES

CASES_EACH = 24
# docs/onnx.md lists them.
NO_EQUIVALENT = """
    average_unpool bitcast cholesky convolve_to_filters cumprod eigh gelu_tanh_gradient lgamma
    list_add list_concat list_erase list_resize list_split max_pool_gradient max_pool_positions
    polygamma qr random_normal random_uniform slogdet solve sparse_cross_entropy_gradient svd
    triangular_solve
"""
ONLY_SUCH_OPS = {"decomposition", "least_squares", "seeded_draws", "solve"}
VECTOR, MATRIX = tf.TensorSpec([None]), tf.TensorSpec([None, 2])


def run(model, *arrays, optimizes=True):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return session.run(
        None, {port.name: x for port, x in zip(model.graph.input, arrays, strict=True)}
    )


def assert_alike(function, specs, *calls):
    model = tf.onnx.export(function, input_signature=specs)
    for call in calls:
        arrays = [np.asarray(x, spec.dtype.name) for x, spec in zip(call, specs, strict=True)]
        expected = as_arrays(tf.nest.flatten(tf.function(function, specs)(*arrays)))
        assert difference(run(model, *arrays), expected) is None, call


def outcome_of(case, is_dynamic):
    """ONNX Runtime lacks many float64 kernels, and ONNX leaves NaN to each runtime."""
    arrays = [x.astype("float32") if x.dtype == "float64" else x for x in case.arrays]
    arrays = [np.where(np.isfinite(x), x, x.dtype.type(1)) for x in arrays]
    specs = [tf.TensorSpec(x.shape, x.dtype) for x in arrays]
    if is_dynamic and arrays and arrays[0].ndim:
        specs[0] = tf.TensorSpec(
            [*[None] * (arrays[0].ndim - 1), arrays[0].shape[-1]], arrays[0].dtype
        )
    try:
        concrete = tf.function(lambda *xs: case.run(tf, *xs), specs, False).get_concrete_function()
        model = tf.onnx.export(concrete)
        got = run(model, *arrays, optimizes=False)  # Its rewriting mistakes some empty tensors.
    except (ValueError, tf.errors.UnimplementedError, NoKernel):
        return "left out"
    assert difference(got, as_arrays(case.run(tf, *map(tf.constant, arrays)))) is None, case
    return "alike"


@pytest.mark.parametrize("name", sorted(GENERATORS.keys() - ONLY_SUCH_OPS))
def test_generated_calls(name):
    counts = collections.Counter(outcome_of(draw_case(name, i), i % 2) for i in range(CASES_EACH))
    fewest = 1 if name == "square_function" else CASES_EACH / 3  # Of those, ONNX has only det.
    assert counts["alike"] >= fewest


def test_every_primitive_has_a_rule_or_is_known_to_lack_one():
    assert STORED_PRIMITIVES.keys() - {*RULES, "list_new"} == set(NO_EQUIVALENT.split())


def test_every_elementwise_rule():
    x, y = np.array([[-2.5, -0.75, 0, 1e-6, 0.5, 1.5]]), np.array([[-1.5], [0], [0.25], [2]])
    for_others = ("bitwise", "left", "right", "invert", "logical", "list", "unique")
    for primitive in (STORED_PRIMITIVES[name] for name in RULES if not name.startswith(for_others)):
        if not primitive.attributes and primitive.operands in (["x"], ["x", "y"]):
            arrays = (x, y)[: len(primitive.operands)]
            specs = [tf.TensorSpec([None, None])] * len(arrays)
            assert_alike(lambda *xs, function=primitive: function(*xs), specs, arrays)


def test_ports_have_names_and_dynamic_sizes(tmp_path):
    model = models.Model()
    tf.onnx.export(model, tmp_path / "m.onnx")
    exported = onnx.load(tmp_path / "m.onnx")
    ports = {
        port.name: [size.dim_param or size.dim_value for size in port.type.tensor_type.shape.dim]
        for port in (*exported.graph.input, *exported.graph.output)
    }
    assert ports == {
        "words": ["words_0", "words_1"],
        "all": ["all_0", "all_1", 2],
        "last": ["last_0", 2],
    }
    tf.saved_model.save(model, tmp_path)
    for each in (exported, tf.onnx.export(tf.saved_model.load(tmp_path))):
        for words in (models.WORDS, models.WORDS.T[:1].copy()):
            assert difference(run(each, words), as_arrays(tf.nest.flatten(model(words)))) is None


def test_nested_conditions_and_loops():
    scale = tf.Variable(3)

    def collatz(limit):
        longest = tf.constant(0)
        for start in tf.range(1, limit):
            n, steps = start, 0
            while n != 1:
                n, steps = n // 2 if n % 2 == 0 else scale * n + 1, steps + 1
                if steps > 100:
                    break
            longest = tf.maximum(longest, steps)
        return longest

    assert_alike(collatz, [tf.TensorSpec([], tf.int32)], [1], [10], [30])


def test_loops_whose_values_grow():
    def doubled(x):
        found = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        while tf.size(x) < 10:
            x = tf.concat([x, x + 1], 0)
            found = found.write(found.size(), tf.reduce_sum(x))
        return x, found.stack()

    assert_alike(doubled, [VECTOR], [[1]], [[1, 2, 3]], [range(12)])


def test_folds_and_places_that_were_never_written():
    def folds(x):
        sparse = tf.TensorArray(tf.float32, 3, element_shape=[2])
        return (
            tf.map_fn(lambda row: row[::-1] * 2, x),
            tf.scan(lambda total, row: total + row, x, tf.zeros([2])),
            tf.foldr(lambda total, row: total * 2 - row, x, tf.ones([2])),
            sparse.read(1),
            sparse.write(1, tf.reduce_sum(x, 0)).stack(),
        )

    assert_alike(folds, [MATRIX], [[[1, 2]]], [np.arange(8).reshape(4, 2)], [np.zeros((0, 2))])


def test_a_gradient_within_the_function():
    weights = tf.Variable([[0.5, -1.0], [2.0, 0.25]])

    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in tf.range(3):
                y = tf.tanh(y @ weights + x[0])
            loss = tf.reduce_mean(tf.nn.relu(y) * tf.sigmoid(x))
        return tape.gradient(loss, x)

    assert_alike(slope, [MATRIX], [[[1, 2]]], [np.arange(6).reshape(3, 2) / 5])


def test_bfloat16_variables_and_nodes_that_nothing_needs():
    table = tf.Variable(tf.constant([1.5, 2.5], tf.bfloat16))

    def function(x):
        tf.print(tf.math.lgamma(x))
        return (
            tf.function(lambda: (tf.cast(table * table, tf.float32), tf.math.cumprod(x)))()[0] + x
        )

    assert_alike(function, [VECTOR], [[1, 2]])


def test_every_op_with_no_equivalent_is_named(tmp_path):
    count = tf.Variable(0)

    def function(x):
        count.assign_add(1)
        shifted = tf.bitwise.left_shift(tf.cast(x, tf.int32), 1)
        called = tf.numpy_function(np.abs, [x], tf.float32)
        return tf.math.lgamma(tf.nn.dropout(x, 0.5)), shifted, tf.reshape(called, [-1])

    with pytest.raises(tf.errors.UnimplementedError) as raised:
        tf.onnx.export(function, tmp_path / "m.onnx", [VECTOR])
    lines = [line.strip().split(", at ") for line in str(raised.value).splitlines()[1:-1]]
    assert {what for what, _ in lines} == {
        *("changing a variable", "a random op", "random_uniform"),
        *("left_shift for signed integers", "numpy_function", "lgamma"),
    }
    assert all("test_onnx.py, line" in place for _, place in lines)
    assert not list(tmp_path.iterdir())


def test_mistakes_in_the_call(monkeypatch):
    for function, specs, reason in [
        (tf.function(tf.abs), None, "pass an input_signature"),
        (lambda x: x, [tf.TensorSpec(None)], "rank of 'x'"),
        (lambda x: {"x": x}, [VECTOR], "both named 'x'"),
        (lambda x: None, [VECTOR], "gives no tensor"),
    ]:
        with pytest.raises(ValueError, match=reason):
            tf.onnx.export(function, input_signature=specs)
    monkeypatch.delitem(sys.modules, "tapeflow._src.onnx.convert")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"tapeflow\[onnx\]"):
        tf.onnx.export(tf.abs, input_signature=[VECTOR])
