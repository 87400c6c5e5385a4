"""What is particular to S3, Google's storage and Azure's."""

import gc

import fsspec
import pytest
from files.clouds import STORES

import tapeflow as tf
from tapeflow._src.io import remote

gfile, errors = tf.io.gfile, tf.errors


@pytest.fixture(params=STORES)
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(bucket):
    return fsspec.filesystem(bucket.partition(":")[0], skip_instance_cache=True)


def read(path):
    with gfile.GFile(path) as file:
        return file.read()


def test_a_misspelt_bucket_is_not_made(bucket, client):
    wrong, module = f"{bucket}x", tf.Module()
    client.pipe_file(f"{bucket}/d/f", b"kept")
    for function, *arguments in [
        (gfile.makedirs, wrong),
        (gfile.mkdir, wrong),
        (gfile.makedirs, f"{wrong}/a/b"),
        (gfile.rename, f"{bucket}/d", f"{wrong}/d"),
        (tf.train.Checkpoint(v=tf.Variable(1.0)).save, f"{wrong}/run/ckpt"),
        (tf.saved_model.save, module, wrong),
    ]:
        with pytest.raises(errors.NotFoundError, match="there is no bucket"):
            function(*arguments)
    assert not gfile.exists(wrong)
    assert read(f"{bucket}/d/f") == "kept"


def test_a_bucket_is_emptied_but_never_deleted(bucket, client):
    scheme, _, name = bucket.partition("://")
    gfile.register_filesystem("within", fsspec.filesystem("dir", path=name, fs=client))
    try:
        for path in (bucket, f"{bucket}/", "within://"):
            client.pipe_file(f"{bucket}/d/f", b"x")
            gfile.rmtree(path)
            assert gfile.listdir(bucket) == []
    finally:
        gfile.register_filesystem("within", None)
    client.pipe_file(f"{bucket}/f", b"kept")
    with pytest.raises(errors.OpError):
        gfile.rmtree(f"{scheme}://")
    with pytest.raises(errors.OpError):
        gfile.rename(f"{scheme}://", f"{bucket}/all")
    assert gfile.listdir(bucket) == ["f"]


def test_directories_that_other_tools_marked_are_listed_and_moved(bucket, client):
    assert gfile.listdir(bucket) == []
    for name in ("marked/", "marked/f", "marked/sub/", "marked/sub/g"):
        client.pipe_file(f"{bucket}/{name}", b"" if name.endswith("/") else b"new")
    levels = [(f"{bucket}/marked", ["sub"], ["f"]), (f"{bucket}/marked/sub", [], ["g"])]
    assert list(gfile.walk(f"{bucket}/marked")) == levels
    gfile.rename(f"{bucket}/marked", f"{bucket}/moved")
    assert (gfile.listdir(bucket), read(f"{bucket}/moved/sub/g")) == (["moved"], "new")


def test_an_object_and_a_directory_of_one_name_are_both_removed(bucket, client):
    client.pipe_file(f"{bucket}/d/a/f", b"x")
    client.pipe_file(f"{bucket}/d/a", b"x")
    gfile.rmtree(f"{bucket}/d")
    assert gfile.listdir(bucket) == []


@pytest.mark.parametrize("name", ["a::b", "a?", "a#", "a?b#c"])
def test_a_name_is_never_taken_for_another(bucket, client, name):
    client.pipe_file(f"{bucket}/a", b"kept")
    if bucket.startswith("abfs") and name != "a::b":
        with pytest.raises(errors.InvalidArgumentError, match="take the name for another"):
            gfile.remove(f"{bucket}/{name}")
    else:
        gfile.GFile(f"{bucket}/{name}", "w").close()
        assert gfile.listdir(bucket) == ["a", name]
        gfile.remove(f"{bucket}/{name}")
    assert read(f"{bucket}/a") == "kept"


def test_a_write_that_cannot_read_its_source_leaves_the_old_object(bucket, monkeypatch):
    def cut_short(size, fetch, release):
        return cached_reader(size + 1, lambda start, end: fetch(start, size), release)

    path, cached_reader = f"{bucket}/[log]", remote.cached_reader
    with gfile.GFile(path, "w") as file:
        file.write("old")
    with monkeypatch.context() as patch:
        patch.setattr(remote, "cached_reader", cut_short)
        with pytest.raises(errors.UnavailableError):
            gfile.GFile(path, "a").write("new")
        with pytest.raises(errors.UnavailableError):
            gfile.copy(path, path, overwrite=True)
    gc.collect()
    assert (gfile.listdir(bucket), read(path)) == (["[log]"], "old")
