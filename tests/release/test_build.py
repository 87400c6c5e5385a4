"""`wheelgate build` on the tiny project, with real compilers."""

import shutil
import sys
import tarfile
import zipfile

import pytest
from release_kit import HERE, Project

from wheelgate._src.builders.failure import missing_parts
from wheelgate._src.evidence.records import read_record
from wheelgate._src.provision.interpreters import find_interpreters

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux wheels")

WITH_FALLBACK = """
from setuptools import Extension, setup
try:
    setup(ext_modules=[Extension("tiny._native", ["src/native.c"])])
except SystemExit:
    setup()
"""


def wheel_of(project, folder="wheelhouse"):
    [wheel] = (project / folder).glob("*.whl")
    return wheel


def test_bytes_do_not_depend_on_folder_time_or_umask(tiny, tmp_path):
    tiny.edit("src/native.c", '"_native", NULL', '"_native", __FILE__')
    other = Project(shutil.copytree(tiny.folder, tmp_path / "other", copy_function=shutil.copy))
    (other / "setup.py").chmod(0o600)

    assert "gave the same bytes" in tiny.build("--verify").stdout
    other.build("--no-reuse", umask=0o077)
    assert other.digests("wheelhouse") == tiny.digests("wheelhouse")


def test_verify_names_the_member_that_holds_a_random_value(tiny):
    macro = 'define_macros=[("ANSWER", str(int.from_bytes(os.urandom(7))))], py_limited_api=abi3'
    tiny.edit("setup.py", "py_limited_api=abi3", macro)

    result = tiny.build("--verify", expect=1)

    assert result.errors == {"build-not-reproducible"}
    assert any(each["member"].startswith("tiny/_native.") for each in result.report["findings"])
    assert all(each["file"].endswith(".whl") for each in result.report["findings"])
    assert not (tiny / "wheelhouse").exists()


def test_zig_builds_portable_wheels_for_other_platforms(tiny):
    python = HERE.partition("-")[0]
    tiny.append("pyproject.toml", '[tool.cibuildwheel]\nenvironment = { TINY_ABI3 = "1" }')
    # The abi3 wheel serves 3.99, for which no interpreter could be found.
    targets = f"{{{python},cp399}}-manylinux_aarch64,{python}-musllinux_x86_64"

    tiny.build("--targets", targets, builder="zig")

    arm, musl = sorted((tiny / "wheelhouse").glob("*.whl"))
    assert arm.name.startswith("tiny-1.0-cp311-abi3-")
    assert "manylinux_2_17_aarch64" in arm.name
    assert musl.name == "tiny-1.0-cp311-abi3-musllinux_1_2_x86_64.whl"
    tiny.wheelgate("check", "wheelhouse")


def test_a_compile_error_names_the_file_the_cause_and_the_log(tiny):
    tiny.edit("src/native.c", "PyLong_FromLong(ANSWER)", "no_such_name")

    [finding] = tiny.build(expect=1).report["findings"]

    assert (finding["rule"], finding["file"]) == ("build-failed", HERE)
    assert "src/native.c:8:" in finding["message"]
    assert "no_such_name" in finding["message"]
    assert "sdist" not in finding["fix"]
    log = tiny / ".wheelgate/logs" / f"build-{HERE}.log"
    assert finding["message"].endswith(f"Full log: {log}")
    assert "no_such_name" in log.read_text()


def test_wheels_come_from_the_sdist_and_not_the_tree(tiny):
    (tiny / "src/forgotten.h").write_text("#define ANSWER 42\n")
    tiny.edit("src/native.c", "#ifndef ANSWER", '#include "forgotten.h"\n#ifndef ANSWER')

    [finding] = tiny.build(expect=1).report["findings"]

    assert finding["fix"].startswith("Add src/forgotten.h to the sdist")


def test_a_pure_project_needs_no_compiler_engine_or_tool(tiny, tmp_path):
    tiny.make_pure()
    (tiny / "src/tiny/sample.c").touch()
    tiny.append("MANIFEST.in", "include src/tiny/sample.c")
    variables = {"CC": "false", "WHEELGATE_CACHE_DIR": str(tmp_path / "cache")}

    result = tiny.build("--targets", "cp312-win_amd64", builder="auto", env=variables)

    assert result.report["builder"] == "pure"
    assert wheel_of(tiny).name == "tiny-1.0-py3-none-any.whl"
    assert not (tmp_path / "cache").exists()


def test_a_project_that_generates_its_c_is_not_taken_for_pure(tiny):
    (tiny / "src/native.c").rename(tiny / "src/native.txt")
    tiny.append("MANIFEST.in", "include src/native.txt\nexclude src/native.c")
    generate = 'import shutil\nshutil.copy("src/native.txt", "src/native.c")\n'
    tiny.edit("setup.py", "setup(\n", f"{generate}_ = setup(\n")

    assert tiny.build(builder="auto").report["builder"] == "zig"


def test_the_pure_builder_refuses_a_native_wheel(tiny):
    assert "not pure Python" in tiny.build(builder="pure", expect=1).stdout


def test_an_optional_extension_is_lost_only_on_request(tiny):
    (tiny / "setup.py").write_text(WITH_FALLBACK)
    assert tiny.build(builder="auto").report["builder"] == "zig"

    tiny.edit("src/native.c", "#ifndef ANSWER", "#include <nowhere.h>\n#ifndef ANSWER")
    [finding] = tiny.build(expect=1).report["findings"]
    assert "lost its extension module" in finding["message"]
    assert "the header nowhere.h" in finding["fix"]

    assert "fell back to pure Python" in tiny.build("--into", "pure", builder="pure").stdout
    assert wheel_of(tiny, "pure").name == "tiny-1.0-py3-none-any.whl"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_rehearsal_takes_the_host_where_zig_fails(tiny):
    check = "#ifdef __clang__\n#include <of_the_system.h>\n#endif\n"
    tiny.edit("src/native.c", "#ifndef ANSWER", f"{check}#ifndef ANSWER")

    report = tiny.build(builder="auto", env={"CC": "gcc"}).report

    assert report["builder"] == "host"
    assert "zig failed (it lacks the header of_the_system.h)" in report["notes"][-1]


@pytest.mark.parametrize(
    ("output", "part"),
    [
        ("a.c:1:10: fatal error: foo/z.h: No such file or directory", "the header foo/z.h"),
        ("a.c:1:10: fatal error: 'z.h' file not found", "the header z.h"),
        ("/usr/bin/ld: cannot find -lyaml: No such file or directory", "the library yaml"),
        ("error: unable to find dynamic system library 'z' using strategy", "the library z"),
        ("Package 'cairo', required by 'virtual:world', not found", "the package cairo"),
        ('meson.build:3:0: ERROR: Dependency "gmp" not found, tried cmake', "the package gmp"),
        (
            "CMake Error at F.cmake:2 (message):\n  Could NOT find ZLIB (missing:",
            "the package ZLIB",
        ),
    ],
)
def test_what_a_build_lacks_is_named(output, part):
    assert missing_parts(f"-- Could NOT find Doxygen\n{output}\n") == [part]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="there may be no newer CPython")
def test_the_python_of_a_build_is_one_that_the_project_allows(tiny):
    newer = [
        each.version for each in find_interpreters() if each.version[:2] > sys.version_info[:2]
    ]
    minor = min(newer)[1] if newer else sys.version_info.minor + 1  # which is then fetched
    tiny.edit("pyproject.toml", ">=3.11", f">=3.{minor}")
    tiny.append("setup.py", f"import sys\nassert sys.version_info >= (3, {minor})")

    assert tiny.build().report["targets"] == [f"cp3{minor}-{HERE.partition('-')[2]}"]
    assert f"-cp3{minor}-" in wheel_of(tiny).name


@pytest.mark.peer
def test_a_missing_python_comes_from_conda_forge(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELGATE_CACHE_DIR", str(tmp_path / "my cache"))
    platform = HERE.partition("-")[2]
    tiny.edit("src/native.c", "#define Py_LIMITED_API 0x030B0000", "")

    tiny.build("--targets", f"cp314t-{platform}", builder="zig")

    assert "-cp314-cp314t-" in wheel_of(tiny).name
    assert "cp314t" in [each.abi for each in find_interpreters()]
    assert "CPython 3.99" in tiny.build("--targets", f"cp399-{platform}", expect=2).stderr


def test_records_tie_the_wheel_to_its_sdist_and_that_to_its_commit(tiny):
    tiny.make_pure()
    commit = tiny.commit()
    (tiny / "src/tiny/untracked.py").touch()
    (tiny / "notes.txt").touch()

    tiny.build("--sdist-only", "--into", "source")
    tiny.build("--from-sdist", "source", builder="pure")

    [sdist_digest] = tiny.digests("source").values()
    [wheel_digest] = tiny.digests("wheelhouse").values()
    sdist = read_record(tiny / ".wheelgate/receipts", sdist_digest)
    assert (sdist.commit, sdist.uncommitted) == (commit, ("src/tiny/untracked.py",))
    wheel = read_record(tiny / ".wheelgate/receipts", wheel_digest)
    assert (wheel.builder, wheel.sdist_sha256) == ("pure", sdist_digest)


def test_build_requirements_keep_to_the_constraints_and_their_hashes(tiny):
    tiny.make_pure()
    tiny.append("pyproject.toml", 'build-constraints = "my pins.txt"')
    tiny.append("my pins.txt", "setuptools==80.9.0")
    tiny.build(builder="pure")
    with zipfile.ZipFile(wheel_of(tiny)) as wheel:
        assert b"setuptools (80.9.0)" in wheel.read("tiny-1.0.dist-info/WHEEL")

    tiny.edit("my pins.txt", "80.9.0", f"80.9.0 --hash=sha256:{'0' * 64}")
    assert "hash mismatch" in tiny.build(builder="pure", expect=2).stderr.lower()


def test_the_sdist_holds_the_given_time_and_nothing_that_a_release_wrote(tiny):
    (tiny / "wheelhouse").mkdir()
    (tiny / "wheelhouse/tiny-0.9.tar.gz").touch()
    tiny.append("MANIFEST.in", "graft wheelhouse\ngraft .wheelgate")

    tiny.build("--sdist-only", env={"SOURCE_DATE_EPOCH": "1700000000"})

    with tarfile.open(tiny / "wheelhouse/tiny-1.0.tar.gz") as sdist:
        assert {(each.mtime, each.uid, each.uname) for each in sdist} == {(1700000000, 0, "")}
        assert not [each for each in sdist.getnames() if each.endswith((".gz", ".log"))]
