"""Listing, drawing, running in part and profiling a graph."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import tapeflow as tf


@pytest.fixture
def calls():
    return tf.Variable(0, name="calls")


@pytest.fixture
def concrete(calls):
    def model(x, scale):
        hidden = tf.nn.l2_normalize(x, name="hidden")
        calls.assign_add(1, name="count")
        with tf.name_scope("head"):
            total = tf.reduce_sum(hidden * scale, name="total")
        return tf.while_loop(lambda y: y < 100, lambda y: [y * 2], [total], name="grow")[0]

    return tf.function(model).get_concrete_function(tf.TensorSpec([None]), tf.TensorSpec([]))


def test_nodes_have_names_types_and_sources(concrete):
    graph = concrete.graph
    total = graph.get_operation_by_name("head/total")

    assert [each.name for each in graph.inputs] == ["x:0", "scale:0"]
    assert (total.type, total.source[0]) == ("reduce_sum", __file__)
    assert total.inputs[0].op.inputs[0] is graph.get_tensor_by_name("hidden:0")
    assert graph.get_tensor_by_name("hidden").shape == [None]
    assert [each.name for each in graph.outputs[0].op.graphs] == ["test", "body"]
    assert len({each.name for each in graph.get_operations()}) == len(graph.get_operations())
    assert "  head/total: float32[] = reduce_sum(head/multiply; 0 0)" in str(graph).splitlines()


def test_a_run_executes_only_what_is_fetched(concrete, calls):
    graph = concrete.graph

    assert graph.run({"sum": "head/total"}, {"hidden": [1.0, 2.0], "scale": 2}) == {"sum": 6}
    assert graph.run(graph.outputs, {"head/total:0": 30.0}) == [120]
    assert calls == 0
    graph.run([], targets=["count"])
    assert calls == 1


def test_a_part_is_a_function_with_gradients(concrete):
    part, hidden = concrete.graph.prune(["hidden", "scale"], "grow"), tf.constant([10.0, 20.0])
    with tf.GradientTape() as tape:
        tape.watch(hidden)
        result = part(hidden, 1.0)
    assert (result, tape.gradient(result, hidden).numpy().tolist()) == (120, [4, 4])


@pytest.mark.parametrize(
    ("fetches", "feeds", "kind", "words"),
    [
        ("hidden", {}, tf.errors.InvalidArgumentError, "a value for 'x:0'"),
        ("hiden", {}, KeyError, "did you mean 'hidden'"),
        ("hidden:1", {}, KeyError, "has 1 results"),
        ("hidden", {"x": 1.0}, TypeError, r"must be float32\[\?\]"),
        ("hidden", {"x": [1.0], "x:0": [1.0]}, ValueError, "fed twice"),
        (3, {}, TypeError, "a tensor of this graph or its name"),
    ],
)
def test_mistakes_in_a_run_are_named(concrete, fetches, feeds, kind, words):
    with pytest.raises(kind, match=words):
        concrete.graph.run(fetches, feeds)


def test_a_function_in_a_function_is_one_node_until_it_is_optimized():
    inner = tf.function(tf.sin)
    graph = tf.function(lambda x: inner(inner(x))).get_concrete_function(np.ones(2)).graph
    assert [each.type for each in graph.get_operations()] == ["input", "call", "call"]
    assert "call" not in [each.type for each in graph.optimized().get_operations()]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_names_as_text():
    name = 'é "a" \\N <b> &amp; ]; x -> y'
    function = tf.function(lambda x: tf.cond(x > 0, lambda: tf.sin(x, name=name), lambda: x))

    picture = function.get_concrete_function(tf.constant(1.0))._repr_mimebundle_()["image/svg+xml"]

    assert name in list(ElementTree.fromstring(picture).itertext())


def test_without_graphviz_a_notebook_gets_the_text(concrete, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert concrete.graph._repr_mimebundle_() == {"text/plain": str(concrete.graph)}
    assert concrete.graph.to_dot().count("subgraph cluster") == 2


def test_a_profile_counts_each_node_and_exports_a_trace(concrete, calls, tmp_path):
    profile = concrete.profile([1.0], 25.0)
    profile.export_chrome_trace(tmp_path / "trace é.json")
    events = json.loads((tmp_path / "trace é.json").read_text())["traceEvents"]
    counts = {each.type: each.calls for each in profile.nodes if each.name in ("grow", "less")}
    (loop,) = (each for each in events if each["name"] == "grow")
    (own_time,) = (each.seconds for each in profile.nodes if each.name == "grow")

    assert (profile.result, calls) == (100, 1)
    assert counts == {"while": 1, "less": 3}
    assert 0 <= own_time * 1e6 < loop["dur"]
    assert len(events) == sum(each.calls for each in profile.nodes)
    assert "grow (while)" in str(profile)
