"""A tiny native project to release, and the commands that the end-to-end tests run on it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from wheelgate._src.project.selection import running_target

ROOT = Path(__file__).resolve().parents[2]
HERE = running_target().identifier
# The test environment may lack a compiler. Then zig builds the fixture.
BUILDER = "host" if shutil.which("cc") else "zig"
WHEELGATE = [sys.executable, "-m", "wheelgate"]
ALLOW_LOCAL_SUBMODULES = ("-c", "protocol.file.allow=always")


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        return json.loads(self.stdout)

    @property
    def errors(self):
        """The rules that refused, from a run with --json."""
        return {each["rule"] for each in self.report["findings"] if each["severity"] == "error"}

    @property
    def statuses(self):
        return [each["status"] for each in self.report["files"]]


def execute(command, cwd, *, expect=0, env=None, **options):
    done = subprocess.run(
        [str(each) for each in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        **options,
    )
    result = Result(done.returncode, done.stdout, done.stderr)
    assert result.code == expect, result.text
    assert "Traceback" not in result.text, result.text
    return result


class Project:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def copied(cls, source, parent):
        return cls(Path(shutil.copytree(source, parent / "my café project")))

    @classmethod
    def tiny(cls, parent):
        return cls.copied(Path(__file__).with_name("tiny"), parent)

    def __truediv__(self, name):
        return self.folder / name

    def wheelgate(self, *arguments, **options):
        return execute([*WHEELGATE, *arguments], self.folder, **options)

    def build(self, *arguments, builder=BUILDER, **options):
        return self.wheelgate("build", "--builder", builder, "--json", *arguments, **options)

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new))

    def append(self, name, text):
        with (self / name).open("a") as stream:
            stream.write(f"{text}\n")

    def make_pure(self):
        (self / "setup.py").unlink()
        (self / "src/native.c").unlink()
        (self / "src/tiny/__init__.py").write_text("def answer():\n    return 42\n")

    def add_ci_scripts(self):
        for name in ("ci", "build_tools"):
            shutil.copytree(ROOT / name, self / name, ignore=shutil.ignore_patterns("__pycache__"))

    def git(self, *arguments):
        if not shutil.which("git"):
            pytest.skip("needs git")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return execute(["git", *identity, *arguments], self.folder).stdout.strip()

    def commit(self):
        self.git("init", "--quiet")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message", "Change")
        return self.git("rev-parse", "HEAD")

    def digests(self, folder):
        return digests(self / folder)


def digests(folder):
    files = [each for each in folder.glob("*") if each.name.endswith((".whl", ".tar.gz"))]
    return {each.name: hashlib.sha256(each.read_bytes()).hexdigest() for each in files}
