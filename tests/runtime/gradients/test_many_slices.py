"""The gradient of many parts of one tensor is right, and costs in proportion to their sizes."""

import math

import numpy as np
import pytest
from modes import in_mode

import tapeflow as tf
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.runs import Run
from tapeflow._src.graph.ir import all_nodes
from tapeflow._src.passes.pipeline import optimize

ROWS, COLUMNS = 200, 50
PARTS = {
    "iteration": list,
    "indices": lambda x: [x[i] for i in range(ROWS)],
    "windows": lambda x: [x[i : i + 3, ::-2] for i in range(ROWS)],
    "columns": lambda x: [tf.gather(x, [i, 0, i], axis=1) for i in range(COLUMNS)],
    "coordinates": lambda x: [
        tf.gather_nd(x, [[i], [ROWS]], bad_indices_policy="IGNORE") for i in range(ROWS)
    ],
    "mixed": lambda x: [x * 2, *(each for i in range(ROWS) for each in (x[i], tf.gather(x, i)))],
}


class Work(Run):
    elements = 0

    def note(self, operands, results):
        # A read shares the variable's memory.
        if isinstance(operands[0], tf.Tensor):
            self.elements += sum(math.prod(y.shape) for y in results)


def total(parts):
    return tf.add_n([tf.reduce_sum(part**3) for part in parts])


def slope(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tf.convert_to_tensor(tape.gradient(y, x))


@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", PARTS)
def test_the_work_is_linear(name, order, make):
    x, forward, both = make(np.ones((ROWS, COLUMNS))), Work(), Work()

    def function(x):
        return total(PARTS[name](x))

    with executing_on(None, [forward.as_tape()]):
        function(x)
    with executing_on(None, [both.as_tape()]):
        slope(function if order == 1 else lambda x: slope(function, x), x)
    assert both.elements < 12 * order * forward.elements  # Quadratic is 100 times and more.


@pytest.mark.parametrize("name", PARTS)
def test_the_work_of_forward_mode_is_linear(name):
    x, alone, both = tf.ones([ROWS, COLUMNS]), Work(), Work()
    with executing_on(None, [alone.as_tape()]):
        PARTS[name](x)
    with executing_on(None, [both.as_tape()]), tf.autodiff.ForwardAccumulator(x, x) as forward:
        last = PARTS[name](x)[-1]
    np.testing.assert_array_equal(forward.jvp(last), last)
    assert both.elements < 8 * alone.elements


@pytest.mark.parametrize("mode", ["eager", "traced", "unknown sizes"])
@pytest.mark.parametrize("name", [name for name in PARTS if name != "iteration"])
def test_each_part_gets_its_gradient(name, mode):
    x = np.random.default_rng(0).normal(size=(ROWS, COLUMNS))
    numbers = tf.reshape(tf.range(1, x.size + 1), x.shape)
    parts = PARTS[name](numbers)[name == "mixed" :]
    uses = np.bincount(np.concatenate([np.ravel(each) for each in parts]), minlength=x.size + 1)
    expected = 3 * x**2 * (uses[1:].reshape(x.shape) + 8 * (name == "mixed"))
    found = in_mode(mode, lambda x: slope(lambda x: total(PARTS[name](x)), x))(tf.constant(x))
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16])
@pytest.mark.parametrize("rows", [ROWS, None])
def test_a_loop_makes_no_whole_gradient_in_its_rounds(rows, dtype):
    def looped(x):
        def step(i, y):
            return i + 1, y + x[i] * x[i - 1] + tf.gather_nd(x, [i])

        return tf.while_loop(lambda i, _: i < ROWS, step, (0, x[0]))[1]

    spec = tf.TensorSpec([rows, COLUMNS], dtype)
    concrete = tf.function(lambda x: slope(looped, x)).get_concrete_function(spec)
    bodies = [node.graphs[1] for node in optimize(concrete._graph).nodes if node.op == "while"]
    whole = {
        node.op
        for node in all_nodes(bodies[-1])
        if any(value.shape == (rows, COLUMNS) for value in node.outputs)
    }
    assert whole == {"update_slice", "scatter_add"}  # These write in place.
    assert concrete(tf.ones([ROWS, COLUMNS], dtype))[:2, 0].numpy().tolist() == [4, 3]
