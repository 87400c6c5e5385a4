"""What `publish` decides without uploading. Nothing here contacts PyPI or TestPyPI."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from faulty_index import TOKEN
from packaging.version import Version
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelgate import InputError, Settings, SettingsError
from wheelgate._src.evidence.records import BuildRecord, read_record
from wheelgate._src.indexes.client import Held
from wheelgate._src.indexes.repository import find_repository
from wheelgate._src.project.git import Checkout
from wheelgate._src.project.tags import TagScheme, infer_scheme
from wheelgate._src.publish import preflight
from wheelgate._src.publish.files import File
from wheelgate._src.publish.mode import real_repository, require_targets

WHEEL = File(Path("tiny-1.0-py3-none-any.whl"), "a" * 64, 10)
SDIST = File(Path("tiny-1.0.tar.gz"), "b" * 64, 10)
UPLOAD = "http://127.0.0.1:1/"


@pytest.fixture(autouse=True)
def no_pypirc(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def record(file, **fields):
    return BuildRecord(file=file.name, sha256=file.sha256, builder="build", tools={}, **fields)


def verdicts(findings):
    return [(each.rule, each.severity) for each in findings]


@pytest.mark.parametrize(
    ("tags", "pushed", "built_at", "refused"),
    [
        ([], None, "older", False),
        (["v1.0.0"], None, "head", False),
        (["v1.0rc1", "v1.0"], None, "head", False),
        (["other-v2.0", "very-good"], None, "head", False),
        (["v1.1"], None, "head", True),
        (["v1.0"], None, "older", True),
        (["v1.0", "v1.1"], "v1.1", "head", True),
        (["v1.0"], "v1.x", "head", True),
    ],
)
def test_a_tag_must_name_the_version_and_the_commit(monkeypatch, tags, pushed, built_at, refused):
    if pushed:
        monkeypatch.setenv("GITHUB_REF_TYPE", "tag")
        monkeypatch.setenv("GITHUB_REF_NAME", pushed)
    checkout = Checkout("head", tuple(tags), ())

    findings = preflight.judge_source(
        Version("1.0"), TagScheme(("v",)), checkout, record(SDIST, commit=built_at)
    )

    assert verdicts(findings) == [("publish-tag", "error")] * refused


@pytest.mark.parametrize(
    ("tags", "is_at_top", "version", "next_tag"),
    [
        (["1.4.3"], True, "1.4.3", "2.0"),
        (["V1.4.3"], True, "1.4.3", "V2.0"),
        (["release/1.4.3", "v1.0"], True, "1.4.3", "release/2.0"),
        (["rel_1_4_3"], True, "1.4.3", "rel_2.0"),
        (["Py3_DNS-1.4.3rc1"], True, "1.4.3rc1", "Py3_DNS-2.0"),
        (["py3-dns/v1.4.3", "v9.0"], False, "1.4.3", "py3-dns/v2.0"),
        (["py3-dns==1.4.3"], False, "1.4.3", "py3-dns==2.0"),
        (["pd-1.4.3", "pd-1.4.2"], True, "1.4.3", "pd-2.0"),
        (["v1.4.3"], False, "1.4.3", "v2.0"),
        # Other projects' tags, and those that are no versions.
        (["v9.0", "py3-dns-1.0"], False, None, "py3-dns-2.0"),
        (["py3-dns-tools-9.0", "v1.0"], True, None, "v2.0"),
        (["other-9.0"], False, None, "v2.0"),
        (["build-42", "nightly-2026-01-02"], True, None, "v2.0"),
    ],
)
def test_the_prefix_is_inferred_from_the_repositorys_tags(tags, is_at_top, version, next_tag):
    scheme = infer_scheme(tags, "py3-dns", is_at_top)

    assert scheme.version_of(tags[0]) == (version and Version(version))
    assert scheme.tag_of(Version("2.0")) == next_tag


def test_changes_that_were_built_and_then_undone_are_refused():
    built = record(SDIST, commit="head", uncommitted=("src/debug.py",))

    [finding] = preflight.judge_source(
        Version("1.0"), TagScheme(("v",)), Checkout("head", (), ()), built
    )

    assert "src/debug.py" in finding.message


@pytest.mark.parametrize(("source", "refused"), [(SDIST.sha256, False), ("c" * 64, True)])
def test_a_wheel_must_come_from_the_releases_sdist(source, refused):
    records = {WHEEL.name: record(WHEEL, sdist_sha256=source)}
    findings = preflight.judge_lineage([WHEEL, SDIST], records)
    assert verdicts(findings) == [("publish-other-source", "error")] * refused


@pytest.mark.parametrize(
    ("size", "days", "is_pypi", "expected"),
    [
        (800, 10, True, []),
        (900, 0, True, [("publish-quota", "warning")]),
        (995, 0, True, [("publish-quota", "error")]),
        (0, 13, True, [("publish-late", "warning")]),
        (0, 15, True, [("publish-late", "error")]),
        (995, 15, False, [("publish-quota", "warning"), ("publish-late", "warning")]),
    ],
)
def test_limits_warn_when_near_and_refuse_where_they_are_certain(size, days, is_pypi, expected):
    uploaded = datetime.now(UTC) - timedelta(days=days)
    held = {WHEEL.name: Held(WHEEL.sha256, Version("1.0.0"), size, uploaded)}

    assert verdicts(preflight.judge_room([WHEEL, SDIST], held, 1000, is_pypi)) == expected
    assert not list(preflight.judge_room([WHEEL], held, 1000, is_pypi))


def test_the_indexes_of_pypi_and_testpypi_are_known_and_get_no_login(monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", TOKEN)

    pypi, test = find_repository("PyPI"), find_repository("testpypi")

    assert pypi.index_url == PYPI_SIMPLE_ENDPOINT
    assert test.index_url == test.upload_url.replace("legacy", "simple")
    assert (pypi.reading.login, test.reading.login) == (None, None)
    assert TOKEN not in repr(pypi)


def test_a_login_goes_only_to_the_uploads_own_host(monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", TOKEN)

    assert find_repository(UPLOAD, f"{UPLOAD}simple/").reading.login.password == TOKEN
    assert find_repository(UPLOAD, "http://127.0.0.1:2/simple/").reading.login is None


@pytest.mark.parametrize(
    ("name", "index_url", "targets", "message"),
    [
        ("nowhere", None, [], "Missing 'nowhere' section"),
        (UPLOAD, None, [], "Pass --index-url"),
        (UPLOAD, f"me:{TOKEN}@127.0.0.1:1/simple", [], "whole http or https URL"),
        (f"ftp://me:{TOKEN}@127.0.0.1:1/", UPLOAD, [], "whole http or https URL"),
        (UPLOAD, UPLOAD, ["cp311-*"], "needs every target"),
    ],
)
def test_an_unusable_repository_gets_a_cause(name, index_url, targets, message):
    with pytest.raises(InputError, match=message) as raised:
        real_repository(name, index_url, targets)
    assert TOKEN not in str(raised.value)


def test_only_platform_wheels_need_the_targets_written_out():
    require_targets(Settings(), [WHEEL.name, SDIST.name])
    with pytest.raises(SettingsError, match="needs `targets`"):
        require_targets(Settings(), [WHEEL.name, "tiny-1.0-cp312-abi3-win_amd64.whl"])


def test_a_stored_build_record_of_format_1_opens_whole():
    assert read_record(Path(__file__).with_name("samples"), SDIST.sha256) == BuildRecord(
        file="tiny-1.0.tar.gz",
        sha256=SDIST.sha256,
        builder="build",
        tools={"setuptools": "80.9.0"},
        commit="c" * 40,
        uncommitted=("src/native.c",),
    )


def test_a_stored_build_record_of_format_2_has_its_packages():
    [package] = read_record(Path(__file__).with_name("samples"), "d" * 64).packages
    assert (package.name, package.sha256, package.role) == ("yaml", "e" * 64, "bundled")


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "not a build record"), ("[]", "not a build record"), ('{"format": 3}', "newer")],
)
def test_an_unreadable_build_record_gets_a_cause(tmp_path, content, message):
    (tmp_path / "builds").mkdir()
    (tmp_path / "builds" / f"{SDIST.sha256}.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_record(tmp_path, SDIST.sha256)
