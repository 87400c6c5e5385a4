"""A file from a stranger runs no code, touches no other file, and fails cleanly if damaged."""

import contextlib
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from systems import needs_links
from tensorflow_samples import SAMPLES
from tensorflow_samples import writing as w

import tapeflow as tf
from tapeflow._src.saving.tensorflow.messages import Input
from tapeflow._src.saving.tensorflow.sorted_table import read_table
from tapeflow._src.saving.tensorflow.trackables import GRAPH_KEY

MUTATIONS = int(os.environ.get("TAPEFLOW_MUTATIONS", "40"))
DataLossError, Refusal = tf.errors.DataLossError, tf.errors.PermissionDeniedError


@pytest.fixture
def copy_of(samples, tmp_path):
    return lambda name: shutil.copytree(samples / name, tmp_path / "model")


def test_a_model_is_refused_with_all_the_ops_that_it_lacks(samples):
    listed = (
        r"lacks: Fact, PyFunc \(it would run Python code\), WriteFile \(it would write a file\)"
    )
    with pytest.raises(tf.errors.UnimplementedError, match=listed):
        tf.saved_model.load(samples / "Unwelcome/used")


def test_an_unused_function_stops_nothing_else(samples, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("secret").write_text("text")
    model = tf.saved_model.load(samples / "Unwelcome/unused")
    assert model.harmless("a") == b"aa"
    for function, op in ((model.python, "PyFunc"), (model.writes, "WriteFile")):
        with pytest.raises(tf.errors.UnimplementedError, match=op):
            function("secret")
    for function in (model.reads, model.reads_input):
        with pytest.raises(Refusal, match="no files but its own assets"):
            function("secret")
    model.prints("hello")
    assert "hello" in capfd.readouterr().err
    assert list(Path().iterdir()) == [Path("secret")]
    tf.saved_model.save(model, "ours")
    assert tf.saved_model.load("ours").harmless("b") == b"bb"


@pytest.mark.parametrize("name", ["../../abc", "/tmp/abcd", "..\\..\\abc", "C:abcdefg"])
def test_the_name_of_an_asset_cannot_lead_out(name, copy_of):
    graph = copy_of("Tables") / "saved_model.pb"
    graph.write_bytes(graph.read_bytes().replace(b"words.txt", name.encode()))
    with pytest.raises(DataLossError, match="leads out of the model"):
        tf.saved_model.load(graph.parent)


@needs_links
def test_an_asset_may_be_a_link_only_into_the_cache_that_holds_the_graph(copy_of, tmp_path):
    model, cache = copy_of("Tables"), tmp_path / "blobs"
    cache.mkdir()
    asset, graph = model / "assets/words.txt", model / "saved_model.pb"
    asset.symlink_to(asset.rename(cache / "1"))
    with pytest.raises(Refusal, match="no file inside the model"):
        tf.saved_model.load(model)
    graph.symlink_to(graph.rename(cache / "2"))
    assert tf.saved_model.load(model).read() == b"wheel\ntape\n"


def _calls(depth, times):
    def call(name, callee, source):
        return w.node(name, "PartitionedCall", source, f=(10, w.message((1, f"f{callee}"))))

    functions = [w.function(f"f{depth}", "x")]
    for level in range(depth):
        sources = ["x", *(f"n{i}:output:0" for i in range(times))]
        nodes = [call(f"n{i}", level + 1, sources[i]) for i in range(times)]
        functions.append(w.function(f"f{level}", sources[-1], *nodes))
    return w.graph(w.placeholder("x"), call("y", 0, "x"), functions=functions)


HOSTILE = {
    "nested more than 32 deep": _calls(2000, 1),
    "limit of 1,000,000 nodes": _calls(30, 2),
    "call themselves": w.graph(
        w.placeholder("x"),
        w.node("y", "f", "x"),
        functions=[w.function("f", "n:y:0", w.node("n", "f", "x"))],
    ),
    "depends on itself": w.graph(
        w.node("a", "Neg", "b"), w.node("b", "Neg", "a"), w.node("c", "Neg", "a")
    ),
    "limit of 1 GiB": w.graph(w.constant("c", [1], sizes=[1 << 40]), w.node("y", "Neg", "c")),
    "limit of 65,536 outputs": w.graph(
        w.placeholder("x", -1), w.node("y", "Unpack", "x", num=(3, 1 << 40))
    ),
    "no tensor can have": w.graph(w.placeholder("x", -5), w.node("y", "Neg", "x")),
    "cut short": b"\x0a" + w.varint(1 << 60),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    r"'y' \(MatMul\) is damaged": w.graph(w.placeholder("x", 2), w.node("y", "MatMul", "x", "x")),
}


@pytest.mark.parametrize("reason", HOSTILE)
def test_a_graph_keeps_within_the_limits(reason, tmp_path):
    (tmp_path / "graph.pb").write_bytes(HOSTILE[reason])
    with pytest.raises(DataLossError, match=reason):
        _ = tf.saved_model.load(tmp_path / "graph.pb").signatures["serving_default"].graph


def test_a_checkpoint_gives_no_more_than_its_files_hold(tmp_path):
    values = np.ones(4, np.float32)
    values.tofile(tmp_path / "c.data-00000-of-00001")
    for entries in (
        {b"x": w.entry(values, sizes=[1 << 40])},
        {b"x": w.entry(values, start=1 << 40)},
        {b"x": w.entry(values), b"same place": w.entry(values)},
    ):
        (tmp_path / "c.index").write_bytes(w.index(w.HEADER | entries))
        with pytest.raises(DataLossError):
            tf.train.load_variable(tmp_path / "c", "x")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "saved_model.pb")
    with pytest.raises(DataLossError, match="no ordinary file"):
        tf.saved_model.load(tmp_path)


@pytest.mark.parametrize("name", ["Keras3", "OldVariables", "Sharded"])
def test_a_file_that_is_missing_or_cut_short_is_noticed(name, copy_of):
    model, generator = copy_of(name), random.Random(0)
    for path in sorted(each for each in model.rglob("*") if each.is_file()):
        whole = path.read_bytes()
        for length in (0, len(whole) - 1, *generator.choices(range(1, len(whole) // 3), k=3)):
            path.write_bytes(whole[:length])
            with pytest.raises(DataLossError):
                tf.saved_model.load(model)
        path.unlink()
        with pytest.raises(FileNotFoundError if path.suffix == ".pb" else DataLossError):
            tf.saved_model.load(model)
        path.write_bytes(whole)


def test_any_change_to_the_weights_is_noticed(copy_of):
    model, generator = copy_of("Keras3"), random.Random(0)
    data = model / "variables/variables.data-00000-of-00001"
    whole = data.read_bytes()
    for place in generator.sample(range(len(whole)), MUTATIONS):
        data.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with pytest.raises(DataLossError):
            tf.saved_model.load(model)


def mutated(data, generator):
    changed = bytearray(data)
    for _ in range(generator.choice([1, 1, 3])):
        place = generator.randrange(len(changed))
        nearby = (changed[place] + generator.choice([-1, 1])) % 256
        changed[place] = generator.choice([0, 0xFF, nearby, nearby, generator.randrange(256)])
    return bytes(changed)


def traced(model):
    functions = [x for x in vars(model).values() if isinstance(x, tf.types.Function)]
    traces = [each for function in functions for each in function._concrete_functions()]
    return [each._graph for each in (*model.signatures.values(), *traces)]


@pytest.mark.parametrize(
    "name", ["Objects", "ControlFlow", "Tables", "OldVariables", "OldControlFlow", "Keras3"]
)
def test_a_changed_graph_loads_or_gives_one_of_our_errors(name, copy_of):
    graph, generator = copy_of(name) / "saved_model.pb", random.Random(name)
    whole, failures = graph.read_bytes(), 0
    for _ in range(MUTATIONS):
        graph.write_bytes(mutated(whole, generator))
        try:
            traced(tf.saved_model.load(graph.parent))
        except tf.errors.OpError:
            failures += 1
        except ValueError as refusal:
            assert "pass tags=" in str(refusal)  # noqa: PT017
    assert failures


@pytest.mark.parametrize("name", ["Sharded", "OldVariables", "Objects"])
def test_a_changed_index_with_right_checksums_gives_one_of_our_errors(name, copy_of):
    path, generator = copy_of(name) / "variables/variables.index", random.Random(name)
    with contextlib.closing(Input(str(path))) as file:
        entries = read_table(file)
    failures = 0
    for key in generator.choices(sorted(entries), k=MUTATIONS):
        path.write_bytes(w.index(entries | {key: mutated(entries[key], generator)}))
        try:
            tf.saved_model.load(path.parent.parent)
        except tf.errors.OpError:
            failures += 1
    assert failures


@pytest.mark.parametrize("name", ["Keras3Adam", "Keras2Adam", "OlderAdam"])
def test_changed_objects_with_right_checksums_restore_or_are_refused(name, copy_of):
    prefix, generator = copy_of(name) / "ckpt-1", random.Random(name)
    index, data = Path(f"{prefix}.index"), Path(f"{prefix}.data-00000-of-00001")
    with contextlib.closing(Input(str(index))) as file:
        entries = read_table(file)
    objects, values, failures = tf.train.load_variable(prefix, GRAPH_KEY), data.read_bytes(), 0
    for _ in range(MUTATIONS):
        stored, entry = w.stored_text(mutated(objects, generator), start=len(values))
        data.write_bytes(values + stored)
        index.write_bytes(w.index(entries | {GRAPH_KEY.encode(): entry}))
        try:
            SAMPLES[name].parts(tf).restore(prefix).expect_partial()
        except DataLossError:
            failures += 1
        except ValueError as misfit:
            assert "does not fit" in str(misfit)  # noqa: PT017
    assert 0 < failures < MUTATIONS
