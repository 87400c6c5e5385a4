"""`wheelgate build` on the tiny project, with real compilers."""

import os
import shutil
import sys
import tarfile
import zipfile

import pytest
from release_kit import BUILDER, HERE, Project

from wheelgate._src.evidence.records import read_record

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux wheels")


def wheel_of(project, folder="wheelhouse"):
    [wheel] = (project / folder).glob("*.whl")
    return wheel


def test_reuse_follows_content_settings_and_toolchain(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELGATE_CACHE_DIR", str(tmp_path / "cache"))
    assert tiny.build().statuses == ["built", "built"]
    first = tiny.digests("wheelhouse")
    assert "manylinux" in wheel_of(tiny).name

    os.utime(tiny / "src/native.c", (1, 1))
    assert tiny.build().statuses[0] == "reused"
    assert tiny.digests("wheelhouse") == first

    # The same size and time: only the content tells.
    tiny.edit("src/native.c", "ANSWER 42", "ANSWER 43")
    os.utime(tiny / "src/native.c", (1, 1))
    assert tiny.build().statuses[0] == "built"
    assert not set(tiny.digests("wheelhouse").values()) & set(first.values())
    assert sorted(each.name for each in tiny.folder.glob("extra_wheels/*/*")) == sorted(first)

    assert tiny.build(env={"CFLAGS": "-DANSWER=44"}).statuses[0] == "built"

    if BUILDER == "host":
        newer = tmp_path / "bin" / "cc"
        newer.parent.mkdir()
        script = f'[ "$1" = --version ] && exec echo cc 99\nexec {shutil.which("cc")} "$@"\n'
        newer.write_text(f"#!/bin/sh\n{script}")
        newer.chmod(0o755)
        path = f"{newer.parent}:{os.environ['PATH']}"
        assert tiny.build(env={"PATH": path}).statuses[0] == "built"


def test_a_damaged_cache_entry_is_built_again(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELGATE_CACHE_DIR", str(tmp_path / "cache"))
    tiny.build()
    first = tiny.digests("wheelhouse")
    [cached] = tmp_path.glob("cache/wheels/*/*.whl")
    cached.write_bytes(cached.read_bytes()[:-9])

    assert tiny.build().statuses[0] == "built"
    assert tiny.digests("wheelhouse") == first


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
    log = tiny / "release_logs" / f"build-{HERE}.log"
    assert finding["message"].endswith(f"Full log: {log}")
    assert "no_such_name" in log.read_text()


def test_wheels_come_from_the_sdist_and_not_the_tree(tiny):
    (tiny / "src/forgotten.h").write_text("#define ANSWER 42\n")
    tiny.edit("src/native.c", "#ifndef ANSWER", '#include "forgotten.h"\n#ifndef ANSWER')

    assert "forgotten.h" in tiny.build(expect=1).report["findings"][0]["message"]


def test_a_pure_project_needs_no_compiler_or_engine(tiny):
    tiny.make_pure()

    result = tiny.build(builder="auto", env={"CC": "false"})

    assert result.report["builder"] == "pure"
    assert wheel_of(tiny).name == "tiny-1.0-py3-none-any.whl"


def test_the_pure_builder_refuses_a_native_wheel(tiny):
    if BUILDER != "host":
        pytest.skip("needs the machine's own compiler")
    assert "not pure Python" in tiny.build(builder="pure", expect=1).stdout


def test_records_tie_the_wheel_to_its_sdist_and_that_to_its_commit(tiny):
    tiny.make_pure()
    commit = tiny.commit()
    (tiny / "src/tiny/untracked.py").touch()
    (tiny / "notes.txt").touch()

    tiny.build("--sdist-only", "--into", "source")
    tiny.build("--from-sdist", "source", builder="pure")

    [sdist_digest] = tiny.digests("source").values()
    [wheel_digest] = tiny.digests("wheelhouse").values()
    sdist = read_record(tiny / "smoke_receipts", sdist_digest)
    assert (sdist.commit, sdist.uncommitted) == (commit, ("src/tiny/untracked.py",))
    wheel = read_record(tiny / "smoke_receipts", wheel_digest)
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
    tiny.append("MANIFEST.in", "graft wheelhouse\ngraft release_logs")

    tiny.build("--sdist-only", env={"SOURCE_DATE_EPOCH": "1700000000"})

    with tarfile.open(tiny / "wheelhouse/tiny-1.0.tar.gz") as sdist:
        assert {(each.mtime, each.uid, each.uname) for each in sdist} == {(1700000000, 0, "")}
        assert not [each for each in sdist.getnames() if each.endswith((".gz", ".log"))]


@pytest.mark.podman
def test_cibuildwheel_builds_the_targets_reproducibly_and_is_reused(tiny, stand_in_image):
    settings = (
        'skip = "*"\nbefore-all = "sed -i s/42/43/ src/native.c"\nbuild-frontend = "build[uv]"'
    )
    tiny.append("pyproject.toml", f"[tool.cibuildwheel]\n{settings}")
    tiny.edit("pyproject.toml", "== 42", "== 43")

    assert tiny.build("--verify", builder="auto").report["builder"] == "cibuildwheel"
    tiny.wheelgate("smoke", "wheelhouse", "--no-sdist", "--python", sys.executable)

    assert tiny.build(builder="auto").statuses[0] == "built"
    assert tiny.build(builder="auto").statuses[0] == "reused"
