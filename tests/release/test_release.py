"""`wheelgate release` and `ci/release.py`, from the tiny project's source to an index."""

import json
import re
import shlex
import sys
import tomllib

import pytest
from faulty_index import LOGIN
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from release_kit import BUILDER, HERE, ROOT, execute

from wheelgate._src.builders import zig

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux wheels")

QUICK = ["--builder", BUILDER, "--python", sys.executable]


@pytest.fixture
def releasable(tiny):
    tiny.append("pyproject.toml", f'targets = ["{HERE}"]')
    return tiny


def test_the_script_sets_itself_up_rehearses_and_releases_an_edit(tiny, tmp_path):
    tiny.add_ci_scripts()
    tiny.append("pyproject.toml", f'targets = ["{HERE}", "cp312-win_amd64", "cp313-win_amd64"]')
    # An interpreter with none of the tools, started from another folder.
    script = [sys._base_executable, tiny / "ci/release.py", *QUICK]

    first = execute(script, tmp_path)

    [wheel] = tiny.folder.glob("dist/*.whl")
    [row] = [line for line in first.stdout.splitlines() if line.startswith(wheel.name)]
    assert all(word in row for word in ("kB", "manylinux_2_", "passed", "CPython 3.", "uploaded"))
    assert "Left out 2 of 3 targets, which --targets adds: *-win_amd64" in first.stdout
    assert first.stdout.endswith(f"Install it with: pip install {shlex.quote(str(wheel))}\n")
    assert "Setting up" in first.stderr
    assert "stage 6 of 6" in first.stderr
    earlier = tiny.digests("dist")

    tiny.edit("src/native.c", "ANSWER 42", "ANSWER 43")
    tiny.edit("pyproject.toml", "== 42", "== 43")
    second = execute(script, tmp_path)

    assert "Setting up" not in second.stderr
    [aside] = tiny.folder.glob("extra_wheels/earlier-*")
    assert tiny.digests(aside) == earlier != tiny.digests("dist")

    alone = execute([script[0], tiny / "ci/check_wheels.py"], tmp_path, expect=1)
    assert "cp312-win_amd64" in alone.stdout


def test_a_real_release_reaches_the_index(releasable, index):
    releasable.commit()
    releasable.git("tag", "v1.0")

    releasable.wheelgate("release", *QUICK, *index.options, env=LOGIN)

    assert len(index.held) == 2
    assert index.held == releasable.digests("dist")


@pytest.mark.parametrize(
    ("sound", "lost", "stage"),
    [
        # A compile error that the backend only warns of leaves the tag as it was.
        ("py_limited_api=abi3", "optional=True", "build"),
        # A setup.py that gives up on its extension makes a pure wheel.
        ("py_limited_api=abi3)]", "py_limited_api=abi3)] if abi3 else []", "check"),
    ],
    ids=["platform wheel", "pure wheel"],
)
def test_a_wheel_that_lost_its_extension_is_refused(releasable, index, sound, lost, stage):
    releasable.edit("setup.py", sound, lost)
    releasable.append("src/native.c", "#error broken")
    releasable.append("MANIFEST.in", "include src/native.c")

    result = releasable.wheelgate("release", *QUICK, *index.options, env=LOGIN, expect=1)

    assert f"refused by the {stage} stage" in result.stdout
    assert "extension" in result.stdout
    assert "tiny-1.0-" in result.stdout
    assert not index.uploads


def test_a_wheel_whose_smoke_test_fails_is_refused(releasable, index):
    releasable.edit("src/native.c", "ANSWER 42", "ANSWER 41")

    result = releasable.wheelgate("release", *QUICK, *index.options, env=LOGIN, expect=1)

    [wheel] = releasable.folder.glob("dist/*.whl")
    logs = releasable / "release_logs"
    for part in ("refused by the smoke stage", wheel.name, "AssertionError", f"logs: {logs}"):
        assert part in result.stdout
    assert json.loads((logs / "release.json").read_text())["stages"][-1]["stage"] == "smoke"

    # Its receipt stops a publish by hand too.
    by_hand = ["publish", "dist", "--json", "--allow-not-run", *index.options]
    assert releasable.wheelgate(*by_hand, env=LOGIN, expect=1).errors == {"publish-smoke-failed"}
    assert not index.uploads


def test_a_module_that_the_previous_release_had_is_missed(tiny):
    tiny.make_pure()
    (tiny / "src/tiny/extra.py").write_text("def helper(): ...\n")
    tiny.build("--into", "dist", builder="pure")
    (tiny / "src/tiny/extra.py").unlink()
    tiny.edit("pyproject.toml", '"1.0"', '"1.1"')

    result = tiny.wheelgate("release", "--previous", "dist", expect=1)

    assert "refused by the check stage" in result.stdout
    assert "extra" in result.stdout


def test_uncommitted_changes_stop_a_real_release_before_it_builds(releasable, index):
    releasable.commit()
    releasable.append("src/native.c", "// forgotten")

    result = releasable.wheelgate("release", "--json", *QUICK, *index.options, expect=1)

    assert result.errors == {"publish-uncommitted"}
    assert not (releasable / "dist").exists()


def test_an_error_names_its_stage(tiny):
    result = tiny.wheelgate("release", "--builder", "zig", "--targets", "cp312-win_amd64", expect=2)
    assert "in the build stage: The zig builder cannot build cp312-win_amd64" in result.stderr


def test_a_lock_with_a_wrong_hash_installs_nothing_and_names_its_log(tiny):
    tiny.add_ci_scripts()
    pin = (tiny / "ci/locks/installer.txt").read_text().partition("\\")[0]
    (tiny / "ci/locks/installer.txt").write_text(f"{pin} --hash=sha256:{'0' * 64}\n")

    result = execute([sys._base_executable, "ci/release.py"], tiny.folder, expect=2)

    assert "Full log: " in result.stderr
    assert not list(tiny.folder.glob(".cache/*/stamp"))


def test_the_locks_hold_what_the_projects_declare():
    root, tool = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())
        for folder in (".", "build_tools")
    )
    groups = root["dependency-groups"]
    declared = {
        "installer": groups["installer"],
        "release": groups["release"] + tool["project"]["dependencies"],
        "test": groups["test"] + tool["project"]["dependencies"] + root["project"]["dependencies"],
        "build": [
            *root["build-system"]["requires"],
            *tool["build-system"]["requires"],
            f"ziglang=={zig.VERSION}",
        ],
    }
    for lock, requirements in declared.items():
        text = (ROOT / "ci/locks" / f"{lock}.txt").read_text()
        assert "://" not in text
        pins = dict(re.findall(r"^([\w-]+)==(\S+)", text, re.MULTILINE))
        for each in (Requirement(each) for each in requirements if isinstance(each, str)):
            pin = pins.get(canonicalize_name(each.name))
            assert pin, f"{lock}.txt lacks {each}: run ci/lock.py"
            assert pin in each.specifier, f"{lock}.txt does not meet {each}: run ci/lock.py"
