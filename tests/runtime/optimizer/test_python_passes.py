import inspect

import numpy as np
import pytest
from optimizer.kit import assert_same_bits, configure, floats, ops, optimized

import tapeflow as tf

optimizer = tf.config.optimizer
X = floats(3, 4)


def sine_to_cosine(graph):
    for node in graph.nodes:
        if node.op == "sin":
            graph.replace(node.outputs[0], graph.add("cos", node.inputs))


def test_a_pass_changes_functions_that_have_run_until_it_is_turned_off():
    function = tf.function(lambda x: tf.cond(tf.reduce_any(x > 0), lambda: tf.sin(x), lambda: x))
    assert_same_bits(function(X), tf.sin(X))
    assert optimizer.register_pass(sine_to_cosine) is sine_to_cosine
    assert optimizer.registered_passes() == ["sine_to_cosine"]
    assert_same_bits(function(X), tf.cos(X))
    configure(use_plugin_optimizers=False)
    assert_same_bits(function(X), tf.sin(X))
    configure(use_plugin_optimizers=True)
    assert_same_bits(function(X), tf.cos(X))
    optimizer.unregister_pass("sine_to_cosine")
    assert_same_bits(function(X), tf.sin(X))
    with pytest.raises(tf.errors.NotFoundError, match="registered: none"):
        optimizer.unregister_pass("sine_to_cosine")


def test_a_pass_sees_plain_nodes_and_its_own_are_folded_and_fused():
    seen = []

    @optimizer.register_pass
    def cap_exponentials(graph):
        seen.extend(graph.nodes)
        assert graph.outputs == (graph.nodes[-1].outputs[0],)
        for node in graph.nodes:
            if node.op == "exp":
                limit = graph.add("sqrt", [graph.constant(4, node.outputs[0].dtype)])
                graph.replace(node.outputs[0], graph.add("minimum", [node.outputs[0], limit]))

    def function(x):
        return tf.reduce_sum(tf.exp(tf.exp(x)) * 3, 1)

    assert ops(optimized(function, tf.TensorSpec([None, 4]))) == ["fused_elementwise", "reduce_sum"]
    assert [node.op for node in seen] == ["exp", "exp", "constant", "multiply", "reduce_sum"]
    assert seen[0].inputs[0].node.op == "input"
    assert (seen[3].inputs[1].constant, seen[3].inputs[0].constant) == (3, None)
    assert seen[3].outputs[0].shape.as_list() == [None, 4]
    assert seen[4].attributes == (0, 1)
    want = tf.reduce_sum(tf.minimum(tf.exp(tf.minimum(tf.exp(X), 2)), 2) * 3, 1)
    assert_same_bits(tf.function(function)(X), want)


def test_replacements_chain_and_reach_inputs_and_constants():
    @optimizer.register_pass
    def rewire(graph):
        for node in graph.nodes:
            if node.op == "sin":
                graph.replace(node.outputs[0], node.inputs[0])
            if node.op == "add":
                graph.replace(node.inputs[1], graph.constant(10.0))
        given = graph.nodes[0].inputs[0]
        graph.replace(given, graph.add("negative", [given]))

    assert_same_bits(tf.function(lambda x: tf.sin(tf.sin(x)) + 2)(X), -X + 10)


def test_an_added_node_that_fails_names_the_line_of_the_one_it_replaced():
    @optimizer.register_pass
    def divide_instead(graph):
        for node in graph.nodes:
            if node.op == "subtract":
                graph.replace(node.outputs[0], graph.add("floor_divide", node.inputs))

    def function(x, y):
        return x - y

    line = inspect.getsourcelines(function)[1] + 1
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"(?s)divide_instead.*line {line}"):
        tf.function(function)(tf.constant(1), tf.constant(0))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda g, a, b: g.add("sine", [a]), "'sine' is not a primitive"),
        (lambda g, a, b: g.add("print", [a]), "'print' is not a primitive"),
        (lambda g, a, b: g.add("add", [a]), "add cannot take"),
        (lambda g, a, b: g.add("add", []), "add cannot take"),
        (lambda g, a, b: g.add("list_get", [a]), "list_get"),
        (lambda g, a, b: g.add("matmul", [a, b], [0, 0]), r"matmul cannot take \(float32\[3, 4\]"),
        (lambda g, a, b: g.add("reduce_sum", [a], [0, 2**70]), "reduce_sum cannot take"),
        (lambda g, a, b: g.add("add", [a, g.constant(1)]), "add cannot take"),
        (lambda g, a, b: g.add("add", [a, 1.0]), "1.0 is not a value of this graph"),
        (lambda g, a, b: g.replace(a, g.constant(1.0)), r"its replacement is float32\[\]"),
        (lambda g, a, b: g.replace(a, g.constant(np.ones((3, 4)))), "replacement is float64"),
        (lambda g, a, b: g.replace(a, g.add("abs", [b])), "comes after it"),
        (lambda g, a, b: g.replace(g.add("abs", [a]), a), "was added by this pass"),
    ],
)
def test_an_invalid_edit_is_refused(edit, message):
    optimizer.register_pass(lambda g: edit(g, *(node.outputs[0] for node in g.nodes)), "careless")
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"'careless' made an.*{message}"):
        tf.function(lambda x: tf.exp(tf.sin(x)))(X)


def test_an_exception_says_how_to_go_on():
    optimizer.register_pass(lambda graph: 1 / 0, "broken")
    function = tf.function(lambda x: tf.sin(x))
    with pytest.raises(ZeroDivisionError) as raised:
        function(X)
    assert "unregister_pass('broken')" in raised.value.__notes__[0]
    optimizer.register_pass(sine_to_cosine, "broken")
    assert_same_bits(function(X), tf.cos(X))


def test_a_captured_array_is_no_constant_to_a_pass():
    array, constants = tf.TensorArray(tf.float32, 1).write(0, X), []
    optimizer.register_pass(lambda g: constants.extend(n.outputs[0].constant for n in g.nodes))
    assert_same_bits(tf.function(lambda i: array.read(i))(tf.constant(0)), X)
    assert [each.dtype for each in constants if each is not None] == [tf.int64]


def test_a_pass_may_call_traced_functions():
    results = []
    optimizer.register_pass(lambda graph: results.append(tf.function(lambda x: -x)(X)))
    tf.function(lambda x: x + 1)(X)
    assert_same_bits(results, [-X])
