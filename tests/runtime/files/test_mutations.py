"""Damaged files give errors. ci/test_sanitized.py runs these under AddressSanitizer too.

TAPEFLOW_MUTATIONS sets how many of each kind are tried.
"""

import collections
import contextlib
import copy
import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from files import models

import tapeflow as tf
from tapeflow._src.plain.reader import STORED_PRIMITIVES
from tapeflow._src.saving import checkpoint, manifest, saved_model

COUNT = int(os.environ.get("TAPEFLOW_MUTATIONS", "80"))
SAMPLES = Path(__file__).parent / "samples"
ODD_VALUES = [None, True, -1, 0, 1, 2, 64, 2**40, -(2**63), 2**70, 0.5, "", "x", [], {}, [[]], [0]]
DTYPES = ["bool", "int8", "int32", "int64", "uint64", "float16", "float32", "float64", "variant"]
OPS = [
    *STORED_PRIMITIVES,
    "fused_elementwise",
    "host",
    "input",
    "call",
    "cond",
    "while",
    "constant",
]


def damaged_bytes(content, draw):
    at = draw.randrange(min(len(content), draw.choice([16, 400, len(content)])))
    return draw.choice(
        [
            content[:at],
            content[:at] + bytes([content[at] ^ 1 << draw.randrange(8)]) + content[at + 1 :],
            content[:at] + content[at + draw.randint(1, 9) :],
            content[:at] + draw.randbytes(draw.randint(1, 9)) + content[at:],
        ]
    )


def places_in(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], (dict, list)):
            yield from places_in(holder[key])


def mutated(content, draw):
    """One change, mostly to a plausible value, so that it gets past the first checks."""
    content = copy.deepcopy(content)
    part = "graphs" if "graphs" in content and draw.random() < 0.6 else draw.choice(list(content))
    holder, key = draw.choice(list(places_in(content[part])))
    value, luck = holder[key], draw.random()
    if luck < 0.1:
        del holder[key]
    elif luck < 0.3 or value is None:
        holder[key] = draw.choice(ODD_VALUES)
    elif isinstance(value, int):
        holder[key] = value + draw.choice([-2, -1, 1, 2])
    elif isinstance(value, str):
        holder[key] = draw.choice(DTYPES if value in DTYPES else OPS)
    elif isinstance(value, list):
        holder[key] = draw.choice([value[::-1], value * 2, value[:-1]])
    return content


def restore(directory):
    model = models.Model()
    before = [each.numpy().tobytes() for each in model.variables]
    try:
        models.checkpoint_of(model).restore(tf.train.latest_checkpoint(directory)).assert_consumed()
    except (tf.errors.OpError, ValueError):
        assert [each.numpy().tobytes() for each in model.variables] == before
        raise
    return model


@pytest.mark.parametrize(
    ("sample", "load"), [("checkpoint-1", restore), ("model-1", tf.saved_model.load)]
)
def test_changed_bytes_are_found(tmp_path, sample, load):
    draw, directory = random.Random(0), shutil.copytree(SAMPLES / sample, tmp_path / "copy")
    for _ in range(COUNT):
        path = draw.choice(sorted(directory.iterdir()))
        content = path.read_bytes()
        damaged = damaged_bytes(content, draw)
        if path.suffix == ".safetensors" or damaged.split() != content.split():
            path.write_bytes(damaged)
            with pytest.raises(tf.errors.OpError):
                load(directory)
            path.write_bytes(content)


def test_safetensors_without_a_checksum(tmp_path):
    (sample,) = (SAMPLES / "checkpoint-1").glob("*.safetensors")
    draw, outcomes = random.Random(0), collections.Counter()
    for _ in range(COUNT * 4):
        (tmp_path / "f").write_bytes(damaged_bytes(sample.read_bytes(), draw))
        try:
            for tensor in tf.io.load_safetensors(tmp_path / "f").values():
                tf.cast(tensor, tf.float64)
            outcomes["loaded"] += 1
        except (tf.errors.DataLossError, tf.errors.UnimplementedError):
            outcomes["refused"] += 1
    assert outcomes["refused"] > outcomes["loaded"] > 0


def test_a_wrong_index_with_the_right_checksum(tmp_path):
    draw, directory = random.Random(0), shutil.copytree(SAMPLES / "checkpoint-1", tmp_path / "copy")
    (index,) = directory.glob("*.index")
    content, refusals = json.loads(index.read_bytes())["content"], 0
    for _ in range(COUNT * 2):
        index.write_bytes(manifest.encoded(checkpoint.FORMAT, mutated(content, draw)))
        try:
            restore(directory)
        except (tf.errors.DataLossError, ValueError):
            refusals += 1
    assert refusals > COUNT / 4


class Endless(BaseException):
    pass


@contextlib.contextmanager
def stopped_if_endless():
    """A changed graph may be a sound one that loops for ever."""

    def stop(*_):
        raise Endless

    before = signal.signal(signal.SIGVTALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 2)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_a_wrong_model_with_the_right_checksum(tmp_path):
    """What still loads is also run, differentiated and trained."""
    draw, directory = random.Random(0), shutil.copytree(SAMPLES / "model-1", tmp_path / "copy")
    path, outcomes = directory / "saved_model.json", collections.Counter()
    content = json.loads(path.read_bytes())["content"]
    for _ in range(COUNT):
        path.write_bytes(manifest.encoded(saved_model.FORMAT, mutated(content, draw)))
        try:
            model = tf.saved_model.load(directory)
        except (tf.errors.DataLossError, tf.errors.UnimplementedError):
            outcomes["refused"] += 1
            continue
        try:
            with stopped_if_endless():
                with tf.GradientTape() as tape:
                    results = model(models.WORDS)
                tape.gradient(results, model.trainable_variables)
                model.train(models.WORDS)
            outcomes["ran"] += 1
        except (tf.errors.OpError, AttributeError, TypeError, ValueError, Endless):
            outcomes["failed"] += 1
    assert outcomes["refused"] > outcomes["ran"] > 0
    print(outcomes)
