"""The repository's release workflows: their rules, and replays from a tag to a loopback index."""

import json
import platform
import re
import shutil
import sys

import pytest
from release_kit import HERE, ROOT, Project, digests, execute
from replay import GitHub, read_yaml

from wheelgate import load_settings
from wheelgate._src.init.jobs import list_jobs

WORKFLOWS = sorted((ROOT / ".github/workflows").glob("*.yml"))
PINNED = r"[\w/-]+@[0-9a-f]{40}"
WRITERS = {"publish": {"id-token": "write"}, "github-release": {"contents": "write"}}
on_x86_64_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="replays that runner's jobs"
)


def tagged_copy(folder, package):
    """The working tree as a repository of its own, with one target, and tagged for a release."""
    unsourced = shutil.ignore_patterns(
        ".*_cache", ".cache", ".git", ".wheelgate", ".venv", "__pycache__", "*.so"
    )
    copy = Project(shutil.copytree(ROOT, folder / "the repository", ignore=unsourced))
    pyproject = copy / package / "pyproject.toml"
    text = re.sub(r"(?ms)^targets = \[.*?\]", f'targets = ["{HERE}"]', pyproject.read_text())
    pyproject.write_text(text)
    copy.commit()
    version = re.search(r'(?m)^version = "(.+)"', text)[1]
    tag = (load_settings(pyproject.parent).tag_prefix or "v") + version
    copy.git("tag", tag)
    return copy, tag


def released_wheel(tmp_path, index, package, workflow):
    """What the manifest says of it."""
    copy, tag = tagged_copy(tmp_path, package)
    github = GitHub(copy.folder, index, tmp_path / "runners", tag)

    github.run(read_yaml(copy / ".github/workflows" / workflow))

    assert github.ran == ["source", "platform", "gate", "publish", "read-back", "github-release"]
    release = github.artifacts / "release"
    assert len(index.held) == 2
    assert index.held == digests(release / "dist")
    manifest = json.loads((release / ".wheelgate/manifest/manifest.json").read_text())
    assert manifest["commit"] == copy.git("rev-parse", "HEAD")
    assert manifest["files"][0]["smoke"] == "passed"
    return manifest["files"][0]


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_actions_are_pinned_and_only_jobs_without_a_checkout_may_write(path):
    workflow = read_yaml(path)
    assert workflow["permissions"] == {}
    for name, job in workflow["jobs"].items():
        actions = [step["uses"] for step in job["steps"] if "uses" in step]
        scripts = [step["run"] for step in job["steps"] if "run" in step]
        assert all(re.fullmatch(PINNED, each) for each in actions)
        assert job["permissions"] == WRITERS.get(name, {"contents": "read"})
        assert any("checkout" in each for each in actions) == (name not in WRITERS)
        if name == "publish":
            assert job["environment"]
            assert not scripts


def test_the_action_passes_its_schema_and_pins_what_it_uses():
    schema = ["--builtin-schema", "vendor.github-actions"]
    execute([sys.executable, "-m", "check_jsonschema", *schema, "action.yml"], ROOT)
    steps = read_yaml(ROOT / "action.yml")["runs"]["steps"]
    assert all(re.fullmatch(PINNED, step["uses"]) for step in steps if "uses" in step)


def test_the_scheduled_workflow_runs_every_marker_that_is_left_out_by_default(pytestconfig):
    options = pytestconfig.getini("addopts")
    left_out = set(re.findall(r"\w+", options[options.index("-m") + 1])) - {"not", "or"}
    [job] = read_yaml(ROOT / ".github/workflows/scheduled.yml")["jobs"].values()
    assert left_out <= set(job["strategy"]["matrix"]["tests"])


@on_x86_64_linux
def test_in_ci_a_missing_tool_is_a_failure(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_them.py").write_text(
        "import pytest\n"
        "def test_tool(): pytest.skip('needs a tool')\n"
        "@pytest.mark.skipif(True, reason='needs another')\n"
        "def test_other_tool(): pass\n"
        "def test_root(): pytest.skip('needs to give files away')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q"]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TAPEFLOW_NO_SKIPS": ""}
    assert "3 skipped" in execute(command, tmp_path, env=variables).stdout

    refused = execute(command, tmp_path, env=variables | {"TAPEFLOW_NO_SKIPS": "1"}, expect=1)

    assert "1 failed, 1 skipped, 1 error" in refused.stdout
    assert "needs a tool" in refused.stdout


def test_the_jobs_build_and_run_each_of_tapeflows_targets_once():
    targets = load_settings(ROOT).targets
    jobs = list_jobs(targets).jobs

    assert len(targets) == 4 * len(jobs) == 28
    assert sorted(each for job in jobs for each in job.targets.split()) == sorted(targets)
    for job in jobs:
        assert sorted((job.alpine or job.pythons).split()) == ["3.11", "3.12", "3.13", "3.14"]
        assert job.runner.endswith("-arm") == job.platform.endswith("aarch64")


@on_x86_64_linux
def test_a_tag_takes_wheelgate_to_the_index(tmp_path, index):
    wheel = released_wheel(tmp_path, index, "build_tools", "release-wheelgate.yml")
    assert wheel["name"].startswith("wheelgate-")


@pytest.mark.podman
@on_x86_64_linux
def test_a_tag_takes_tapeflow_through_cibuildwheel_to_the_index(tmp_path, index, stand_in_image):
    wheel = released_wheel(tmp_path, index, ".", "release.yml")
    assert wheel["name"].startswith("tapeflow-")
    assert wheel["builder"] == "cibuildwheel"
