"""A project's settings for cibuildwheel, under each builder."""

import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest
from release_kit import BUILDER, WHEELGATE, Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the steps are for a Linux shell")


def configure(project, settings):
    project.append("pyproject.toml", f"[tool.cibuildwheel]\n{settings}")


def add_script(project, name, text):
    """In the repository, and not in the sdist."""
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_text(f"set -e\n{text}\n")


def members(project):
    [wheel] = project.folder.glob("wheelhouse/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def test_a_rehearsal_does_without_before_all_and_what_counts_on_it(tiny, tmp_path):
    environment = '{ CC = "/opt/clang/bin/clang", CFLAGS = "-include /opt/clang/config.h" }'
    configure(tiny, f'before-all = "touch {tmp_path}/ran"\nenvironment = {environment}')

    report = tiny.build(builder="auto").report

    assert report["builder"] == BUILDER
    assert "does not run cibuildwheel's before-all" in report["notes"][-2]
    assert "without cibuildwheel's settings" in report["notes"][-1]
    assert not (tmp_path / "ran").exists()


def test_before_build_runs_with_the_repositorys_files_less_what_changes_the_system(tiny):
    add_script(tiny, "tools/generate.sh", "cp shared/made.py src/tiny/")
    add_script(tiny, "shared/made.py", "")
    configure(tiny, 'before-build = ["yum install -y foo", "sh {project}/tools/generate.sh"]')

    notes = tiny.build().report["notes"]

    assert "tiny/made.py" in members(tiny)
    assert any("Left out of before-build" in each and "yum install" in each for each in notes)
    assert not (tiny / "src/tiny/made.py").exists()


def test_lending_hides_no_source_that_the_sdist_lacks(tiny):
    (tiny / "src/forgotten.h").touch()
    tiny.append("src/native.c", '#include "forgotten.h"')
    add_script(tiny, "tools/step.sh", "touch src/native.c")
    configure(tiny, 'before-build = "sh tools/step.sh src"')

    assert "src/forgotten.h" in tiny.build(expect=1).report["findings"][0]["fix"]


def test_a_step_may_ask_git_and_name_files_above_the_project(tiny, tmp_path):
    top = Project(tmp_path / "top")
    project = Project(shutil.copytree(tiny.folder, top / "python"))
    add_script(top, "ci/stamp.sh", 'touch "$1/src/tiny/$(git describe --tags --dirty).py"')
    configure(project, 'before-build = "sh {project}/ci/stamp.sh {package}"')
    top.commit()
    top.git("tag", "tagged")

    project.build()

    assert "tiny/tagged.py" in members(project)


def test_the_projects_own_repair_is_used_where_it_works(tiny):
    add = "import sys, zipfile; zipfile.ZipFile(sys.argv[1], 'a').writestr('extra.txt', '')"
    (tiny / "add.py").write_text(add)
    steps = '["auditwheel repair -w {dest_dir} {wheel}", "python add.py {dest_dir}/*.whl"]'
    configure(tiny, f"repair-wheel-command = {steps}")
    tiny.build()
    assert "extra.txt" in members(tiny)

    tiny.edit("pyproject.toml", "python add.py", "only-in-the-image")
    assert "does not work here" in tiny.build().stdout
    assert "extra.txt" not in members(tiny)


@pytest.mark.podman
def test_cibuildwheel_builds_reproducibly_with_the_repositorys_scripts(tiny, stand_in_image):
    add_script(tiny, "tools/prepare.sh", "sed -i s/42/43/ src/native.c")
    add_script(tiny, "checks/run.sh", "python -c 'import tiny; assert tiny.answer() == 43'")
    steps = 'before-all = "sh tools/prepare.sh"\ntest-command = "sh {project}/checks/run.sh"'
    configure(tiny, f'skip = "*"\nbuild-frontend = "build[uv]"\n{steps}')

    assert tiny.build("--verify", builder="auto").report["builder"] == "cibuildwheel"
    assert "tiny-1.0.dist-info/sboms/wheelgate.cdx.json" in members(tiny)
    tiny.wheelgate("check", "wheelhouse")

    tiny.edit("checks/run.sh", "43", "44")
    assert tiny.build(builder="auto", expect=1).errors == {"build-failed"}


@pytest.mark.podman
def test_an_interrupt_leaves_a_log_and_no_container(tiny, stand_in_image):
    configure(tiny, 'before-all = "echo $((6 * 7))-hanging; sleep 600"')

    def log():
        return "".join(each.read_text() for each in tiny.folder.glob(".wheelgate/logs/*"))

    with subprocess.Popen([*WHEELGATE, "build"], cwd=tiny.folder) as run:
        while "42-hanging" not in log():
            assert run.poll() is None
            time.sleep(0.2)
        run.send_signal(signal.SIGTERM)

    assert run.returncode == 130
    assert not subprocess.check_output(["podman", "ps", "--all", "--quiet"])
