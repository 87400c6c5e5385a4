"""`wheelgate init` on someone else's project."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml
from release_kit import execute

from wheelgate import InputError, SettingsError, load_settings
from wheelgate._src.init.stage import init

WORKFLOW = ".github/workflows/release.yml"
ONE_TARGET = 'targets = ["cp312-win_amd64"]'


def scripts(workflow):
    return [
        step["run"] for job in workflow["jobs"].values() for step in job["steps"] if "run" in step
    ]


def test_it_adds_the_targets_to_a_file_that_stays_as_its_author_wrote_it(tiny):
    tiny.edit("pyproject.toml", ">=3.11", ">=3.10")
    tiny.append("pyproject.toml", '\n[tool.cibuildwheel]  # café\nskip = "*-macosx_x86_64"')
    before = (tiny / "pyproject.toml").read_bytes().replace(b"\n", b"\r\n")
    (tiny / "pyproject.toml").write_bytes(before)

    assert tiny.wheelgate("init", "--json").statuses == ["written", "written"]

    targets = set(load_settings(tiny.folder).targets)
    assert {"cp310-manylinux_aarch64", "cp311-musllinux_x86_64", "cp314-win_amd64"} <= targets
    assert not {"cp39-win_amd64", "cp310-musllinux_x86_64", "cp312-macosx_x86_64"} & targets
    after = (tiny / "pyproject.toml").read_bytes()
    start = after.index(b"targets = [")
    assert after[:start] + after[after.index(b"]\r\n", start) + 3 :] == before
    assert b"\n" not in after.replace(b"\r\n", b"")
    assert tiny.wheelgate("init", "--json").statuses == ["kept", "kept"]


@pytest.mark.parametrize("pure", [False, True], ids=["native", "pure"])
@pytest.mark.parametrize("linter", ["actionlint", "zizmor"])
def test_the_workflow_passes_the_linters(tiny, pure, linter):
    program = shutil.which(linter) or shutil.which(linter, path=Path(sys.executable).parent)
    if not program:
        pytest.skip(f"{linter} is not installed; .ci/run installs it")
    if pure:
        tiny.make_pure()
    tiny.append("pyproject.toml", ONE_TARGET)

    init(tiny.folder)

    execute([program, *["--offline"] * (linter == "zizmor"), WORKFLOW], tiny.folder)
    steps = scripts(yaml.safe_load((tiny / WORKFLOW).read_text()))
    assert any("--builder cibuildwheel" in each for each in steps) != pure


def test_a_project_in_a_subfolder_gets_its_workflow_at_the_top_and_its_names_stay_text(tiny):
    top = tiny.folder.parent
    (top / ".git").mkdir()
    tiny.append("pyproject.toml", f'{ONE_TARGET}\ntag-prefix = "tiny-v"')
    requirement = 'wheelgate @ file:///a "b" $(c): #d'

    init(tiny.folder, requirement=requirement)

    workflow = yaml.safe_load((top / WORKFLOW).read_text(encoding="utf-8"))
    assert workflow["env"]["PROJECT"] == tiny.folder.name
    assert workflow["env"]["WHEELGATE"] == requirement
    assert workflow[True]["push"]["tags"] == ["tiny-v[0-9]*"]
    assert not any("café" in each or "$(c)" in each for each in scripts(workflow))


def test_only_force_replaces_a_workflow(tiny):
    (tiny / WORKFLOW).parent.mkdir(parents=True)
    (tiny / WORKFLOW).write_text("mine")
    tiny.append("pyproject.toml", ONE_TARGET)

    with pytest.raises(InputError, match="--force"):
        init(tiny.folder)
    assert (tiny / WORKFLOW).read_text() == "mine"

    init(tiny.folder, force=True)
    assert "wheelgate publish" in (tiny / WORKFLOW).read_text()


@pytest.mark.parametrize(
    ("setting", "arguments", "message"),
    [
        ('targets = ["cp312-manylinux_s390x"]', {}, "No GitHub runner"),
        (f"{ONE_TARGET}\ntag-prefix = 'v\"'", {}, "tag-prefix may hold"),
        (ONE_TARGET, {"requirement": "${{ secrets.KEY }}"}, "as an expression"),
        (ONE_TARGET, {"workflow": "../up.yml"}, "not a workflow's file name"),
        ("targets = []", {}, "Add this to"),
    ],
)
def test_a_refusal_writes_nothing(tiny, setting, arguments, message):
    tiny.append("pyproject.toml", setting)
    before = (tiny / "pyproject.toml").read_bytes()

    with pytest.raises((InputError, SettingsError), match=message):
        init(tiny.folder, **arguments)

    assert (tiny / "pyproject.toml").read_bytes() == before
    assert not (tiny / ".github").exists()
