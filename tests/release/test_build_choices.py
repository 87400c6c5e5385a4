"""Which targets and which builder a run takes, and what it refuses before it compiles."""

import os
import sys

import pytest
from release_kit import HERE

from wheelgate import InputError, SettingsError, ToolError
from wheelgate._src.build.stage import build
from wheelgate._src.builders.choice import choose_builder
from wheelgate._src.project.selection import running_target, select_targets
from wheelgate._src.project.targets import parse_target

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="chooses among Linux's builders")

CONFIGURED = ["cp313-win_amd64", "cp312-manylinux_x86_64", "cp311-manylinux_x86_64"]


@pytest.fixture
def docker(tmp_path, monkeypatch):
    """A stand-in for the client, at which the given subcommands fail. It reaches no engine."""

    def install(*failing):
        client = tmp_path / "bin" / "docker"
        client.parent.mkdir()
        cases = "|".join([*failing, "none"])
        client.write_text(
            f'#!/bin/sh\ncase "$1" in {cases}) echo no route; exit 1;; esac\necho id\n'
        )
        client.chmod(0o755)
        monkeypatch.setenv("PATH", f"{client.parent}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ([], [HERE]),
        (["all"], CONFIGURED[::-1]),
        (["*-manylinux_*"], CONFIGURED[:0:-1]),
        (["cp313-WIN_AMD64, cp311-*", "cp311-*"], [CONFIGURED[2], CONFIGURED[0]]),
        (["cp3{10,9}-musllinux_aarch64"], ["cp39-musllinux_aarch64", "cp310-musllinux_aarch64"]),
    ],
)
def test_targets_are_selected_oldest_python_first(choices, expected):
    assert [str(each) for each in select_targets(choices, CONFIGURED)] == expected


@pytest.mark.parametrize(
    ("choice", "configured", "message"),
    [
        ("*-macosx_*", CONFIGURED, "matches none of the project's targets"),
        ("all", [], "there are none"),
        ("linux", CONFIGURED, "not a cibuildwheel identifier"),
        ("{1..99999}", CONFIGURED, "too many"),
    ],
)
def test_a_choice_that_selects_nothing_is_refused(choice, configured, message):
    with pytest.raises(InputError, match=message):
        select_targets([choice], configured)


@pytest.mark.parametrize(
    ("failing", "builder", "note"),
    [
        ([], "cibuildwheel", None),
        (["image"], "cibuildwheel", None),
        (["info"], "zig", "docker has no running engine"),
        (["image", "pull"], "zig", "docker cannot pull"),
    ],
)
def test_auto_says_why_it_falls_back_to_zig(tiny, docker, failing, builder, note):
    docker(*failing)

    chosen, notes = choose_builder("auto", tiny.folder, [running_target()])

    assert chosen == builder
    assert note in notes[0] if note else not notes


def test_a_forced_builder_never_falls_back(tiny, docker):
    docker("info")
    with pytest.raises(ToolError, match="docker has no running engine"):
        choose_builder("cibuildwheel", tiny.folder, [running_target()])


@pytest.mark.parametrize(
    "setting",
    [
        '[tool.cibuildwheel.linux]\nbefore-all = "yum install -y libfoo"',
        '[[tool.cibuildwheel.overrides]]\nselect = "*-manylinux*"\nbefore-all = "make deps"',
    ],
)
def test_zig_refuses_commands_that_it_cannot_honour(tiny, setting):
    tiny.append("pyproject.toml", setting)

    with pytest.raises(InputError, match="cannot honour cibuildwheel's before-all"):
        choose_builder("zig", tiny.folder, [running_target()])
    assert "before-all" in choose_builder("host", tiny.folder, [running_target()])[1][0]


def test_commands_for_other_systems_do_not_stop_zig(tiny):
    tiny.append("pyproject.toml", '[tool.cibuildwheel.macos]\nbefore-all = "brew install foo"')
    assert choose_builder("zig", tiny.folder, [running_target()]) == ("zig", [])


@pytest.mark.parametrize(
    ("builder", "target"),
    [
        ("auto", "cp312-macosx_arm64"),
        ("zig", "cp312-win_amd64"),
        ("zig", "cp312-manylinux_i686"),
        ("zig", "pp311-manylinux_x86_64"),
        ("host", "cp312-manylinux_s390x"),
    ],
)
def test_a_target_beyond_the_builder_is_named(tiny, builder, target):
    with pytest.raises(InputError, match=f"cannot build {target}"):
        choose_builder(builder, tiny.folder, [parse_target(target)])


def test_a_mistyped_cibuildwheel_setting_is_named(tiny):
    tiny.append("pyproject.toml", '[tool.cibuildwheel]\nbefor-all = "true"')
    with pytest.raises(SettingsError, match="befor-all"):
        choose_builder("zig", tiny.folder, [running_target()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"builder": "zigg"}, "Did you mean 'zig'"),
        ({"into": "setup.py"}, "is a file"),
        ({"sdist": "src"}, "found 0"),
        ({"sdist": "setup.py"}, "cannot be unpacked"),
    ],
)
def test_bad_arguments_get_a_cause(tiny, arguments, message):
    values = {"into": "out"} | arguments
    values = {name: value if name == "builder" else tiny / value for name, value in values.items()}
    with pytest.raises(InputError, match=message):
        build(tiny.folder, **values)


def test_a_folder_that_is_no_project_gets_a_cause(tiny):
    assert "has no pyproject.toml" in tiny.build("src", expect=2).stderr


def test_a_missing_python_gets_a_cause(tiny):
    target = HERE.replace(HERE.partition("-")[0], "cp399")
    assert "CPython 3.99" in tiny.build("--targets", target, expect=2).stderr
