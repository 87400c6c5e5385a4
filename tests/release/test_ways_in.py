"""The action, the hook, and what `init` writes, replayed on a project with a submodule."""

import json
import platform
import shutil
import sys

import pytest
import yaml
from release_kit import ALLOW_LOCAL_SUBMODULES, HERE, ROOT, Project, digests, execute
from replay import GitHub, GitLab, read_yaml

from wheelgate import init

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="replays that runner's jobs"
)

MUSL = HERE.replace("many", "musl")
TAG = "version-1.0"
WORKFLOW = ".github/workflows/release.yml"
OWN_WORKFLOW = """
on: {push: {tags: ["*"]}}
jobs:
  publish:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with: {submodules: true}
      - id: gate
        uses: someone/tapeflow@commit
      - if: ${{ steps.gate.outputs.staged != '0' }}
        uses: pypa/gh-action-pypi-publish@release/v1
        with: {repository-url: "${{ steps.gate.outputs.upload-url }}"}
"""


@pytest.fixture
def project(tiny, tmp_path):
    """Its wheel needs a module from the submodule."""
    library = Project(tmp_path / "library")
    library.folder.mkdir()
    (library / "__init__.py").write_text("ANSWER = 42\n")
    library.commit()
    (tiny / "CHANGES.rst").write_text(
        "1.0\n---\n\n- Café added.\n\n0.9\n---\n\n- Begun.\n", "utf-8"
    )
    tiny.edit("pyproject.toml", "import tiny;", "import tiny.library;")
    tiny.commit()
    tiny.git(*ALLOW_LOCAL_SUBMODULES, "submodule", "add", library.folder, "src/tiny/library")
    tiny.git("tag", "version-0.9")
    return tiny


@pytest.fixture(scope="module")
def our_checkout(tmp_path_factory):
    """As GitHub or pre-commit would fetch it."""
    checkout = Project(tmp_path_factory.mktemp("our café"))
    checkout.add_ci_scripts()
    for name in ("action.yml", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, checkout.folder)
    return checkout.folder


def adopt(project, index, targets, **options):
    project.append("pyproject.toml", f"targets = {json.dumps(targets)}")
    (project / ".gitignore").write_text("*.whl\n")
    init(project.folder, index_url=f"{index.url}simple/", **options)
    project.commit()
    project.git("tag", TAG)
    project.git("branch", "change")


def earlier_release(tmp_path, index):
    earlier = Project.tiny(tmp_path / "earlier")
    earlier.make_pure()
    earlier.edit("pyproject.toml", '"1.0"', '"0.9"')
    earlier.build("--into", index.folder, builder="pure")


def test_a_tag_takes_a_wheel_through_alpine_to_the_index_and_a_github_release(
    project, index, tmp_path
):
    earlier_release(tmp_path, index)
    project.make_pure()
    adopt(project, index, [MUSL])
    workflow = read_yaml(project / WORKFLOW)

    github = GitHub(project.folder, index, tmp_path / "runners", TAG).run(workflow)

    assert github.ran == ["source", "platform", "gate", "publish", "read-back", "github-release"]
    attached = digests(github.releases / TAG)
    assert len(attached) == 2
    assert attached.items() < index.held.items()
    sums = (github.releases / TAG / "SHA256SUMS").read_text()
    assert all(f"{digest}  {name}" in sums for name, digest in attached.items())
    manifest = json.loads((github.releases / TAG / "manifest.json").read_text())
    assert manifest["files"][0]["smoke"] == "passed"
    release = json.loads((github.releases / f"{TAG}.json").read_text())
    assert release["prerelease"] == "false"
    assert release["notes"].startswith("- Café added.\n\n## API changes since 0.9")
    assert "tiny.library" in release["notes"]
    assert {"logs-source", "logs-musllinux_x86_64"} <= {
        it.name for it in github.artifacts.iterdir()
    }

    shutil.rmtree(github.releases / TAG)
    (github.releases / TAG).mkdir()  # as a maintainer makes one by hand
    for name in ("source", "platform"):
        del workflow["jobs"][name]
    github.run(workflow)
    assert len(index.uploads) == 2
    assert digests(github.releases / TAG) == attached


@pytest.mark.replay
def test_a_pull_request_rehearses_with_wheelgate_from_git(project, index, tmp_path):
    tool = Project(shutil.copytree(ROOT / "build_tools", tmp_path / "tool"))
    tool.commit()
    project.make_pure()
    adopt(project, index, [MUSL], requirement=f"wheelgate @ git+{tool.folder.as_uri()}")
    workflow = read_yaml(project / WORKFLOW)
    workflow["env"]["PIP_NO_BUILD_ISOLATION"] = "0"  # which pip reads as: use flit-core from here

    github = GitHub(project.folder, index, tmp_path / "runners", "change", "pull_request")

    assert github.run(workflow).ran == ["source", "platform", "gate"]
    assert not index.uploads
    assert "publish: passed" in github.summary.read_text("utf-8")


@pytest.mark.podman
def test_a_tag_takes_native_wheels_through_cibuildwheel(project, index, tmp_path, stand_in_image):
    adopt(project, index, [HERE])

    github = GitHub(project.folder, index, tmp_path / "runners", TAG)
    github.run(read_yaml(project / WORKFLOW))

    assert len(index.held) == 2
    assert digests(github.releases / TAG) == index.held
    manifest = json.loads((github.releases / TAG / "manifest.json").read_text())
    assert manifest["files"][0]["builder"] == "cibuildwheel"


@pytest.mark.replay
def test_a_tag_takes_zigs_wheel_through_gitlab_to_the_index(project, index, tmp_path):
    adopt(project, index, [HERE], ci="gitlab")

    gitlab = GitLab(project.folder, index, tmp_path / "runners", TAG)
    gitlab.run(read_yaml(project / ".gitlab-ci.yml"))

    assert gitlab.ran == ["source", "platform", "gate", "publish", "read-back"]
    assert len(index.held) == 2
    [manifest] = tmp_path.glob("runners/* publish/artifacts/.wheelgate/manifest/manifest.json")
    wheel = json.loads(manifest.read_text())["files"][0]
    assert (wheel["builder"], wheel["smoke"]) == ("zig", "passed")


def test_the_action_gates_a_workflow_of_the_projects_own(project, index, tmp_path, our_checkout):
    project.commit()
    project.git("tag", TAG)
    github = GitHub(
        project.folder, index, tmp_path / "runners", TAG, actions={"tapeflow": our_checkout}
    )
    project.build("--into", github.artifacts / "wheels")
    shutil.rmtree(github.artifacts / ".wheelgate")  # another tool would leave no records
    lost = index.folder / "tiny-0.9-cp313-cp313-win_amd64.whl"
    lost.write_text("")

    with pytest.raises(AssertionError, match="no wheel follows for win_amd64"):
        github.run(yaml.safe_load(OWN_WORKFLOW))
    assert not index.uploads

    lost.unlink()
    github.run(yaml.safe_load(OWN_WORKFLOW))
    assert index.held == digests(github.artifacts / "wheels")
    summary = github.summary.read_text("utf-8")
    assert all(each in summary for each in ("platform-dropped", "smoke: passed", "| staged |"))


def test_the_hook_checks_the_api_of_the_repository_that_it_runs_in(tiny, our_checkout):
    [hook] = read_yaml(our_checkout / ".pre-commit-hooks.yaml")
    script, *arguments = hook["entry"].split()
    tiny.make_pure()
    tiny.wheelgate("api", "accept")
    (tiny / "packaging.py").write_text("raise SystemExit('imported from the project')")
    execute([our_checkout / script, *arguments], tiny.folder)

    tiny.edit("src/tiny/__init__.py", "answer", "reply")

    assert "tiny.answer" in execute([our_checkout / script, *arguments], tiny.folder, expect=1).text
