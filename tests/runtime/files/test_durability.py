import contextlib
import itertools
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from files import savers

import tapeflow as tf
from tapeflow._src.io.remote import RamFileSystem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, limits and /proc")
SAVER = [sys.executable, savers.__file__]


@pytest.mark.parametrize(
    ("place", "number", "fewest_points"), [("local", None, 30), ("local", 0, 20), ("s3", None, 6)]
)
def test_the_last_good_checkpoint_outlives_a_kill_at_any_point(
    request, place, number, fewest_points
):
    """With a number, each save takes the place of the only checkpoint."""
    directory = request.getfixturevalue(place)
    options = request.getfixturevalue("s3_options") if place == "s3" else None
    command = [*SAVER, "killed", directory, json.dumps(number), json.dumps(options)]
    savers.Run(directory).advance(number)
    outcomes = set()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as saver:
        for point in itertools.count():
            before = savers.Run(directory).step
            print(point, file=saver.stdin, flush=True)
            code = int(saver.stdout.readline())
            run = savers.Run(directory)
            if code == 0:
                assert run.step == before + 1
                break
            assert code == -signal.SIGKILL
            outcomes.add(run.step - before)
            run.advance(number)
            assert len(tf.io.gfile.listdir(directory)) == 3, "the next save must clear up"
    assert outcomes == {0, 1}
    assert point >= fewest_points


class Unreliable(RamFileSystem):
    """Loses its connection at the given call: either before it takes effect, or after."""

    cachable = False
    calls_left = math.inf

    def _call(self, function, *arguments, **options):
        self.calls_left -= 1
        if self.calls_left > 0:
            result = function(*arguments, **options)
            self.calls_left -= 1
        if self.calls_left <= 0:
            raise ConnectionResetError
        return result

    def _open(self, *arguments, **options):
        return self._call(super()._open, *arguments, **options)

    def cp_file(self, *arguments):
        return self._call(super().cp_file, *arguments)

    def rm_file(self, path):
        return self._call(super().rm_file, path)


@pytest.mark.parametrize("number", [None, 0])
def test_the_last_good_checkpoint_outlives_a_lost_connection(ram, number):
    store, directory = Unreliable(), ram.replace("ram", "shaky", 1)
    tf.io.gfile.register_filesystem("shaky", store)
    for point in range(1, 40):
        run = savers.Run(directory)
        run.advance(number)
        assert len(tf.io.gfile.listdir(directory)) == 3
        before, store.calls_left = run.step, point
        with contextlib.suppress(tf.errors.UnavailableError):
            run.advance(number)
        was_cut, store.calls_left = store.calls_left <= 0, math.inf
        assert savers.Run(directory).step in (before, before + 1)
    tf.io.gfile.register_filesystem("shaky", None)
    assert not was_cut, "the points must cover a whole save"


def test_data_reaches_the_disk_before_what_names_it(tmp_path, monkeypatch):
    run, events = savers.Run(tmp_path), []
    run.advance()

    def watch(name, label):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *a: (events.append(f"{name} {label(*a)}"), real(*a)))

    def kind(path):
        return "directory" if Path(path).is_dir() else Path(path).name.rpartition(".")[2]

    watch("fsync", lambda descriptor: kind(Path(f"/proc/self/fd/{descriptor}").readlink()))
    watch("replace", lambda _, target: kind(target))
    watch("unlink", kind)
    run.advance()
    order = iter(events)
    for event in (
        *("fsync safetensors", "fsync directory"),
        *("fsync tmp", "replace index", "fsync directory"),
        *("fsync tmp", "replace checkpoint", "fsync directory"),
        *("unlink index", "unlink safetensors"),
    ):
        assert event in order, events


def test_a_full_disk_spoils_nothing(tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    probe = [*unshare, "mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk")
    assert int(subprocess.check_output([*unshare, *SAVER, "on_full_disk", tmp_path])) >= 2


def test_a_write_that_is_refused_halfway_spoils_nothing(tmp_path):
    assert int(subprocess.check_output([*SAVER, "under_size_limit", tmp_path])) >= 10


@pytest.mark.parametrize("variables", [1, 200])
def test_memory_stays_flat_for_a_gigabyte(tmp_path, variables):
    try:
        peak = int(subprocess.check_output([*SAVER, "gigabyte", tmp_path, str(variables)]))
    finally:
        shutil.rmtree(tmp_path)
    assert 1e9 < peak < 1.3e9
