"""A fault in the public API stops `ci/release.py` before anything is built."""

import shutil
import sys

import pytest
from release_kit import Project, execute

IMPLEMENTATION = """\
from tiny._export import export


@export("answer")
def answer(question=None):
    return 42
"""


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """One project for every test, so that the script sets up its environment once."""
    project = Project.tiny(tmp_path_factory.mktemp("api"))
    project.make_pure()
    project.add_ci_scripts()
    (project / "src/tiny/__init__.py").unlink()
    (project / "src/tiny/_impl.py").write_text(IMPLEMENTATION)
    script(project, "clean_api.py")
    script(project, "clean_api.py", "accept")
    shutil.copytree(project / "src", project.folder.parent / "sound")
    return project


@pytest.fixture
def project(sound):
    shutil.rmtree(sound / "src")
    shutil.copytree(sound.folder.parent / "sound", sound / "src")
    return sound


def script(project, name, *arguments, **options):
    return execute([sys._base_executable, f"ci/{name}", *arguments], project.folder, **options)


def refusal(project):
    result = script(project, "release.py", "--json", expect=1)
    assert [stage["stage"] for stage in result.report["stages"]] == ["plan", "api check"]
    assert not project.digests("dist")
    return result.errors


def test_the_project_passes_before_any_fault(project):
    assert script(project, "clean_api.py", "check", "--json").report["findings"] == []


def test_a_leak(project):
    (project / "src/tiny/paths.py").write_text("import os\n")
    assert refusal(project) == {"api-leak"}


def test_a_stale_generated_file(project):
    project.edit("src/tiny/_impl.py", '"answer"', '"answer", "reply"')
    assert refusal(project) == {"api-stale"}


def test_a_removed_parameter(project):
    project.edit("src/tiny/_impl.py", "question=None", "")
    assert refusal(project) == {"api-break"}
