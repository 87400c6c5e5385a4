"""check against the previous release, in a folder or on an index."""

import random
import sys
import threading
from dataclasses import replace
from datetime import date
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from binaries import LINUX, LINUX_ARM, MAC, WINDOWS
from factory import HOST, Project, Release, Wheel, errors, packed, rules, write

from wheelgate._src.api.releases import Baseline
from wheelgate._src.base.errors import InputError
from wheelgate._src.check.rules.history import planned_losses
from wheelgate._src.check.stage import check
from wheelgate._src.smoke.stage import smoke

OLDER = Project(version="1.9.0")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A simple index on loopback: folder listings are all that it takes."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "index"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield folder / "pebble-math", f"http://127.0.0.1:{server.server_port}/"
    server.shutdown()
    server.server_close()


def test_a_dropped_platform(judge):
    before = Release(OLDER)
    report = judge(Release(platforms=[LINUX, LINUX_ARM, MAC]), previous=before)
    assert errors(report) == {("platform-dropped", before.wheels[WINDOWS].filename)}


def test_new_platforms_and_a_move_to_abi3_are_no_loss(judge):
    assert judge(Release(abi3=True), previous=Release(OLDER, [LINUX, MAC])).findings == ()


def test_a_newer_glibc_warns(judge):
    release = Release(platforms=[replace(LINUX, tag="manylinux_2_28_x86_64")])
    report = judge(release, previous=Release(OLDER, [LINUX]))
    assert [(each.rule, each.severity) for each in report.findings] == [
        ("platform-dropped", "warning")
    ]


def test_a_python_may_be_dropped_only_with_requires_python(judge):
    before = packed(Wheel(OLDER, LINUX), Wheel(OLDER, LINUX, python="cp310-cp310"))
    assert judge(Release(), previous=before).ok
    still_claimed = Release(Project(requires_python=">=3.10"))
    assert rules(judge(still_claimed, previous=before)) == {"platform-dropped"}


def test_leaving_abi3_drops_the_later_pythons(judge):
    report = judge(Release(), previous=Release(OLDER, abi3=True))
    assert report.ok
    assert rules(report, "warning") == {"platform-dropped"}


@pytest.mark.parametrize(
    ("name", "is_break"), [("plot.py", True), ("_plot.py", False), ("tests/a.py", False)]
)
def test_a_dropped_module(judge, release, name, is_break):
    report = judge(release, previous=Release(replace(OLDER, changed={name: ""})))
    assert ("module-dropped" in rules(report)) == is_break != report.ok


@pytest.mark.parametrize(
    ("old", "target", "severity"),
    [
        ("cp311-cp311-manylinux2014_x86_64", "cp311-manylinux_x86_64", None),
        ("cp311-cp311-macosx_11_0_arm64", "cp311-macosx_universal2", None),
        ("cp310-cp310-win32", "cp311-win_amd64", None),
        ("cp38-abi3-win32", "cp311-win32", None),
        ("cp311-abi3-win32", "cp312-win32", "warning"),
        ("cp311-abi3-win32", "cp312-win_amd64", "error"),
        ("py3-none-win32", "cp313-win32", None),
        ("py3-none-any", "cp313-win32", None),
        ("cp312-cp312-win32", "cp311-win32", "warning"),
        ("cp311-cp311-win32", "cp312-win32", "error"),
        ("cp314-cp314t-win32", "cp314-win32", "error"),
        ("cp311-cp311-musllinux_1_2_x86_64", "cp311-manylinux_x86_64", "error"),
    ],
)
def test_losses_are_told_from_targets_before_a_build(old, target, severity):
    files = [f"a-1-{old}.whl", "a-1.tar.gz", "a-1.egg"]
    found = [(each.file, each.severity) for each in planned_losses(files, [target], ">=3.11")]
    assert found == ([(files[0], severity)] if severity else [])


@pytest.mark.parametrize(
    ("old", "new", "fitting"),
    [
        ("1.9.0", "1.9.1", "2.0.0"),
        ("1.9", "1.10", "2.0"),
        ("1.9.0", "2.0.0rc1", None),
        ("2.0.0rc1", "2.0.0", None),
        ("0.9.3", "0.9.4", "0.10.0"),
        ("0.9.3", "0.10.0", None),
        ("0.0.3", "0.0.4", None),
        ("2999.4.0", "2999.4.1", "2999.5.0"),
        ("2024.4.0", "2024.5.0", None),
        (f"{date.today():%y}.1.0", f"{date.today():%y}.2.0", None),
    ],
)
def test_a_break_needs_a_version_that_announces_it(judge, old, new, fitting):
    before = Project(old, changed={"plot.py": "", "shapes.py": "def area(): ..."})
    after = Project(new, changed={"shapes.py": "import os"})
    report = judge(Release(after, [LINUX]), previous=Release(before, [LINUX]))
    assert [each.member for each in report.findings] == [
        "pebble_math/plot.py",
        "pebble_math.shapes.area",
    ]
    assert report.ok == (fitting is None)
    assert all(f"as {fitting}." in each.fix for each in report.errors)


def test_data_that_the_code_still_names(judge):
    reader = {"_load.py": "NAME = 'table.json'"}
    before = Release(replace(OLDER, changed=reader | {"table.json": "", "old.json": ""}), [LINUX])
    [finding] = judge(Release(Project(changed=reader), [LINUX]), previous=before).findings
    assert (finding.rule, finding.member) == ("data-missing", "pebble_math/table.json")


def test_an_archived_project(tmp_path, index):
    folder, url = index
    files = Release(OLDER, [LINUX]).files()
    links = "".join(f'<a href="{name}">{name}</a>' for name in files)
    page = f'<meta name="pypi:project-status" content="archived">{links}'
    write(folder, files | {"index.html": page.encode()})
    dist = write(tmp_path / "dist", Release(platforms=[LINUX]).files())
    assert rules(check(dist, previous="latest", index_url=url)) == {"project-closed"}


def test_a_jump_in_size(judge, release):
    release.wheels[MAC].members["pebble_math/noise.bin"] = random.Random(0).randbytes(200_000)
    [finding] = judge(release, previous=Release(OLDER)).findings
    assert (finding.rule, finding.file) == ("size-jump", release.wheels[MAC].filename)


def test_the_version_must_rise(judge, release):
    assert rules(judge(release, previous=release), "warning") == {"version-order"}


def test_versions_on_an_index(tmp_path, index):
    folder, url = index
    dist = write(tmp_path / "dist", Release(platforms=[LINUX]).files())
    assert check(dist, previous="latest", index_url=url).ok  # a first release
    write(folder, Release(Project(version="1.8.0"), [LINUX]).files())
    write(folder, Release(replace(OLDER, changed={"plot.py": ""})).files())
    assert check(dist, previous="1.8", index_url=url).ok
    assert rules(check(dist, previous="latest", index_url=url)) >= {
        "platform-dropped",
        "module-dropped",
    }
    with pytest.raises(InputError, match=r"no pebble-math 0\.1"):
        check(dist, previous="0.1", index_url=url)


def test_an_unusable_previous_is_not_a_pass(tmp_path, release, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dist = write(tmp_path / "dist", release.files())
    with pytest.raises(InputError, match="neither a folder"):
        check(dist, previous="no such folder")
    with pytest.raises(InputError, match="whole http or https URL"):
        check(dist, previous="1.9.0", index_url="not a URL")


def test_a_real_release_may_offer_more_on_one_platform(tmp_path, index):
    folder, url = index
    before, after = Release(OLDER, [LINUX, WINDOWS]), Release(platforms=[LINUX, WINDOWS])
    for release in (before, after):
        release.wheels[WINDOWS].members["pebble_math/registry.py"] = b"def read(): ..."
    write(folder, before.files())
    dist = write(tmp_path / "dist", after.files())
    assert check(dist, previous=Baseline("latest", url, is_implied=True)).ok


def test_a_wheel_that_the_index_has_lost_refuses_no_real_release(tmp_path, index):
    folder, url = index
    links = "".join(f'<a href="{name}">{name}</a>' for name in Release(OLDER, [LINUX]).files())
    write(folder, {"index.html": links.encode()})
    dist = write(tmp_path / "dist", Release(platforms=[LINUX]).files())
    report = check(dist, previous=Baseline("latest", url, is_implied=True))
    assert [(each.rule, each.severity) for each in report.findings] == [
        ("api-not-compared", "warning")
    ]
    with pytest.raises(InputError, match="Cannot download"):
        check(dist, previous="latest", index_url=url)


@pytest.mark.skipif(sys.platform != "linux", reason="the sample runs on Linux only")
def test_smoke_runs_no_wheel_of_a_stranger_who_holds_the_name(tmp_path, index):
    folder, url = index
    stranger = Wheel(OLDER, None)
    stranger.edit("METADATA", "Summary: ", "Summary: Another. ")
    write(folder, packed(stranger))
    dist = write(tmp_path / "dist", packed(Wheel(Project(), HOST)))
    [finding] = smoke(dist, pythons=[[sys.executable]], previous="latest", index_url=url).findings
    assert (finding.severity, "somebody else's" in finding.message) == ("warning", True)
