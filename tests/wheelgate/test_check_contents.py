"""check on what an archive holds that it should not."""

import base64
import random
import string

import pytest
from binaries import EXTENSION, LINUX, WINDOWS, extension
from factory import Project, Release, errors, rules

# Put together here, so that no scanner takes this file for a leak.
LABEL = " ".join(["RSA", "PRIVATE", "KEY"])
BODY = base64.encodebytes(b"This is not a real key. " * 16).decode()
KEY = f"-----BEGIN {LABEL}-----\n{BODY}-----END {LABEL}-----\n"
NOISE = "".join(random.Random(0).choices(string.ascii_letters, k=80))


@pytest.mark.parametrize(
    ("name", "rule", "severity"),
    [
        ("tests/test_add.py", "top-level", "error"),
        ("docs/index.rst", "top-level", "error"),
        ("build/lib/pebble_math/notes.txt", "top-level", "error"),
        ("setup.py", "top-level", "error"),
        ("README.md", "top-level", "warning"),
        ("pebble_math/.git/config", "leftover", "error"),
        ("__editable__.pebble_math-1.10.0.pth", "leftover", "error"),
        ("pebble_math/__pycache__/cli.cpython-311.pyc", "leftover", "warning"),
        ("pebble_math/core.o", "leftover", "warning"),
        ("pebble_math/.DS_Store", "leftover", "warning"),
        ("pebble_math/tests/data.txt", None, None),
        ("pebble_math/protein.pdb", None, None),
        ("pebble_math.pth", None, None),
    ],
)
def test_unwanted_files(judge, name, rule, severity):
    release = Release(platforms=[LINUX])
    release.wheels[LINUX].members[name] = b"#" * 2000
    found = {(each.rule, each.severity) for each in judge(release).findings if each.member}
    assert found == ({(rule, severity)} if rule else set())


@pytest.mark.parametrize(
    ("name", "text", "severity"),
    [
        ("deploy_key", KEY, "error"),
        ("key.pem", KEY.replace("\n", "\r\n"), "error"),
        ("old.pem", KEY.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\n\n", 1), "error"),
        ("account.json", repr({"private_key": KEY}), "error"),
        ("_upload.py", f"TOKEN = 'pypi-Ag{NOISE}'", "error"),
        ("tests/_upload.py", f"TOKEN = 'ghp_{NOISE[:36]}'", "error"),
        ("_bucket.py", f"KEY = 'AKIA{NOISE[:16].upper()}'", "error"),
        (".pypirc", "[pypi]\nusername = me\npassword = correct-horse\n", "error"),
        (".env", "DEBUG=1\nAPI_TOKEN=correct-horse\n", "error"),
        ("tests/server.key", KEY, "warning"),
        ("_pem.py", f"HEADER = '-----BEGIN {LABEL}-----'\nFOOTER = '-----END {LABEL}-----'", None),
        ("cacert.pem", KEY.replace(LABEL, "CERTIFICATE"), None),
        ("_help.py", "KEY = 'AKIA" + "IOSFODNN7EXAMPLE'", None),
        (".env", "DEBUG=1\nAPI_TOKEN=${API_TOKEN}\n", None),
        (".env.example", "API_TOKEN=correct-horse\n", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_secrets(judge, name, text, severity):
    release = Release(Project(changed={name: text}), [LINUX])
    report = judge(release)
    expected = {("secret", severity, file) for file in release.files() if severity}
    assert {(each.rule, each.severity, each.file) for each in report.findings} == expected
    assert not any(secret in str(report) for secret in (NOISE[:16], BODY[:16], "correct-horse"))


@pytest.mark.parametrize(
    ("where", "name", "severity"),
    [
        ("wheel", "pebble_math/word_vectors.bin", "error"),
        ("wheel", "pebble_math/tests/pointer.bin", "warning"),
        ("sdist", "src/pebble_math/weights.bin", "error"),
        ("sdist", "vendor/libhelper.a", "error"),
        ("sdist", "logo.png", "warning"),
        ("sdist", "docs/logo.png", None),
    ],
)
def test_lfs_pointers(judge, where, name, severity):
    release = Release(platforms=[LINUX])
    pointer = f"version https://git-lfs.github.com/spec/v1\r\noid sha256:{'a' * 64}\r\nsize 9\r\n"
    (release.sdist if where == "sdist" else release.wheels[LINUX]).members[name] = pointer.encode()
    found = [
        each.severity for each in judge(release).findings if each.rule == "lfs-pointer-shipped"
    ]
    assert found == ([severity] if severity else [])


@pytest.mark.parametrize(
    ("requirement", "is_secret"),
    [
        ("a @ https://me:correct-horse@example.org/a.zip", True),
        ("a >= https://me:correct/@horse@example.org/a.zip", True),
        ("a @ git+https://correct-horse-battery-staple@example.org/a", True),
        ("a @ git+ssh://git@example.org:22/a.git@v1", False),
        ("a @ https://me:${TOKEN}@example.org/a.zip", False),
    ],
)
def test_a_login_in_a_dependencys_url_is_refused_and_never_shown(judge, requirement, is_secret):
    report = judge(Release(Project(dependencies=(requirement,)), [LINUX]))
    assert ("secret" in rules(report)) == is_secret
    assert "horse" not in str(report)


def test_obfuscated_modules(judge):
    source = "__pyarmor" + "__(__name__, __file__, b'...')"
    assert rules(judge(Release(Project(changed={"_paid.py": source})))) == {"obfuscated"}


def test_debug_information(judge, release, monkeypatch):
    linux, windows = release.wheels[LINUX], release.wheels[WINDOWS]
    linux.members[linux.extension] = extension(LINUX.target, EXTENSION, "-g")
    windows.members["pebble_math/_core.pdb"] = bytes(2000)
    assert judge(release).findings == ()  # too little to matter
    monkeypatch.setattr("wheelgate._src.check.rules.contents._NOTABLE_DEBUG_SIZE", 1000)
    found = {(each.rule, each.severity, each.file) for each in judge(release).findings}
    assert found == {("debug-symbols", "warning", each.filename) for each in (linux, windows)}


@pytest.mark.parametrize(
    ("entry", "remaining"),
    [
        ("top-level", []),
        ("top-level:*win*", [LINUX]),
        ("top-level: tests/*", []),
        ("size", [LINUX, WINDOWS]),
    ],
)
def test_ignore(judge, release, entry, remaining):
    for platform in (LINUX, WINDOWS):
        release.wheels[platform].members["tests/data.txt"] = b""
    expected = {("top-level", release.wheels[each].filename) for each in remaining}
    assert errors(judge(release, ignore=(entry,))) == expected
