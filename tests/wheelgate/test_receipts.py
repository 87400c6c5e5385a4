"""What receipts prove, alone and merged."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from factory import write

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.state import receipts_folder
from wheelgate._src.evidence.receipts import read_receipts, verdicts, write_receipt
from wheelgate._src.project.discovery import find_projects
from wheelgate._src.project.settings import Settings

SAMPLES = Path(__file__).with_name("samples")
PASS, SECOND_FORMAT = read_receipts(SAMPLES)
FAIL = replace(PASS, passed=False)


def verdict(folder, content=b"x", command=PASS.command):
    dist = write(folder / "dist", {PASS.file: content})
    [project] = find_projects(dist, Settings(project=folder, smoke_command=command))
    return verdicts(project, receipts_folder(dist))[PASS.file]


@pytest.fixture
def status(tmp_path):
    """The status of the sample's file after these receipts are written, in this order."""

    def run(*receipts, content=b"x"):
        for each in receipts:
            write_receipt(tmp_path / ".wheelgate/receipts", each)
        return verdict(tmp_path, content).status

    return run


def test_format_1_opens_whole_from_its_old_place(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "smoke_receipts" / "job 1")

    found = verdict(tmp_path, command=("python", "{project}/check.py"))

    where = "CPython 3.12.1 (qemu-aarch64 -cpu cortex-a72) on manylinux_2_36_aarch64, extra plot"
    assert (found.status, found.where) == ("passed", (where,))
    assert found.run == "emulated"
    assert not (tmp_path / "smoke_receipts").exists()


def test_format_2_is_written_as_its_sample(tmp_path):
    write_receipt(tmp_path, SECOND_FORMAT)
    [written] = tmp_path.iterdir()
    sample = SAMPLES / "format-2.receipt.json"
    assert json.loads(written.read_bytes()) == json.loads(sample.read_bytes())


def test_a_run_replaces_its_failure_of_format_1(status, tmp_path):
    stored = json.loads((SAMPLES / "format-1.receipt.json").read_bytes()) | {"passed": False}
    name = f"{PASS.file}.cb63a214acce464a.failed.receipt.json"
    write(tmp_path / ".wheelgate/receipts", {name: json.dumps(stored).encode()})
    assert status() == "failed"
    assert status(PASS) == "passed"


def test_imports_alone_do_not_pass_a_project_that_has_tests(tmp_path):
    write_receipt(tmp_path / ".wheelgate/receipts", replace(PASS, command=()))
    assert verdict(tmp_path, command=()).status == "passed"

    settings = b'[tool.cibuildwheel]\ntest-command = "pytest"'
    write(tmp_path, {"pyproject.toml": settings})
    assert verdict(tmp_path, command=()).status == "not run"

    write(tmp_path, {"pyproject.toml": settings + b'\ntest-skip = "*_aarch64"'})
    assert verdict(tmp_path, command=()).status == "passed"


@pytest.mark.parametrize(
    ("receipts", "expected"),
    [
        ([], "not run"),
        ([PASS, FAIL], "failed"),
        ([FAIL, PASS], "passed"),
        ([replace(FAIL, interpreter="CPython 3.13.0"), PASS], "failed"),
        ([replace(FAIL, variant=""), PASS], "failed"),
        ([replace(PASS, file="b-1-py3-none-any.whl")], "not run"),
        ([replace(PASS, command=())], "not run"),
        ([replace(FAIL, command=("typo",))], "failed"),
        ([replace(FAIL, command=("typo",)), PASS], "passed"),
        ([replace(FAIL, sha256="0" * 64), PASS], "passed"),
    ],
)
def test_verdicts(status, receipts, expected):
    assert status(*receipts) == expected


def test_a_file_changed_after_its_run(status):
    assert status(PASS, content=b"y") == "changed"


@pytest.mark.parametrize("subfolder", ["", "job 2"])
def test_copying_a_pass_over_a_failure_keeps_the_failure(status, tmp_path, subfolder):
    status(FAIL)
    write_receipt(tmp_path / "other machine", PASS)
    shutil.copytree(
        tmp_path / "other machine", tmp_path / ".wheelgate/receipts" / subfolder, dirs_exist_ok=True
    )
    assert status() == "failed"


@pytest.mark.parametrize(
    ("text", "clue"),
    [(b'{"form', "not a whole"), (b"[]", "not a whole"), (b'{"format": 3}', "Upgrade")],
)
def test_an_unreadable_receipt_is_not_passed_over(tmp_path, text, clue):
    with pytest.raises(InputError, match=clue):
        read_receipts(write(tmp_path, {"a.receipt.json": text}))
