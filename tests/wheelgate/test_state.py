"""`.wheelgate/`: the move from the folders of layout 1, the lock, and `clean`."""

import subprocess
import sys

import pytest
from factory import Project, Wheel, packed, write

from wheelgate import ToolError, collect
from wheelgate._src.base import state


def tree(folder):
    return {each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.is_file()}


def test_the_folders_of_layout_1_move_and_a_users_own_files_stay(tmp_path):
    old = {
        "smoke_receipts/a.whl.0.failed.receipt.json": "receipts/a.whl.0.failed.receipt.json",
        "smoke_receipts/job/builds/0.json": "receipts/job/builds/0.json",
        "release_manifest/manifest.json": "manifest/manifest.json",
        "release_manifest/SHA256SUMS": "manifest/SHA256SUMS",
        "release_logs/release.json": "logs/release.json",
        "smoke_logs/a.whl/CPython.log": "logs/a.whl/CPython.log",
    }
    write(tmp_path, {name: name.encode() for name in [*old, "release_logs/notes.md"]})

    folder = state.state_folder(tmp_path / "dist")

    assert {name: (folder / new).read_text() for name, new in old.items()} == {it: it for it in old}
    assert {each.name for each in tmp_path.iterdir()} == {".wheelgate", "release_logs"}
    assert tree(tmp_path / "release_logs") == {"notes.md"}


def test_a_second_run_changes_nothing_while_the_first_holds_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_LOCK_SECONDS", 0.1)
    built = write(tmp_path / "built", packed(Wheel(Project(), None)))
    holder = (
        "import pathlib, sys; from wheelgate._src.base.state import exclusively\n"
        "with exclusively(pathlib.Path(sys.argv[1])): print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", holder, tmp_path / "dist"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        with pytest.raises(ToolError, match="Another wheelgate run"):
            collect([built], tmp_path / "dist")
        assert not (tmp_path / "dist").exists()
        first.kill()

    assert collect([built], tmp_path / "dist").ok


def test_clean_keeps_what_resuming_needs(tmp_path, command_line):
    needed = {
        "pyproject.toml",
        "dist/a-1.tar.gz",
        *(f".wheelgate/{each}" for each in ("receipts/a", "manifest/a", "earlier/0/a-1.tar.gz")),
    }
    leftovers = [".wheelgate/logs/a/b.log", ".wheelgate/scratch/0", "dist/.a.whl.1.partial"]
    write(tmp_path, dict.fromkeys([*needed, *leftovers], b"\n"))

    assert command_line("clean")[0] == 0

    assert tree(tmp_path) - {".wheelgate/.gitignore", ".wheelgate/lock"} == needed
