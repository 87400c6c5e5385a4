"""Which targets and which builder a run takes, and what it refuses before it compiles."""

import os
import sys

import pytest
from faulty_index import LOGIN
from release_kit import HERE

from wheelgate import InputError, SettingsError, ToolError, load_settings
from wheelgate._src.build.stage import build, build_project
from wheelgate._src.builders.choice import choose
from wheelgate._src.project.folder import declared_python
from wheelgate._src.project.selection import running_target, select_targets
from wheelgate._src.project.targets import parse_target

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="chooses among Linux's builders")

CONFIGURED = ["cp313-win_amd64", "cp312-manylinux_x86_64", "cp311-manylinux_x86_64"]
MINOR = sys.version_info.minor


def chosen(project, wanted="auto", *, real=False):
    [choice] = choose(wanted, load_settings(project.folder), [running_target()], real=real)
    return choice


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
    ("requires_python", "minor"),
    [("", MINOR), (f">=3.{MINOR + 2}", MINOR + 2), ("<3.10", 9), (f">=3.{MINOR}.90", MINOR)],
)
def test_the_default_target_is_the_nearest_that_the_project_allows(requires_python, minor):
    [target] = select_targets([], [], requires_python)
    assert (target.python, target.platform) == ((3, minor), running_target().platform)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.cfg", "[options]\r\npython_requires = >=3.13  # why\r\n"),
        ("setup.py", "# python_requires='>=2'\nsetup(name='a', python_requires='>=3.13')"),
    ],
)
def test_requires_python_is_read_from_setuptools_files(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert declared_python(tmp_path) == ">=3.13"


def test_auto_takes_cibuildwheel_and_pulls_nothing_to_tell(tiny, docker):
    docker("image", "pull")
    assert (chosen(tiny).builder, chosen(tiny).notes) == ("cibuildwheel", ())


def test_a_rehearsal_says_why_it_falls_back(tiny, docker):
    docker("info")
    assert chosen(tiny).builder == "zig"
    assert "docker has no running engine" in chosen(tiny).notes[0]


def test_a_named_builder_never_falls_back(tiny, docker):
    docker("info")
    with pytest.raises(ToolError, match="docker has no running engine"):
        chosen(tiny, "cibuildwheel")


@pytest.mark.parametrize("failing", [["info"], ["image", "pull"]])
def test_a_real_release_never_falls_back(tiny, index, docker, failing):
    docker(*failing)
    tiny.append("pyproject.toml", f'targets = ["{HERE}"]')

    result = tiny.wheelgate("release", *index.options, env=LOGIN, expect=2)

    assert "A real release takes no other builder" in result.stderr
    assert not index.uploads
    assert build(tiny.folder, tiny / "out").builder == "zig"


@pytest.mark.parametrize(("builder", "refused"), [("auto", True), ("zig", False)])
def test_a_real_index_takes_no_wheel_of_a_builder_that_stood_in(
    tiny, index, docker, builder, refused
):
    docker("info")
    tiny.append("pyproject.toml", f'targets = ["{HERE}"]')
    tiny.commit()
    build(tiny.folder, tiny / "dist", builder=builder)

    options = ["--allow-not-run", *index.options]
    result = tiny.wheelgate("publish", *options, env=LOGIN, expect=int(refused))

    assert ("publish-stand-in" in result.stdout) == refused
    assert bool(index.uploads) != refused


def test_a_real_release_of_a_pure_project_with_c_files_needs_no_engine(tiny):
    (tiny / "setup.py").write_text("from setuptools import setup\nsetup()\n")

    assert chosen(tiny, real=True).builder == "pure"
    assert build_project(load_settings(tiny.folder), tiny / "dist", real=True).builder == "pure"


@pytest.mark.parametrize(
    "setting",
    [
        '[tool.cibuildwheel.linux]\nbefore-all = "yum install -y libfoo"',
        '[[tool.cibuildwheel.overrides]]\nselect = "*-manylinux*"\nbefore-all = "make deps"',
    ],
)
def test_a_real_release_skips_before_all_only_for_a_named_builder(tiny, setting):
    tiny.append("pyproject.toml", setting)

    with pytest.raises(ToolError, match="unless it is named"):
        chosen(tiny, real=True)
    assert "does not run cibuildwheel's before-all" in chosen(tiny, "host", real=True).notes[0]


def test_commands_for_other_systems_do_not_stop_zig(tiny):
    tiny.append("pyproject.toml", '[tool.cibuildwheel.macos]\nbefore-all = "brew install foo"')
    assert chosen(tiny).builder == "zig"


@pytest.mark.parametrize(
    ("old", "new", "target", "reason"),
    [
        ("setuptools>=77", "maturin>=1,<2", "cp312-win_amd64", "Microsoft's libraries"),
        ("setuptools>=77", "setuptools_rust", "cp312-musllinux_x86_64", "no Rust for musl"),
        ("smoke-", 'libraries = ["yaml"]\nsmoke-', "cp312-musllinux_x86_64", "no `libraries`"),
    ],
)
def test_zig_says_why_a_project_has_no_route_to_a_target(tiny, old, new, target, reason):
    tiny.edit("pyproject.toml", old, new)
    settings = load_settings(tiny.folder)

    with pytest.raises(InputError, match=reason):
        choose("zig", settings, [parse_target(target)], real=False)
    assert choose("zig", settings, [parse_target("cp312-macosx_universal2")], real=False)


def test_libraries_stand_for_before_all_under_zig(tiny):
    tiny.append("pyproject.toml", 'libraries = ["yaml"]\n[tool.cibuildwheel]\nbefore-all = "make"')
    assert chosen(tiny).builder == "zig"
    assert chosen(tiny, "zig").notes == ()


@pytest.mark.parametrize(
    ("builder", "target"),
    [
        ("auto", "cp312-win32"),
        ("zig", "cp312-win32"),
        ("zig", "cp312-manylinux_i686"),
        ("zig", "pp311-manylinux_x86_64"),
        ("host", "cp312-manylinux_s390x"),
    ],
)
def test_a_target_beyond_the_builder_is_named(tiny, builder, target):
    with pytest.raises(InputError, match=f"build {target} on this machine"):
        choose(builder, load_settings(tiny.folder), [parse_target(target)], real=False)


def test_a_mistyped_cibuildwheel_setting_is_named(tiny):
    tiny.append("pyproject.toml", '[tool.cibuildwheel]\nbefor-all = "true"')
    with pytest.raises(SettingsError, match="befor-all"):
        chosen(tiny, "zig")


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


def test_a_target_outside_requires_python_gets_a_cause(tiny):
    target = HERE.replace(HERE.partition("-")[0], "cp39")
    assert (
        "outside the project's requires-python" in tiny.build("--targets", target, expect=2).stderr
    )
