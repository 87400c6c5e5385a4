"""`wheelgate release` and `ci/release.py`, from the tiny project's source to an index."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib

import pytest
from faulty_index import LOGIN, fails_with, passes
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from release_kit import BUILDER, HERE, ROOT, WHEELGATE, Project, execute

from wheelgate._src.base.tools import TOOLS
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
    assert all(word in row for word in ("kB", "manylinux_2_", "uploaded"))
    assert re.search(rf"\n{HERE} +{BUILDER} +passed +smoke-command: CPython 3\.", first.stdout)
    assert "Left out 2 of 3 targets, which --targets adds: *-win_amd64" in first.stdout
    assert first.stdout.endswith(f"Install it with: pip install {shlex.quote(str(wheel))}\n")
    assert "Setting up" in first.stderr
    assert "stage 7 of 7" in first.stderr
    earlier = tiny.digests("dist")

    tiny.edit("src/native.c", "ANSWER 42", "ANSWER 43")
    tiny.edit("pyproject.toml", "== 42", "== 43")
    second = execute(script, tmp_path)

    assert "Setting up" not in second.stderr
    [aside] = tiny.folder.glob(".wheelgate/earlier/*")
    assert tiny.digests(aside) == earlier != tiny.digests("dist")

    alone = execute([script[0], tiny / "ci/check_wheels.py"], tmp_path, expect=1)
    assert "cp312-win_amd64" in alone.stdout


def test_a_real_release_reaches_the_index(releasable, index):
    releasable.commit()
    releasable.git("tag", "v1.0")

    releasable.wheelgate("release", *QUICK, *index.options, env=LOGIN)

    assert len(index.held) == 2
    assert index.held == releasable.digests("dist")


def test_only_twine_gets_the_credentials_of_a_pure_release_with_no_targets(tiny, index):
    tiny.make_pure()
    guard = (
        "import os\nassert not [each for each in os.environ if 'TWINE' in each or '_ID_' in each]"
    )
    tiny.append("setup.py", f"{guard}\nimport setuptools\nsetuptools.setup()")
    tiny.append("src/tiny/__init__.py", guard)

    tiny.wheelgate("release", *index.options, env=LOGIN | {"ACTIONS_ID_TOKEN_REQUEST_URL": "x"})

    assert len(index.held) == 2


def test_a_half_done_release_is_resumed_with_its_own_files_unless_the_source_changed(tiny, index):
    tiny.make_pure()
    index.upload_faults += [passes, fails_with(400)]
    tiny.wheelgate("release", *index.options, env=LOGIN, expect=1)
    first = tiny.digests("dist")

    tiny.edit("src/tiny/__init__.py", "42", "6 * 7")
    changed = tiny.wheelgate("release", "--json", *index.options, env=LOGIN, expect=1)
    assert changed.errors == {"name-conflict"}

    tiny.edit("src/tiny/__init__.py", "6 * 7", "42")
    resumed = tiny.wheelgate("release", "--json", *index.options, env=LOGIN)
    assert resumed.statuses == ["already there", "uploaded"]
    assert index.held == first


def test_a_version_from_git_is_rehearsed_before_its_tag_and_leaves_only_dist(tiny, index):
    tiny.make_pure()
    tiny.edit("pyproject.toml", 'version = "1.0"', 'dynamic = ["version"]')
    tiny.edit(
        "pyproject.toml", 'requires = ["setuptools', 'requires = ["setuptools-scm", "setuptools'
    )
    tiny.append("pyproject.toml", "[tool.setuptools_scm]")
    tiny.commit()
    tiny.git("tag", "v1.0")
    tiny.commit()

    tiny.wheelgate("release")

    assert all(".dev1+g" in name for name in tiny.digests("dist"))
    assert tiny.git("status", "--porcelain") == "?? dist/"
    real = tiny.wheelgate("release", "--json", *index.options, env=LOGIN, expect=1)
    assert real.errors == {"publish-tag"}


def test_a_hangup_stops_the_build_whose_output_is_in_its_log_and_on_the_terminal(tiny, request):
    tiny.make_pure()
    hang = "import os, time\nprint('the build is', os.getpid(), flush=True)\ntime.sleep(600)"
    tiny.append("setup.py", hang)
    command = [*WHEELGATE, "release", "--verbose"]
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))

    with subprocess.Popen(command, cwd=tiny.folder, stderr=subprocess.PIPE, text=True) as release:
        said = next(line for line in release.stderr if line.startswith("  | the build is"))
        assert said[4:] in (tiny / ".wheelgate/logs/build-sdist.log").read_text()
        release.send_signal(signal.SIGHUP)
        assert release.wait(60) == 130

    with pytest.raises(ProcessLookupError):
        os.kill(int(said.split()[-1]), 0)


def test_a_workspace_is_published_whole_or_not_at_all(tmp_path, index):
    workspace = Project(tmp_path / "workspace")
    for name, needs in [("core", []), ("cli", ["tiny-core"])]:
        member = Project.tiny(workspace / "packages" / name)
        member.make_pure()
        (member / "src/tiny").rename(member / f"src/tiny_{name}")
        member.edit(
            "pyproject.toml", 'name = "tiny"', f'name = "tiny-{name}"\ndependencies = {needs}'
        )
        member.edit("pyproject.toml", "import tiny", f"import tiny_{name} as tiny")
        member.build("--into", workspace / "dist", builder="pure")
    (workspace / "pyproject.toml").write_text('[tool.uv.workspace]\nmembers = ["packages/*/*"]')
    workspace.wheelgate("smoke", "--no-sdist", "--python", sys.executable)

    member.append("pyproject.toml", "max-size = 10")
    workspace.wheelgate("publish", *index.options, env=LOGIN, expect=1)
    assert not index.uploads

    member.edit("pyproject.toml", "max-size = 10", "")
    workspace.wheelgate("publish", *index.options, env=LOGIN)
    assert len(index.held) == 4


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
    logs = releasable / ".wheelgate/logs"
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

    result = releasable.wheelgate("release", "--json", *QUICK, *index.options, env=LOGIN, expect=1)

    assert result.errors == {"publish-uncommitted"}
    assert not (releasable / "dist").exists()


def test_an_error_names_its_stage(tiny):
    result = tiny.wheelgate("release", "--builder", "zig", "--targets", "cp312-win32", expect=2)
    assert "in the plan stage: The zig builder cannot build cp312-win32" in result.stderr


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
    assert tool["project"]["optional-dependencies"]["tools"] == list(TOOLS.values())
    wheelgate = [*tool["project"]["dependencies"], *TOOLS.values()]
    declared = {
        "installer": groups["installer"],
        "release": groups["release"] + wheelgate,
        "test": groups["test"] + wheelgate + root["project"]["dependencies"],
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
