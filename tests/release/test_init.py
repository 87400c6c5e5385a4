"""`wheelgate init` on someone else's project."""

import shutil
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
from bracex import expand
from release_kit import execute
from replay import read_yaml

import wheelgate
from wheelgate import InputError, SettingsError, check, load_settings, plan
from wheelgate._src.init.jobs import list_jobs

WORKFLOW = ".github/workflows/release.yml"
ONE_TARGET = 'targets = ["cp312-win_amd64"]'
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="makes symlinks")


def init(folder, **options):
    """It reads no index unless one is named."""
    if not options.get("previous") and "index_url" not in options:
        options["previous"] = published(folder.parent / "unpublished")
    return wheelgate.init(folder, **options)


def scripts(workflow):
    return [
        step["run"] for job in workflow["jobs"].values() for step in job["steps"] if "run" in step
    ]


def published(folder, *tags):
    """Their names are all that is read."""
    folder.mkdir(exist_ok=True)
    (folder / "tiny-0.9.tar.gz").write_text("")
    for each in (name for pattern in tags for name in expand(pattern)):
        (folder / f"tiny-0.9-{each}.whl").write_text("")
    return folder


def names(*patterns):
    return {name for each in patterns for name in expand(each)}


def program(name):
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    return found or pytest.skip(f"{name} is not installed; .ci/run installs it")


def test_it_adds_the_targets_to_a_file_that_stays_as_its_author_wrote_it(tiny, tmp_path):
    tiny.edit("pyproject.toml", ">=3.11", ">=3.10")
    tiny.append("pyproject.toml", '\n[tool.cibuildwheel]  # café\nskip = "*-macosx_x86_64"')
    before = (tiny / "pyproject.toml").read_bytes().replace(b"\n", b"\r\n")
    original = tmp_path / "original.toml"
    original.write_bytes(before)
    original.chmod(0o664)
    (tiny / "pyproject.toml").unlink()
    (tiny / "pyproject.toml").symlink_to(original)

    first = tiny.wheelgate("init", "--json")

    assert set(first.statuses) == {"written"}
    assert "no release was compared" in first.report["notes"][0]
    targets = set(load_settings(tiny.folder).targets)
    assert {"cp310-musllinux_aarch64", "cp314t-macosx_arm64", "cp313-win32"} <= targets
    assert not {"cp39-win_amd64", "cp312-manylinux_s390x", "cp312-macosx_x86_64"} & targets
    assert (tiny / "pyproject.toml").is_symlink()
    assert original.stat().st_mode & 0o777 == 0o664
    after = original.read_bytes()
    start = after.index(b"targets = [")
    assert after[:start] + after[after.index(b"]\r\n", start) + 3 :] == before
    assert b"\n" not in after.replace(b"\r\n", b"")
    assert set(tiny.wheelgate("init", "--json").statuses) == {"kept"}


def test_the_targets_give_the_last_release_again_and_the_rest_is_named(tiny, index):
    tiny.edit("pyproject.toml", ">=3.11", ">=3.8")
    tiny.append("pyproject.toml", 'ignore = [  # mine\n  "platform-dropped:*-win_arm64.whl",\n]')
    published(
        index.folder,
        "cp{38-cp38,39-cp39,313-cp313t,315-cp315,315-cp315t}-{win32,musllinux_1_1_s390x}",
        "cp315-cp315-macosx_10_15_x86_64.macosx_11_0_arm64.macosx_10_15_universal2",
        "pp311-pypy311_pp73-manylinux2014_i686.manylinux_2_17_i686",
        "graalpy312-graalpy250_312_native-win_amd64",
        "cp313-cp313-{ios_13_0_arm64_iphoneos,android_21_x86_64,pyemscripten_2025_0_wasm32}",
        "cp315-cp315-{linux_armv6l,win_arm64}",
        "cp37-cp37m-win32",
        "py3-none-any",
    )
    index_url = f"{index.url}simple/"

    report = init(tiny.folder, index_url=index_url)

    assert set(load_settings(tiny.folder).targets) == names(
        "cp{39,315,315t}-{win32,musllinux_s390x}",
        "cp315-macosx_universal2",
        "pp311-manylinux_i686",
        "gp312_250-win_amd64",
        "cp313-{ios_arm64_iphoneos,android_x86_64,pyodide_wasm32}",
    )
    assert set(report.lost) == names(
        "tiny-0.9-cp{38-cp38,313-cp313t}-{win32,musllinux_1_1_s390x}.whl",
        "tiny-0.9-{cp315-cp315-linux_armv6l,cp315-cp315-win_arm64,cp37-cp37m-win32}.whl",
        "tiny-0.9-py3-none-any.whl",
    )
    said = "\n".join(report.notes)
    for each in ("cp37-cp37m on win32", "linux_armv6l", "py3-none", "musllinux 1.1 may become 1.2"):
        assert each in said
    foreseen = plan(tiny.folder, builder="pure", index_url=index_url).findings
    assert "platform-dropped" not in {each.rule for each in foreseen}
    jobs = {job.platform: job for job in list_jobs(report.targets).jobs}
    assert [name for name, job in jobs.items() if job.emulated] == ["musllinux_s390x"]
    assert [name for name, job in jobs.items() if job.smokes] == ["macosx_universal2", "win32"]
    assert jobs["ios_arm64_iphoneos"].runner.startswith("macos")
    assert jobs["win32"].architecture == "x86"


@pytest.mark.parametrize(
    ("settings", "wheels", "expected"),
    [
        (  # newer Pythons follow, but no new system and no free threads
            "",
            "cp31{3-cp313,4-cp314}-win_amd64",
            ["cp31{3,4,5}-win_amd64"],
        ),
        ('skip = "cp314-*"', "cp38-abi3-win32", ["cp31{1,2,3,5}-win32"]),
        (
            'enable = ["cpython-freethreading", "pypy"]\nlinux.archs = ["auto", "ppc64le"]',
            "cp315-cp315-manylinux_2_28_x86_64",
            ["{cp315,pp311,pp312}-manylinux_x86_64", "cp31{1,2,3,4,5}-manylinux_ppc64le"],
        ),
        (
            'build = "cp312-* cp313-win_arm64"\nskip = "*musl*"\nlinux.archs = "s390x"\n'
            'macos.archs = "universal2"\nwindows.archs = "auto64"',
            "",
            ["cp312-{manylinux_s390x,macosx_universal2,win_amd64}", "cp31{2,3}-win_arm64"],
        ),
    ],
    ids=["newer", "abi3", "named", "unpublished"],
)
def test_cibuildwheels_settings_add_to_the_last_release(tiny, tmp_path, settings, wheels, expected):
    tiny.append("pyproject.toml", f"[tool.cibuildwheel]\n{settings}")

    report = init(tiny.folder, previous=published(tmp_path / "last", wheels) if wheels else None)

    assert set(report.targets) == names(*expected)
    assert not report.lost


def test_a_pure_fallback_is_built_again_where_the_extension_is_optional(tiny, tmp_path):
    native = textwrap.indent((tiny / "setup.py").read_text(), "    ")
    (tiny / "setup.py").write_text(f"try:\n{native}except SystemExit:\n    setup()\n")
    last = published(tmp_path / "last", "cp315-cp315-win32", "py3-none-any")

    assert not init(tiny.folder, previous=last).lost
    assert any("--builder pure" in each for each in scripts(read_yaml(tiny / WORKFLOW)))


def test_targets_that_are_set_stay_and_their_losses_are_told(tiny, tmp_path):
    tiny.append("pyproject.toml", ONE_TARGET)
    before = (tiny / "pyproject.toml").read_bytes()
    (tiny / WORKFLOW).parent.mkdir(parents=True)
    (tiny / WORKFLOW).with_name("old.yml").write_text("CIBW_BEFORE_ALL: x\nrun: twine upload")

    report = init(tiny.folder, previous=published(tmp_path / "last", "cp312-cp312-win{32,_amd64}"))

    [finding] = report.findings
    assert finding.file == "tiny-0.9-cp312-cp312-win32.whl"
    assert '["platform-dropped:tiny-0.9-*-win32.whl"]' in finding.fix
    assert (tiny / "pyproject.toml").read_bytes() == before
    said = "\n".join(report.notes)
    assert "old.yml sets CIBW_BEFORE_ALL" in said
    assert "old.yml publishes too" in said


def test_the_bundled_wheel_is_sound_and_git_keeps_it(tiny):
    tiny.append("pyproject.toml", ONE_TARGET)
    (tiny / ".gitignore").write_text("*.whl\n")
    init(tiny.folder)
    wheel = read_yaml(tiny / WORKFLOW)["env"]["WHEELGATE"]

    tiny.commit()

    assert wheel in tiny.git("ls-files").split()
    assert "wheelgate/_src/init/github.yml.in" in zipfile.ZipFile(tiny / wheel).namelist()
    errors = check((tiny / wheel).parent).errors
    assert not [each for each in errors if each.rule.startswith(("record", "zip", "wheel-"))]


@pytest.mark.skipif(sys.platform != "linux", reason="the linters are installed there")
@pytest.mark.parametrize("pure", [False, True], ids=["native", "pure"])
def test_the_workflows_pass_the_linters_and_gitlabs_schema(tiny, pure):
    if pure:
        tiny.make_pure()
    (tiny / ".gitmodules").write_text("")
    (tiny / "src/.gitattributes").write_text("*.bin filter=lfs diff=lfs\n")

    init(tiny.folder, ci="gitlab")
    init(tiny.folder)

    workflow = read_yaml(tiny / WORKFLOW)
    assert any("--builder cibuildwheel" in each for each in scripts(workflow)) != pure
    for name in ("source", "platform", "gate", "read-back"):
        checkout, *_, logs = workflow["jobs"][name]["steps"]
        assert (checkout["with"]["submodules"], checkout["with"]["lfs"]) == ("recursive", True)
        assert (logs["if"], logs["with"]["path"]) == ("${{ always() }}", ".wheelgate/logs")
    assert ("musl" in read_yaml(tiny / ".gitlab-ci.yml")) != pure
    schema = ["--builtin-schema", "vendor.gitlab-ci", "--data-transform", "gitlab-ci"]
    execute([sys.executable, "-m", "check_jsonschema", *schema, ".gitlab-ci.yml"], tiny.folder)
    execute([program("zizmor"), "--offline", WORKFLOW], tiny.folder)
    execute([program("actionlint"), WORKFLOW], tiny.folder)


def test_a_project_in_a_subfolder_gets_its_workflow_at_the_top_and_its_names_stay_text(tiny):
    top = tiny.folder.parent
    (top / ".git").mkdir()
    tiny.append("pyproject.toml", f'{ONE_TARGET}\ntag-prefix = "py/tiny@"')
    requirement = 'wheelgate @ file:///a "b" $(c): #d\u2028'

    for service in ("github", "gitlab"):
        init(tiny.folder, ci=service, requirement=requirement)

    workflow = read_yaml(top / WORKFLOW)
    assert workflow["env"]["PROJECT"] == tiny.folder.name
    assert workflow["env"]["WHEELGATE"] == requirement
    assert workflow[True]["push"]["tags"] == ["py/tiny@[0-9]*"]
    assert not any("café" in each or "$(c)" in each for each in scripts(workflow))
    common = read_yaml(top / ".gitlab-ci.yml")[".wheelgate"]
    assert common["variables"]["WHEELGATE"] == {"value": requirement, "expand": False}
    assert common["rules"][0]["if"] == r"$CI_COMMIT_TAG =~ /^py\/tiny@[0-9]/"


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
        ('targets = ["cp313t-win32"]', {}, "never release cp313t on win32, as cibuildwheel"),
        ('targets = ["cp310-win32"]', {}, "requires-python excludes it"),
        ('targets = ["cp312-manylinux_s390x"]', {"ci": "gitlab"}, "zig refuses"),
        ('[tool.cibuildwheel]\nskip = "*"', {}, "select nothing"),
        ('[tool.cibuildwheel]\narchs = "z80"', {}, "cibuildwheel's settings"),
        (f"{ONE_TARGET}\ntag-prefix = 'v\"'", {}, "tag-prefix may hold"),
        (ONE_TARGET, {"requirement": "${{ secrets.KEY }}"}, "as an expression"),
        (ONE_TARGET, {"workflow": "../up.yml"}, "not a workflow's file name"),
        (ONE_TARGET, {"ci": "travis"}, "github, gitlab"),
        ('"targets" = []', {}, "Add this to"),
    ],
)
def test_a_refusal_writes_nothing(tiny, setting, arguments, message):
    tiny.append("pyproject.toml", setting)
    before = (tiny / "pyproject.toml").read_bytes()

    with pytest.raises((InputError, SettingsError), match=message):
        init(tiny.folder, **arguments)

    assert (tiny / "pyproject.toml").read_bytes() == before
    assert not list(tiny.folder.glob(".git*"))
