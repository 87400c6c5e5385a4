"""check on how one archive is put together."""

import base64
import hashlib
import io
import struct
import tarfile
import zipfile
from dataclasses import replace

import pytest
from binaries import LINUX, MAC, PY, WINDOWS
from factory import SERIES, Project, Release, Wheel, digest, errors, packed, rules, zipped

from wheelgate._src.archives import archive as model


class Unseekable(io.BytesIO):
    def seek(self, *_):
        raise OSError


def with_entry(wheel, method=zipfile.ZIP_DEFLATED, **attributes):
    """The wheel, with these attributes on the zip entry of one module."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in wheel.entries().items():
            info = zipfile.ZipInfo(name)
            for key, value in attributes.items() if name == SERIES else ():
                setattr(info, key, value)
            archive.writestr(info, content, method)
    return buffer.getvalue()


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def test_a_sound_release_has_no_finding(judge, release):
    assert judge(release).findings == ()


ZIP_FLAWS = {
    "prefix": lambda wheel: b"#!/bin/sh\n" + wheel.pack(),
    "suffix": lambda wheel: wheel.pack() + b"\n",
    "two zips": lambda wheel: wheel.pack() * 2,
    "descriptors": lambda wheel: zipped(wheel.entries().items(), buffer=Unseekable()),
    "duplicate": lambda wheel: zipped([(SERIES, wheel.members[SERIES]), *wheel.entries().items()]),
    "bzip2": lambda wheel: with_entry(wheel, zipfile.ZIP_BZIP2),
    "comment": lambda wheel: with_entry(wheel, comment=b"hello"),
    "two zip64 fields": lambda wheel: with_entry(wheel, extra=struct.pack("<HH", 1, 0) * 2),
    "local size": lambda wheel: patched(wheel.pack(), 22, b"\1\0\0\0"),
    "count": lambda wheel: patched(wheel.pack(), len(wheel.pack()) - 14, b"\1\0\1\0"),
}


@pytest.mark.parametrize("flaw", ZIP_FLAWS)
def test_zip_records(judge, release, flaw):
    wheel = release.wheels[LINUX]
    report = judge(release.files() | {wheel.filename: ZIP_FLAWS[flaw](wheel)})
    assert errors(report) == {("zip-format", wheel.filename)}


def test_zip64_folders_and_an_archive_comment_are_sound(judge, release, monkeypatch):
    wheel, buffer = release.wheels[LINUX], io.BytesIO()
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"built today"
        archive.mkdir("pebble_math")
        for name, content in wheel.entries().items():
            with archive.open(name, "w", force_zip64=True) as stream:
                stream.write(content)
    assert b"PK\6\6" in buffer.getvalue()
    assert judge(release.files() | {wheel.filename: buffer.getvalue()}).findings == ()


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", "cut"])
def test_one_damaged_file_hides_no_other_fault(judge, release, content):
    del release.wheels[WINDOWS].members[SERIES]
    files = release.files()
    for name in (release.wheels[MAC].filename, release.sdist.filename):
        files[name] = files[name][:-9] if content == "cut" else content
    assert errors(judge(files)) == {
        ("archive-damaged", release.wheels[MAC].filename),
        ("archive-damaged", release.sdist.filename),
        ("module-missing", release.wheels[WINDOWS].filename),
    }


def test_a_compression_bomb_is_refused(judge, release):
    wheel = release.wheels[LINUX]
    wheel.members["pebble_math/zeros.bin"] = bytes(65 * 2**20)
    assert errors(judge(release)) == {("archive-limit", wheel.filename)}


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_MEMBERS", 3), ("MAX_PATH", 20), ("MAX_UNPACKED", 1000)]
)
def test_limits(judge, release, monkeypatch, limit, value):
    monkeypatch.setattr(model, limit, value)
    assert errors(judge(release)) == {("archive-limit", name) for name in release.files()}


def test_a_member_too_big_for_memory_is_read_all_the_same(judge, release, monkeypatch):
    monkeypatch.setattr("wheelgate._src.archives.content.HELD_IN_MEMORY", 1000)
    assert judge(release).findings == ()
    mac, windows = release.wheels[MAC], release.wheels[WINDOWS]
    mac.members[mac.extension] = windows.members[windows.extension]
    assert errors(judge(release)) == {("architecture", mac.filename)}


def row(content, algorithm):
    hashed = base64.urlsafe_b64encode(hashlib.new(algorithm, content).digest()).rstrip(b"=")
    return f"{SERIES},{algorithm}={hashed.decode()},{len(content)}\n"


@pytest.mark.parametrize(
    ("new_row", "expected"),
    [
        (lambda content: row(content, "sha512"), set()),
        (lambda content: row(content, "sha256").replace("/", "\\"), set()),
        (lambda content: row(content, "md5"), {"record"}),
        (lambda content: row(content + b"#", "sha256"), {"record"}),
        (lambda content: f"{SERIES},sha256={digest(content)},1\n", {"record"}),
        (lambda content: f"{SERIES},,\n", {"record"}),
        (lambda content: f"{SERIES}\n", {"record"}),
        (lambda content: "", {"record"}),
        (lambda content: row(content, "sha256") + "pebble_math/gone.py,,\n", {"record"}),
    ],
)
def test_record(judge, release, new_row, expected):
    wheel = release.wheels[LINUX]
    entries, record, content = wheel.entries(), f"{wheel.info}/RECORD", wheel.members[SERIES]
    entries[record] = entries[record].replace(
        row(content, "sha256").encode(), new_row(content).encode()
    )
    entries[f"{record}.jws"] = b"{}"
    assert rules(judge(release.files() | {wheel.filename: zipped(entries.items())})) == expected


@pytest.mark.parametrize("name", ["METADATA", "WHEEL", "RECORD"])
def test_required_members(judge, release, name):
    wheel = release.wheels[LINUX]
    entries = wheel.entries()
    del entries[f"{wheel.info}/{name}"]
    assert "dist-info" in rules(judge(release.files() | {wheel.filename: zipped(entries.items())}))


@pytest.mark.parametrize(
    ("platform", "name", "expected"),
    [
        (LINUX, "../notes.txt", {"unsafe-path"}),
        (LINUX, "/etc/notes.txt", {"unsafe-path"}),
        (LINUX, "C:/notes.txt", {"unsafe-path"}),
        (LINUX, "pebble_math/a\x07.txt", {"unsafe-path"}),
        (WINDOWS, "pebble_math\\notes.txt", {"unsafe-path", "record"}),
        (MAC, "pebble_math/CLI.py", {"name-collision"}),
        (LINUX, "pebble_math/CLI.py", set()),
        (LINUX, "pebble_math/./cli.py", {"name-collision"}),
        (LINUX, "pebble_math/cli.py/notes.txt", {"name-collision"}),
        (LINUX, "pebble_math-1.10.0.data/purelib/pebble_math/py.typed", {"name-collision"}),
        (WINDOWS, "pebble_math/aux.txt", {"name-collision"}),
        (WINDOWS, "pebble_math/12:00.txt", {"name-collision"}),
        (LINUX, "pebble_math/aux.txt", set()),
        (WINDOWS, "pebble_math/données 1..2.txt", set()),
        (LINUX, "pebble_math-1.10.0.data/bin/tool", {"dist-info"}),
        (LINUX, "pebble_math-1.10.0.data/data/share/notes.txt", set()),
        (LINUX, "pebble_math-1.9.0.dist-info/METADATA", {"dist-info"}),
        (LINUX, "pebble_math/_vendor/six-1.0.dist-info/METADATA", set()),
    ],
)
def test_member_names(judge, release, platform, name, expected):
    release.wheels[platform].members |= {"pebble_math/py.typed": b"", name: b"x = 1\n"}
    assert rules(judge(release)) == expected


@pytest.mark.parametrize(("mode", "expected"), [(0o230, {"file-mode"}), (0o600, set()), (0, set())])
def test_modes(judge, release, mode, expected):
    wheel = release.wheels[LINUX]
    files = release.files() | {wheel.filename: with_entry(wheel, external_attr=mode << 16)}
    assert rules(judge(files)) == expected


def test_hashes_in_hexadecimal_are_one_finding(judge, release, monkeypatch):
    monkeypatch.setattr("factory.digest", lambda content: hashlib.sha256(content).hexdigest())
    [finding] = judge(packed(release.sdist, release.wheels[LINUX])).findings
    assert (finding.rule, "hexadecimal" in finding.message) == ("record", True)


def test_a_link_in_a_wheel(judge, release):
    wheel = release.wheels[LINUX]
    files = release.files() | {wheel.filename: with_entry(wheel, external_attr=0o120777 << 16)}
    assert errors(judge(files)) == {("unsafe-path", wheel.filename)}


def test_packages_under_the_data_folder_count_as_installed(judge, release):
    wheel = release.wheels[LINUX]
    for name in [name for name in wheel.members if name.startswith("pebble_math/")]:
        wheel.rename(name, f"pebble_math-1.10.0.data/platlib/{name}")
    assert judge(release).findings == ()


@pytest.mark.parametrize(
    ("file", "old", "new", "rule"),
    [
        ("WHEEL", "manylinux_2_17", "linux", "wheel-file"),
        ("WHEEL", "Wheel-Version: 1.0", "Wheel-Version: 2.0", "wheel-file"),
        ("WHEEL", "Generator", "Build: 2\nGenerator", "wheel-file"),
        ("WHEEL", "Root-Is-Purelib: false\n", "", "wheel-file"),
        ("METADATA", "Version: 1.10.0", "Version: 1.9.0", "metadata-identity"),
        ("METADATA", "Name: pebble-math", "Name: other", "metadata-identity"),
        ("METADATA", "License-File: LICENSE", "License-File: COPYING", "license-file"),
        ("entry_points.txt", "cli:main", "console:main", "entry-point"),
        ("entry_points.txt", "cli:main", "cli:run", "entry-point"),
        ("entry_points.txt", "cli:main", "cli", "entry-point"),
        ("entry_points.txt", "pebble_math.cli", "elsewhere.cli", "entry-point"),
        ("entry_points.txt", " = ", ": ", "entry-point"),
        ("entry_points.txt", "pebble-math", "../pebble", "entry-point"),
        ("entry_points.txt", ".cli:main", ":add [fast]", None),
        ("entry_points.txt", ".cli:main", "._core:add", None),
        ("entry_points.txt", ":main", ":main\n[plugins]\na = pebble_math.Plugin", None),
        ("entry_points.txt", ":main", ":main\n[plugins]\na = pebble_math.gone", "entry-point"),
        ("WHEEL", "Tag: ", "Tag: cp27.", None),
        (
            "METADATA",
            "Name: pebble-math\nVersion: 1.10.0",
            "Name: Pebble.Math\nVersion: 1.10",
            None,
        ),
    ],
)
def test_files_of_the_dist_info_folder(judge, release, file, old, new, rule):
    wheel = release.wheels[LINUX]
    wheel.edit(file, old, new)
    assert errors(judge(release)) == ({(rule, wheel.filename)} if rule else set())


def test_license_file_before_metadata_2_4_is_left_alone_as_twine_drops_it(judge):
    wheel = Wheel(Project(), LINUX)
    wheel.edit("METADATA", "Metadata-Version: 2.4", "Metadata-Version: 2.1")
    wheel.edit("METADATA", "License-Expression", "License")
    wheel.rename(f"{wheel.info}/licenses/LICENSE", f"{wheel.info}/LICENSE")
    assert judge(packed(wheel)).ok


@pytest.mark.parametrize(
    ("platform", "python"),
    [
        (LINUX, f"cp{PY}-cp{PY}m"),
        (LINUX, f"cp{PY}-cp310"),
        (LINUX, "py3-abi3"),
        (None, f"cp{PY}-abi3"),
        (replace(MAC, tag="macosx_10_9_arm64"), ""),
    ],
)
def test_tags_that_no_installer_takes(judge, platform, python):
    assert "tag-unusable" in rules(judge(packed(Wheel(Project(), platform, python=python))))


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("pebble_math", "Pebble_Math", "file-name"),
        ("pebble_math-1.10.0.tar", "pebble-math-1.10.0.tar", "file-name"),
        ("1.10.0.tar", "1.10.00.tar", "file-name"),
        (".whl", " (1).whl", "file-name"),
        (".tar.gz", ".zip", "stray-file"),
        (".whl", ".WHL", "stray-file"),
    ],
)
def test_file_names(judge, old, new, rule):
    files = Release(platforms=[LINUX]).files()
    assert rule in rules(judge({name.replace(old, new): data for name, data in files.items()}))


def test_what_may_lie_beside_the_release(judge, release):
    beside = [".gitignore", "SHA256SUMS", f"{release.sdist.filename}.publish.attestation", "a.log"]
    report = judge(release.files() | dict.fromkeys(beside, b""))
    assert [(each.severity, each.file) for each in report.findings] == [("warning", "a.log")]


@pytest.mark.parametrize(
    ("first_line", "expected"),
    [
        ("#!python", set()),
        ("#!/usr/bin/env python3", set()),
        ("#!/opt/v/bin/python3.11", {"script"}),
    ],
)
def test_script_interpreters(judge, release, first_line, expected):
    release.wheels[LINUX].members["pebble_math-1.10.0.data/scripts/tool"] = (
        f"{first_line}\n".encode()
    )
    assert rules(judge(release)) == expected


@pytest.mark.parametrize(
    ("name", "kind", "target", "expected"),
    [
        ("other/file", tarfile.REGTYPE, "", {"sdist-layout"}),
        ("TOP/a/../../../file", tarfile.REGTYPE, "", {"sdist-layout"}),
        ("TOP/pipe", tarfile.FIFOTYPE, "", {"sdist-layout"}),
        ("TOP/link", tarfile.SYMTYPE, "/etc/passwd", {"unsafe-path"}),
        ("TOP/link", tarfile.SYMTYPE, "../outside", {"unsafe-path"}),
        ("TOP/docs/link", tarfile.SYMTYPE, "../README.rst", set()),
        ("TOP", tarfile.DIRTYPE, "", set()),
    ],
)
def test_sdist_entries(judge, release, name, kind, target, expected):
    entry = tarfile.TarInfo(name.replace("TOP", release.project.stem))
    entry.type, entry.linkname = kind, target
    release.sdist.specials.append(entry)
    assert rules(judge(release)) == expected


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("PKG-INFO", "sdist-layout"),
        ("LICENSE", "license-file"),
        ("pyproject.toml", "sdist-incomplete"),
        ("native/core.c", "sdist-incomplete"),
    ],
)
def test_what_an_sdist_must_hold(judge, release, name, rule):
    del release.sdist.members[name]
    assert errors(judge(release)) == {(rule, release.sdist.filename)}


def test_a_missing_readme_stops_every_backend_but_setuptools(judge, release):
    members = release.sdist.members
    del members["README.rst"]
    assert judge(release).ok
    members["pyproject.toml"] = members["pyproject.toml"].replace(
        b"setuptools.build_meta", b"mesonpy"
    )
    assert rules(judge(release)) == {"sdist-incomplete"}
