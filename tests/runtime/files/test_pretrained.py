"""The examples on real weights. Those marked `peer` download them; see docs/models.md."""

import importlib
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tapeflow as tf

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "pretrained"
SENTENCES = ["A cat sleeps.", "A kitten is napping on the sofa.", "Les prix ont augmenté."]


@pytest.fixture
def modules(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "models")
    return importlib.import_module


def in_onnx_runtime(model, *arrays):
    import onnxruntime

    session = onnxruntime.InferenceSession(tf.onnx.export(model).SerializeToString())
    return session.run(
        None, {x.name: a for x, a in zip(session.get_inputs(), arrays, strict=True)}
    )[0]


def write_random_weights(folder, shapes):
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(0, 0.4, shape).astype("float32") for name, shape in shapes.items()
    }
    weights |= {name: abs(weights[name]) + 0.5 for name in weights if name.endswith("_var")}
    tf.io.save_safetensors(weights, folder / "model.safetensors")


def test_a_tiny_bert_ignores_padding_and_exports(modules, tmp_path):
    layer = "encoder.layer.0"
    dense = [f"{layer}.attention.self.{name}" for name in ("query", "key", "value")]
    dense += [f"{layer}.{name}.dense" for name in ("attention.output", "intermediate", "output")]
    norms = [
        f"{name}.LayerNorm"
        for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output")
    ]
    tables = [f"embeddings.{name}_embeddings" for name in ("word", "position", "token_type")]
    shapes = {f"{name}.weight": [8] if name in norms else [8, 8] for name in dense + norms + tables}
    write_random_weights(tmp_path, shapes | {f"{name}.bias": [8] for name in dense + norms})
    config = {
        "num_attention_heads": 2,
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "layer_norm_eps": 1e-12,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    encoder = modules("minilm").Encoder(tmp_path)
    ids, mask = np.array([[1, 2, 3], [4, 5, 0]], "int32"), np.array([[1, 1, 1], [1, 1, 0]], "f")
    vectors = encoder(ids, mask)
    np.testing.assert_allclose(vectors[1:], encoder(ids[1:, :2], mask[1:, :2]), atol=1e-6)
    np.testing.assert_allclose(in_onnx_runtime(encoder, ids, mask), vectors, atol=1e-5)


def test_a_tiny_resnet_exports(modules, tmp_path):
    blocks = [f"layer{stage}.{number}." for stage in (1, 2, 3, 4) for number in (0, 1)]
    pairs = [(f"{block}conv{n}", f"{block}bn{n}") for block in blocks for n in (1, 2)]
    pairs += [("conv1", "bn1"), ("layer2.0.downsample.0", "layer2.0.downsample.1")]
    shapes = {"fc.weight": [5, 3], "fc.bias": [5]}
    for convolution, norm in pairs:
        shapes[f"{convolution}.weight"] = [3, 3, 3, 3]
        shapes |= {
            f"{norm}.{name}": [3] for name in ("weight", "bias", "running_mean", "running_var")
        }
    write_random_weights(tmp_path, shapes)
    model = modules("resnet").ResNet(tmp_path)
    pictures = np.random.default_rng(0).random((2, 19, 24, 3), "float32")
    np.testing.assert_allclose(in_onnx_runtime(model, pictures), model(pictures), 1e-4, 1e-5)


@pytest.mark.peer
@pytest.mark.parametrize("name", ["minilm", "resnet"])
def test_real_weights_match_pytorch_also_when_saved_or_exported(modules, tmp_path, name):
    pytest.importorskip("timm")
    engines, folder = modules("engines"), modules(name).download()
    if name == "minilm":
        batches = [modules(name).tokenize(folder, SENTENCES[:count]) for count in (1, 3)]
    else:
        random = np.random.default_rng(0)
        batches = [
            [random.standard_normal(s, "float32")] for s in ((1, 224, 224, 3), (3, 97, 160, 3))
        ]
    model, reference = (
        engines.tapeflow_model(name, folder),
        engines.load_pytorch(name, folder, None),
    )
    tf.saved_model.save(model, tmp_path)
    for arrays in batches:
        ours, exported = model(*arrays).numpy(), in_onnx_runtime(model, *arrays)
        for one, other in itertools.combinations([ours, exported, reference(*arrays)], 2):
            np.testing.assert_allclose(one, other, rtol=0, atol=1e-4)
        np.testing.assert_array_equal(tf.saved_model.load(tmp_path)(*arrays), ours)


def run_example(name, *arguments):
    pytest.importorskip("huggingface_hub")
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    return subprocess.check_output(command, text=True)


@pytest.mark.peer
def test_like_sentences_have_like_embeddings():
    same, near, far = (
        float(line.split()[0]) for line in run_example("minilm", *SENTENCES).splitlines()
    )
    assert same == 1 > near > 0.5 > 0.2 > far


@pytest.mark.peer
def test_fine_tuning_learns_and_goes_on_where_it_stopped(tmp_path):
    run_example("fine_tune", tmp_path / "stopped", "--steps", "3")
    for run in ("stopped", "whole"):
        output = run_example("fine_tune", tmp_path / run, "--steps", "10")
    assert re.findall(r"Team (\w+)", output) == ["Heron", "Maple", "Comet"]
    stopped, whole = (
        next(tmp_path.glob(f"{run}/model/*.safetensors")) for run in ("stopped", "whole")
    )
    assert stopped.read_bytes() == whole.read_bytes()


@pytest.mark.peer
def test_a_photograph_gets_the_class_that_timm_gives_it(modules):
    timm, images = pytest.importorskip("timm"), pytest.importorskip("sklearn.datasets.images")
    from PIL import Image

    path = Path(images.__file__).with_name("china.jpg")
    reference = timm.create_model(f"hf-hub:{modules('resnet').NAME}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(reference))
    with Image.open(path) as picture:
        best = reference(prepare(picture)[None]).argmax()
    assert f"jpg: class {best} " in run_example("resnet", path)
