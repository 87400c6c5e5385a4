"""The safetensors library is the reference, in both directions."""

import json

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import tapeflow as tf
from tapeflow._src.base import dtypes


def arrays():
    values = np.arange(-3, 9).reshape(3, 4) / 2
    known = [dtype for dtype in dtypes.ALL if dtype not in (tf.string, tf.complex128)]
    found = {dtype.name: abs(values).astype(dtype.as_numpy_dtype) for dtype in known}
    return found | {"scalar é/.": np.array(2.5), "empty": np.zeros((0, 3), ml_dtypes.bfloat16)}


def write_raw(path, header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_the_librarys_files_load(tmp_path):
    safetensors.numpy.save_file(arrays(), tmp_path / "f", metadata={"format": "pt"})
    loaded = tf.io.load_safetensors(tmp_path / "f")
    assert loaded.keys() == arrays().keys()
    for name, array in arrays().items():
        np.testing.assert_array_equal(loaded[name].numpy(), array, strict=True)
    assert list(tf.io.load_safetensors(tmp_path / "f", ["int8", "bool"])) == ["int8", "bool"]
    with pytest.raises(tf.errors.NotFoundError, match="other"):
        tf.io.load_safetensors(tmp_path / "f", ["other"])


def test_the_library_reads_our_files(anywhere):
    tf.io.save_safetensors(arrays(), f"{anywhere}/f", {"by": "us"})
    with tf.io.gfile.GFile(f"{anywhere}/f", "rb") as file:
        read = dict(safetensors.deserialize(file.read()))
    expected = dict(safetensors.deserialize(safetensors.numpy.save(arrays())))
    assert read == expected
    assert tf.io.gfile.listdir(anywhere) == ["f"]


def test_a_file_of_another_framework_restores_a_module(tmp_path):
    saved = {
        "layers.0.weight": np.array([1.5, -2], ml_dtypes.bfloat16),
        "head.bias": np.array([0.25], np.float16),
    }
    safetensors.numpy.save_file(saved, tmp_path / "model.safetensors")
    model = tf.Module()
    model.layers = [{"weight": tf.Variable([0.0, 0.0])}]
    status = tf.train.Checkpoint(model).restore(tmp_path / "model.safetensors")
    with pytest.raises(AssertionError, match=r"not used: head\.bias"):
        status.assert_consumed()
    model.head = {"bias": tf.Variable([0.0])}
    status.assert_consumed()
    assert [each.numpy().tolist() for each in model.variables] == [[0.25], [1.5, -2]]


def test_odd_but_valid_files(tmp_path):
    header = {
        "flags": entry("BOOL"),
        "wide": entry("F64", [1], [2, 10]),
        "f8": entry("F8_E4M3", [1], [10, 11]),
    }
    path = write_raw(tmp_path / "f", header, b"\0\7" + np.float64(3).tobytes() + b"\0")
    loaded = tf.io.load_safetensors(path, ["flags", "wide"])
    assert tf.cast(loaded["flags"], tf.int32).numpy().tolist() == [0, 1]
    assert loaded["wide"].numpy() == [3]
    with pytest.raises(tf.errors.UnimplementedError, match="'f8' has the dtype F8_E4M3"):
        tf.io.load_safetensors(path)


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ({"a": entry(offsets=[0, 3])}, "does not fit its shape"),
        ({"a": entry(shape=[3], offsets=[0, 3])}, "should have"),
        ({"a": entry(), "b": entry()}, "overlap"),
        ({"a": entry(offsets=[-2, 0])}, "overlap"),
        ({"a": entry(shape=[-1, -2])}, "no tensor can have"),
        ({"a": entry(), "b": entry(shape=[0, 2**63], offsets=[2, 2])}, "no tensor can have"),
        ({"a": entry(shape=[1] * 64 + [2])}, "no tensor can have"),
        ({"a": entry(shape=[2.0])}, "type int"),
        ({"a": []}, "type dict"),
        (b'{"a":1,"a":1}', "repeated"),
        (b"[" * 100_000, "JSON"),
        (b"\xff\xff", "JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_headers(tmp_path, header, reason):
    with pytest.raises(tf.errors.DataLossError, match=reason):
        tf.io.load_safetensors(write_raw(tmp_path / "f", header, b"12"))


def test_files_of_other_kinds_are_named(tmp_path):
    for content, reason in {
        b"": "too short",
        b"version of a pointer\noid sha256:00\n": "Git LFS",
        b"PK\3\4" + bytes(range(99)): "not in the safetensors format",
    }.items():
        (tmp_path / "f").write_bytes(content)
        with pytest.raises(tf.errors.DataLossError, match=reason):
            tf.io.load_safetensors(tmp_path / "f")


@pytest.mark.parametrize(
    ("value", "dtype"), [(1e6, tf.float16), (1e300, tf.float32), (1e39, tf.bfloat16)]
)
def test_a_value_that_would_become_infinite_is_refused(tmp_path, value, dtype):
    path = tmp_path / "model.safetensors"
    saved = {"mask": np.array([-np.inf, 1]), "weight": np.array([1, value])}
    safetensors.numpy.save_file(saved, path)
    mask, weight = (tf.Variable([0, 0], dtype=dtype) for _ in saved)
    with pytest.raises(ValueError, match=f"dtype:\n  weight is {dtype.name}, too narrow"):
        tf.train.Checkpoint(mask=mask, weight=weight).restore(path)
    assert not mask.numpy().any()
    tf.train.Checkpoint(mask=mask).restore(path, allow_extra=True)
    assert mask.numpy().tolist() == [-np.inf, 1]
