"""Programs that save under hard conditions. Run as: python savers.py FUNCTION ARGUMENT..."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

import tapeflow as tf

_SYSTEM_CALLS = {"open", "write", "flush", "fsync", "close", "__exit__", "replace", "unlink"}


class Run:
    """A state whose every element tells the step, so that a mixture of two would show."""

    def __init__(self, directory):
        self.parts = [tf.Variable(tf.zeros([5000], tf.int32)) for _ in range(3)]
        checkpoint = tf.train.Checkpoint(parts=self.parts)
        self.manager = tf.train.CheckpointManager(checkpoint, directory, max_to_keep=1)
        self.manager.restore_or_initialize()

    @property
    def step(self):
        (value,) = np.unique([part.numpy() for part in self.parts])
        return int(value)

    def advance(self, number=None):
        for part in self.parts:
            part.assign_add(tf.ones_like(part))
        self.manager.save(number)


def _die_at(point, is_s3):
    """Kill this process before its system call, or its changing request, of that number."""
    points = itertools.count()

    def reach_point():
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    if is_s3:
        import s3fs

        call = s3fs.S3FileSystem._call_s3

        def counted(self, method, *arguments, **options):
            if not method.startswith(("get", "head", "list")):
                reach_point()
            return call(self, method, *arguments, **options)

        s3fs.S3FileSystem._call_s3 = counted
        s3fs.S3FileSystem.call_s3 = s3fs.core.sync_wrapper(counted)
    else:
        sys.setprofile(
            lambda _, event, function: (
                event == "c_call" and function.__name__ in _SYSTEM_CALLS and reach_point()
            )
        )


def killed(directory, number, s3_options):
    """For each point on standard input, a child goes one step on. Prints the child's exit code."""
    if is_s3 := directory.startswith("s3://"):
        import fsspec
        import s3fs  # noqa: F401 (once, rather than in every child)

        fsspec.config.conf["s3"] = json.loads(s3_options)
    tf.train.Checkpoint()
    for line in sys.stdin:
        if not (child := os.fork()):
            run = Run(directory)
            _die_at(int(line), is_s3)
            run.advance(json.loads(number))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _save_with_ever_more_room(directory, rooms, limited_to):
    Run(directory).advance()
    failures = 0
    for room in rooms:
        run = Run(directory)
        before = run.step, int(run.manager.checkpoint.save_counter)
        try:
            with limited_to(room):
                run.advance()
        except tf.errors.ResourceExhaustedError:
            failures += 1
            assert Run(directory).step in (before[0], before[0] + 1)
            assert not list(Path(directory).glob("*.tmp"))
        else:
            assert Run(directory).step == before[0] + 1
            assert len(list(Path(directory).iterdir())) == 3
            return print(failures)
    raise AssertionError("no save succeeded")


def on_full_disk(directory):
    """Needs a mount namespace of its own."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", directory], check=True)
    filler = Path(directory, "filler")

    @contextlib.contextmanager
    def limited_to(blocks):
        disk = os.statvfs(directory)
        filler.write_bytes(bytes(max(disk.f_bavail - blocks, 0) * disk.f_bsize))
        try:
            yield
        finally:
            filler.unlink()

    _save_with_ever_more_room(f"{directory}/run", range(64), limited_to)


def under_size_limit(directory):
    import resource

    @contextlib.contextmanager
    def limited_to(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    _save_with_ever_more_room(directory, range(0, 100_000, 5000), limited_to)


def gigabyte(directory, count):
    """Saves and restores 10^9 bytes in so many variables, and prints the peak of memory."""
    untouched = tf.experimental.dlpack.from_dlpack(np.zeros((1000 // int(count), 250_000), "f"))
    variables = [tf.Variable(untouched) for _ in range(int(count))]
    checkpoint = tf.train.Checkpoint(variables=variables)
    variables[-1][-1, -1].assign(7)
    path = checkpoint.save(f"{directory}/ckpt")
    variables[-1][-1, -1].assign(0)
    checkpoint.restore(path)
    assert variables[-1][-1, -1] == 7
    status = Path("/proc/self/status").read_text()
    print(int(status.partition("VmHWM:")[2].split()[0]) * 1024)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
