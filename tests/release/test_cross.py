"""The zig builder for other platforms. Headers and libraries come from conda-forge."""

import json
import sys
import uuid
import zipfile
from pathlib import Path

import pytest
from release_kit import HERE, Project

from wheelgate._src.archives import macho
from wheelgate._src.base.files import file_digest
from wheelgate._src.evidence.records import read_record

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="zig builds only on Linux")

PYTHON = HERE.partition("-")[0]
SYSTEMS = ("win_amd64", "macosx_arm64", "manylinux_aarch64")
CRATES = Path("/usr/share/cargo/registry")
BRANCHING = """
import os, platform, sys
from setuptools import Extension, setup

seen = f"{sys.platform} {os.name} {platform.system()} {platform.machine()}"
options = {}
if sys.platform == "win32":
    options = {"extra_compile_args": ["/O2", "/W3", "/DANSWER=43"], "libraries": ["Ws2_32"]}
open("src/tiny/seen.py", "w").write(f"# {seen}")
setup(ext_modules=[Extension("tiny._native", ["src/native.c"], **options)])
"""
ON_WINDOWS = """
#ifdef _WIN32
#include <WinSock2.h>
_Static_assert(ANSWER == 43, "the flags of the Windows branch");
__declspec(dllexport) int last_error(void) { return WSAGetLastError(); }
#endif
"""


@pytest.fixture(autouse=True)
def users_tools(monkeypatch):
    """Each copy of zig compiles its Windows libraries anew, which takes a minute."""
    monkeypatch.delenv("WHEELGATE_CACHE_DIR")
    monkeypatch.setenv("UNLIKE_ANY_EARLIER_BUILD", str(uuid.uuid4()))


def build(project, *platforms, options=(), **others):
    targets = ",".join(f"{PYTHON}-{each}" for each in platforms)
    return project.build("--targets", targets, *options, builder="zig", **others)


def wheel_for(project, ending):
    [wheel] = (project / "wheelhouse").glob(f"*{ending}.whl")
    return wheel


def members(project, ending):
    with zipfile.ZipFile(wheel_for(project, ending)) as archive:
        return {each: archive.read(each) for each in archive.namelist()}


def packages(project, ending):
    record = read_record(project / ".wheelgate/receipts", file_digest(wheel_for(project, ending)))
    return {each.name: each for each in record.packages if each.role != "interpreter"}


def backend(name, tmp_path):
    project = Project.copied(Path(__file__).with_name("backends") / name, tmp_path)
    project.commit()
    return project


def test_setup_py_takes_each_targets_branch(tiny):
    (tiny / "setup.py").write_text(BRANCHING)
    tiny.append("src/native.c", ON_WINDOWS)

    build(tiny, "win_amd64", "macosx_arm64")

    windows, mac = members(tiny, "win_amd64"), members(tiny, "11_0_arm64")
    assert windows["tiny/seen.py"] == b"# win32 nt Windows AMD64"
    assert mac["tiny/seen.py"] == b"# darwin posix Darwin arm64"
    assert [each for each in windows if not each.endswith(".py") and "-info/" not in each] == [
        f"tiny/_native.{PYTHON}-win_amd64.pyd"
    ]
    [headers] = packages(tiny, "win_amd64").values()
    assert (headers.name, headers.subdir, len(headers.sha256)) == ("python", "win-64", 64)
    tiny.wheelgate("check", "wheelhouse")


def test_only_a_windows_wheel_is_tried_again_on_the_linux_branch(tiny):
    tiny.edit("setup.py", "abi3 = ", 'import sys\nassert sys.platform == "linux"\nabi3 = ')

    assert "built on its Linux branch" in build(tiny, "win_amd64").stdout
    [stored] = [it for it in (tiny / ".wheelgate").rglob("*.json") if "win_" in it.read_text()]
    assert json.loads(stored.read_text())["stands_in"]
    assert build(tiny, "macosx_arm64", expect=1).errors == {"build-failed"}


def test_a_universal_wheel_has_both_cpus_and_the_deployment_target(tiny):
    build(tiny, "macosx_universal2", env={"MACOSX_DEPLOYMENT_TARGET": "10.15"})

    assert wheel_for(tiny, "macosx_10_15_universal2")
    tiny.wheelgate("check", "wheelhouse")


def test_libraries_are_in_the_wheel_with_their_licences(tiny):
    tiny.append("pyproject.toml", 'libraries = ["yaml"]')
    tiny.edit("setup.py", "py_limited_api=abi3", 'libraries=["yaml"]')
    tiny.append("src/native.c", "#include <yaml.h>\nconst char *(*used)(void);")
    tiny.edit("src/native.c", "{ return PyModuleDef", "{ void use(void); use(); return PyModuleDef")
    tiny.append("src/native.c", "void use(void) { used = yaml_get_version_string; }")

    build(tiny, *SYSTEMS)

    for ending, bundles in [("amd64", True), ("arm64", False), ("aarch64", True)]:
        names = members(tiny, ending)
        assert any(each.startswith("tiny.libs/") for each in names) == bundles
        assert "tiny-1.0.dist-info/licenses/bundled/yaml/License" in names
        bundled = [each for each in packages(tiny, ending).values() if each.role == "bundled"]
        assert [(each.name, each.license) for each in bundled] == [("yaml", "MIT")]
        with zipfile.ZipFile(wheel_for(tiny, ending)) as wheel:
            sbom = wheel.read("tiny-1.0.dist-info/sboms/wheelgate.cdx.json").decode()
        assert f"pkg:conda/yaml@{bundled[0].version}" in sbom
    tiny.wheelgate("check", "wheelhouse")


@pytest.mark.parametrize(
    ("setting", "target", "reason"),
    [
        ('libraries = ["libiconv-of-no-kind"]', f"{PYTHON}-win_amd64", "Cannot fetch libiconv"),
        ('libraries = ["libexpat"]', f"{PYTHON}-macosx_arm64", "no static libexpat for macOS"),
    ],
)
def test_a_plan_refuses_what_conda_forge_lacks(setting, target, reason, tiny):
    tiny.append("pyproject.toml", setting)

    result = tiny.wheelgate("plan", "--builder", "zig", "--targets", target, expect=2)

    assert reason in result.stderr


@pytest.mark.peer
@pytest.mark.parametrize("name", ["cmake", "meson", "mypyc"])
def test_each_backend_builds_for_each_system_reproducibly(name, tmp_path):
    project = backend(name, tmp_path)

    build(project, *SYSTEMS, options=["--verify"])

    assert not [each for each in members(project, "amd64") if each.endswith((".a", ".lib"))]
    project.wheelgate("check", "wheelhouse")
    project.wheelgate("smoke", "wheelhouse", "--no-sdist")


@pytest.mark.peer
def test_a_build_may_import_its_extension_and_exports_no_operator_new(tmp_path):
    project = backend("cmake", tmp_path)

    build(project, "macosx_arm64")

    files = members(project, "arm64")
    assert files["tiny.pyi"] == b"# 42"
    [binary] = [files[each] for each in files if each.endswith(".so")]
    (tmp_path / "binary").write_bytes(binary)
    with (tmp_path / "binary").open("rb") as stream:
        [(_, exports)] = macho.read_images(stream, binary)
    assert "PyInit_tiny" in exports
    assert not [each for each in exports if each.startswith(("_Zn", "_Zd"))]


@pytest.mark.peer
@pytest.mark.skipif(not any(CRATES.glob("pyo3-0.17*")), reason="needs Debian's librust-pyo3-dev")
def test_a_rust_rebuild_compiles_only_the_projects_crate(tmp_path, monkeypatch):
    project = backend("rust", tmp_path)
    (tmp_path / "config.toml").write_text(
        f'source.crates-io.replace-with = "debian"\nsource.debian.directory = "{CRATES}"\n'
    )
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    build(project, "macosx_arm64", "manylinux_aarch64")
    project.wheelgate("check", "wheelhouse")
    project.wheelgate("smoke", "wheelhouse", "--no-sdist")
    first = wheel_for(project, "aarch64").read_bytes()

    project.edit("src/lib.rs", "42", "43")
    build(project, "macosx_arm64", "manylinux_aarch64")

    logs = (project / ".wheelgate/logs").glob(f"build-{PYTHON}-*.log")
    assert [each.read_text().count("Compiling ") for each in logs] == [1, 1]
    assert wheel_for(project, "aarch64").read_bytes() != first
