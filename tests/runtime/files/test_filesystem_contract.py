"""What every filesystem does alike. The exception classes are those of TensorFlow on local disk."""

import json
import os
import pickle
import time
import zipfile

import numpy as np
import pytest
from files.clouds import STORES

import tapeflow as tf

gfile, errors = tf.io.gfile, tf.errors


@pytest.fixture(params=["local", "file_url", "ram", "registered", "own_move", *STORES])
def top(request):
    return request.getfixturevalue(request.param)


def slashed(paths):
    return [each.replace(os.sep, "/") for each in paths]


def skip_on_windows_disk(top):
    if os.name == "nt" and not top.startswith(("ram", "box", "s3", "gs", "abfs")):
        pytest.skip("Windows allows no * or ? in a name")


def write(path, content="x", mode="w"):
    with gfile.GFile(path, mode) as file:
        file.write(content)


def read(path, mode="r"):
    with gfile.GFile(path, mode) as file:
        return file.read()


def make_tree(top):
    gfile.makedirs(f"{top}/d/empty")
    gfile.makedirs(f"{top}/d/sub")
    for name in ("d/a.txt", "d/b.bin", "d/sub/c.txt"):
        write(f"{top}/{name}", name)


def test_writing_appending_and_reading(top):
    path = f"{top}/f"
    write(path, "old and longer")
    write(path, "dé\r\n")
    write(path, b"two\nend", "a")
    assert read(path) == "dé\r\ntwo\nend"
    assert read(path, "rb") == "dé\r\ntwo\nend".encode()
    with gfile.GFile(path) as file:
        assert file.size() == 12
        assert file.read(2) == "dé"
        assert file.tell() == 3
        file.seek(0)
        assert list(file) == ["dé\n", "two\n", "end"]
        assert file.read() == file.readline() == ""
        assert file.seek(-3, 2) == 9
        assert file.seek(1, 1) == 10
        assert file.read(100) == "nd"
    with gfile.GFile(path, "rb") as one, gfile.GFile(path, "rb") as other:
        assert (one.read(1), other.readline(), one.read(2)) == (
            b"d",
            "dé\r\n".encode(),
            b"\xc3\xa9",
        )


def test_files_that_are_empty_or_made_by_appending(top):
    gfile.GFile(f"{top}/empty", "w").close()
    write(f"{top}/log", "first", "a")
    assert (read(f"{top}/empty"), read(f"{top}/log")) == ("", "first")


def test_libraries_take_a_gfile(top):
    array = np.arange(6.0).reshape(2, 3)
    for dump, load in ((np.save, np.load), (lambda f, x: pickle.dump(x, f), pickle.load)):
        with gfile.GFile(f"{top}/f", "wb") as file:
            dump(file, array)
        with gfile.GFile(f"{top}/f", "rb") as file:
            np.testing.assert_array_equal(load(file), array)
    with gfile.GFile(f"{top}/f", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.json", "[1]")
    with gfile.GFile(f"{top}/f", "rb") as file, zipfile.ZipFile(file) as archive:
        assert json.loads(archive.read("a.json")) == [1]


def test_looking_at_a_tree(top):
    make_tree(top)
    assert (
        gfile.listdir(f"{top}/d")
        == gfile.listdir(f"{top}/d/")
        == ["a.txt", "b.bin", "empty", "sub"]
    )
    assert gfile.listdir(f"{top}/d/empty") == []
    kinds = [
        (gfile.exists(p), gfile.isdir(p)) for p in (f"{top}/d", f"{top}/d/a.txt", f"{top}/d/a")
    ]
    assert kinds == [(True, True), (True, False), (False, False)]
    found = gfile.stat(f"{top}/d/a.txt")
    assert (found.length, found.is_directory) == (7, False)
    assert abs(found.mtime_nsec / 1e9 - time.time()) < 3600
    levels = [
        (f"{top}/d", ["empty", "sub"], ["a.txt", "b.bin"]),
        (gfile.join(f"{top}/d", "empty"), [], []),
        (gfile.join(f"{top}/d", "sub"), [], ["c.txt"]),
    ]
    assert list(gfile.walk(f"{top}/d")) == levels
    assert list(gfile.walk(f"{top}/d", topdown=False)) == levels[1:] + levels[:1]
    missing = []
    assert list(gfile.walk(f"{top}/no", onerror=missing.append)) == []
    assert isinstance(missing[0], errors.NotFoundError)


def test_glob(top):
    make_tree(top)
    for pattern, names in {
        "d/*.txt": ["d/a.txt"],
        "*/*/?.txt": ["d/sub/c.txt"],
        "d/*/c.txt": ["d/sub/c.txt"],
        "d/[^a].*": ["d/b.bin"],
        "d/a.txt": ["d/a.txt"],
        "d/*.TXT": [],
        "no/*": [],
    }.items():
        assert slashed(gfile.glob(f"{top}/{pattern}")) == slashed(f"{top}/{name}" for name in names)
    assert len(gfile.glob([f"{top}/d/a*", f"{top}/d/b*"])) == 2


def test_copying_renaming_and_removing(top):
    make_tree(top)
    gfile.copy(f"{top}/d/a.txt", f"{top}/copy")
    gfile.copy(f"{top}/copy", f"{top}/copy", overwrite=True)
    gfile.rename(f"{top}/copy", f"{top}/copy", overwrite=True)
    gfile.rename(f"{top}/copy", f"{top}/d/b.bin", overwrite=True)
    gfile.rename(f"{top}/d", f"{top}/moved")
    assert gfile.listdir(top) == ["moved"]
    assert read(f"{top}/moved/b.bin") == "d/a.txt"
    assert read(f"{top}/moved/sub/c.txt") == "d/sub/c.txt"
    gfile.remove(f"{top}/moved/a.txt")
    gfile.rmtree(f"{top}/moved/b.bin")
    assert gfile.listdir(f"{top}/moved") == ["empty", "sub"]
    gfile.rmtree(f"{top}/moved")
    assert gfile.listdir(top) == []


def test_copying_to_another_filesystem(top, ram):
    content = np.random.default_rng(0).bytes(100_000)
    write(f"{ram}/f", content)
    gfile.copy(f"{ram}/f", f"{top}/there")
    gfile.copy(f"{top}/there", f"{ram}/back")
    assert read(f"{ram}/back", "rb") == content


def test_names_are_taken_literally(top):
    skip_on_windows_disk(top)
    names = ["a", "[a]", "*", "?a", "é è", "100%25", "a+b#c", "~"]
    for name in names:
        write(gfile.join(top, name), name)
        write(gfile.join(top, name), "!", "a")
    assert gfile.listdir(top) == sorted(names)
    assert [read(path) for path in gfile.glob(f"{top}/*")] == [f"{x}!" for x in sorted(names)]
    assert gfile.glob(f"{top}/[[]a]") == [f"{top}/[a]"]
    gfile.copy(f"{top}/*", f"{top}/[a]", overwrite=True)
    gfile.rename(f"{top}/[a]", f"{top}/[b]")
    gfile.remove(f"{top}/*")
    assert gfile.listdir(top) == sorted({*names, "[b]"} - {"[a]", "*"})
    assert (read(f"{top}/a"), read(f"{top}/[b]")) == ("a!", "*!")


def test_the_names_of_directories_are_taken_literally(top):
    skip_on_windows_disk(top)
    for name in ("run1", "run[1]", "run*"):
        gfile.makedirs(f"{top}/{name}/[x]")
        write(f"{top}/{name}/[x]/*", name)
    gfile.rename(f"{top}/run[1]", f"{top}/best[1]")
    gfile.rmtree(f"{top}/run*")
    assert gfile.listdir(top) == ["best[1]", "run1"]
    assert [read(path) for path in gfile.glob(f"{top}/*/*/*")] == ["run[1]", "run1"]


def test_a_directory_replaces_an_empty_one(top):
    make_tree(top)
    gfile.rename(f"{top}/d/sub", f"{top}/d/empty", overwrite=True)
    assert gfile.listdir(f"{top}/d") == ["a.txt", "b.bin", "empty"]
    assert gfile.listdir(f"{top}/d/empty") == ["c.txt"]


def test_checkpoints_are_kept_and_deleted(top):
    weight = tf.Variable(0.0)
    directory = gfile.join(top, "run[1] 5%")
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(weight=weight), directory, 1)
    for value in (1.0, 2.0):
        weight.assign(value)
        manager.save()
    weight.assign(0.0)
    tf.train.Checkpoint(weight=weight).restore(tf.train.latest_checkpoint(directory))
    assert (float(weight), len(gfile.listdir(directory))) == (2, 3)


def test_mistakes_raise_tensorflows_classes_and_change_nothing(top):
    make_tree(top)
    file, other, directory, missing = (f"{top}/d/{n}" for n in ("a.txt", "b.bin", "sub", "no"))
    before = list(gfile.walk(top))
    for kind, function, *arguments in [
        (errors.NotFoundError, read, missing),
        (errors.NotFoundError, gfile.stat, missing),
        (errors.NotFoundError, gfile.listdir, missing),
        (errors.NotFoundError, gfile.listdir, file),
        (errors.NotFoundError, gfile.remove, missing),
        (errors.NotFoundError, gfile.rmtree, missing),
        (errors.NotFoundError, gfile.mkdir, f"{missing}/deeper"),
        (errors.NotFoundError, gfile.copy, missing, f"{top}/new"),
        (errors.NotFoundError, gfile.rename, missing, f"{top}/new"),
        (errors.AlreadyExistsError, gfile.copy, file, other),
        (errors.AlreadyExistsError, gfile.rename, file, other),
        (errors.FailedPreconditionError, read, directory),
        (errors.FailedPreconditionError, write, directory),
        (errors.FailedPreconditionError, gfile.remove, directory),
        (errors.FailedPreconditionError, gfile.makedirs, file),
        (errors.FailedPreconditionError, gfile.makedirs, f"{file}/deeper"),
        (errors.FailedPreconditionError, gfile.copy, file, directory, True),
        (errors.FailedPreconditionError, gfile.rename, file, directory, True),
        (errors.FailedPreconditionError, gfile.rename, directory, file, True),
        (errors.FailedPreconditionError, gfile.rename, f"{top}/d/empty", directory, True),
        (errors.InvalidArgumentError, gfile.rename, directory, f"{directory}/inside"),
        (errors.InvalidArgumentError, gfile.copy, directory, f"{top}/new"),
        (errors.InvalidArgumentError, gfile.GFile, file, "x"),
        (errors.PermissionDeniedError, write, file, "x", "r"),
        (errors.PermissionDeniedError, gfile.GFile(file, "a").read),
    ]:
        with pytest.raises(kind, match="/d/"):
            function(*arguments)
    assert list(gfile.walk(top)) == before
    assert read(file) == "d/a.txt"
