import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from files import savers

import tapeflow as tf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, limits and /proc")
SAVER = [sys.executable, savers.__file__]


@pytest.mark.parametrize(
    ("place", "number", "fewest_points"), [("local", None, 30), ("local", 0, 20), ("s3", None, 10)]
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
