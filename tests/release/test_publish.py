"""`wheelgate publish` against a real pypiserver, through a proxy that plays faults.

Each test ends with the exact release on the index or a clear refusal, and no token in sight.
"""

import base64
import hashlib
import http.client
import json
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from faulty_index import (
    LOGIN,
    TOKEN,
    answers,
    arrives_then,
    fails_with,
    passes,
    resets,
    without_digests,
)
from release_kit import HERE, WHEELGATE, Project

from wheelgate._src.indexes.server import HOST, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux wheels")

SDIST = "tiny-1.0.tar.gz"


@pytest.fixture(scope="module")
def smoked(tmp_path_factory, isolated):
    """Two wheels and their sdist, committed, built and run."""
    project = Project.tiny(tmp_path_factory.mktemp("smoked"))
    project.append("pyproject.toml", f'targets = ["{HERE}"]')
    project.commit()
    project.build("--into", "dist")
    project.build("--into", "dist", "--from-sdist", "dist", env={"TINY_ABI3": "1"})
    project.wheelgate("smoke", "dist", "--no-sdist", "--python", sys.executable)
    return project


@pytest.fixture
def project(smoked, tmp_path):
    return Project.copied(smoked.folder, tmp_path)


def publish(project, *arguments, env=LOGIN, expect=0):
    result = project.wheelgate("publish", "dist", "--json", *arguments, env=env, expect=expect)
    written = [
        *project.folder.glob(".wheelgate/logs/*.*[gn]"),
        *project.folder.glob(".wheelgate/manifest/*"),
    ]
    seen = result.text + "".join(each.read_text() for each in written)
    assert TOKEN not in seen
    assert base64.b64encode(f"__token__:{TOKEN}".encode()).decode() not in seen
    return result


def names(project):
    """In the order of upload."""
    return [*sorted(each.name for each in project.folder.glob("dist/*.whl")), SDIST]


def add_comment(wheel):
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.comment = b"other bytes"


def test_a_release_arrives_whole_with_the_sdist_last_and_only_once(project, index):
    attested = names(project)[0]
    (project / f"dist/{attested}.publish.attestation").write_text('{"statement": "signed"}')
    # twine would let this variable overrule the command line.
    astray = {"TWINE_REPOSITORY_URL": f"{index.url}astray/"}

    result = publish(project, *index.options, env=LOGIN | astray)

    assert index.uploads == names(project)
    assert index.held == project.digests("dist")
    assert [b'"statement": "signed"' in each for each in index.bodies] == [True, False, False]
    assert result.report["install"] == f"pip install --index-url {index.url}simple/ tiny==1.0"

    index.page_faults += [without_digests] * 2
    assert publish(project, *index.options).statuses == ["already there"] * 3
    assert index.uploads == names(project)


@pytest.mark.parametrize("sent", [1, 2, 3])
def test_after_a_kill_the_same_command_sends_only_what_is_missing(
    project, index, sent, monkeypatch
):
    dead = threading.Event()

    def kills(exchange):
        first.kill()
        resets(exchange)
        dead.set()

    index.upload_faults += [*[passes] * (sent - 1), arrives_then(kills)]
    for name, value in LOGIN.items():
        monkeypatch.setenv(name, value)
    command = [*WHEELGATE, "publish", "dist", "--quiet", *index.options]
    with subprocess.Popen(command, cwd=project.folder) as first:
        assert first.wait() == -9
    assert dead.wait(60)
    assert len(index.held) == sent

    result = publish(project, *index.options)

    assert result.statuses == ["already there"] * sent + ["uploaded"] * (3 - sent)
    assert index.uploads == names(project)
    assert index.held == project.digests("dist")


@pytest.mark.parametrize(
    "faults",
    [
        pytest.param([fails_with(503)] * 3, id="5xx"),
        pytest.param([passes, fails_with(429), fails_with(429)], id="429"),
        pytest.param([resets, passes, arrives_then(resets)], id="resets, before and after arrival"),
        pytest.param([arrives_then(fails_with(502))], id="5xx after arrival"),
    ],
)
def test_transient_faults_are_outwaited(project, index, faults):
    index.upload_faults += faults
    index.page_faults += [fails_with(503), resets]

    publish(project, *index.options)

    assert not index.upload_faults
    assert index.held == project.digests("dist")


def test_a_lasting_fault_stops_before_the_sdist(project, index):
    index.upload_faults += [passes, *[fails_with(500)] * 100]

    result = publish(project, *index.options, "--patience", "0", expect=1)

    assert result.errors == {"publish-upload"}
    assert "500" in result.report["findings"][-1]["message"]
    assert result.statuses == ["uploaded", "not sent", "not sent"]
    assert list(index.held) == names(project)[:1]


@pytest.mark.parametrize(
    "login", [LOGIN | {"TWINE_USERNAME": "stranger"}, {}], ids=["wrong", "none"]
)
def test_bad_credentials_are_refused_at_once(project, index, login):
    result = publish(project, *index.options, env=login, expect=1)

    assert "TWINE_PASSWORD" in result.report["findings"][-1]["fix"]
    assert len(index.uploads) == (1 if login else 0)
    assert not index.held


@pytest.mark.parametrize("place", ["pypirc", "url"])
def test_credentials_from_other_places_work_and_stay_hidden(project, index, tmp_path, place):
    section = (
        f"[ours]\r\nrepository = {index.url}\r\nusername = __token__\r\npassword = {TOKEN}\r\n"
    )
    (tmp_path / ".pypirc").write_text(f"[distutils]\r\nindex-servers = ours\r\n{section}")
    name = "ours" if place == "pypirc" else index.url.replace("//", f"//__token__:{TOKEN}@")
    index.upload_faults.append(fails_with(500))
    env = {"HOME": str(tmp_path), "WHEELGATE_INDEX_URL": f"{index.url}simple/"}

    publish(project, "--repository", name, env=env)

    assert index.held == project.digests("dist")


def test_a_name_held_with_other_bytes_stops_everything(project, index):
    (index.folder / SDIST).write_bytes(b"an earlier release")

    result = publish(project, *index.options, expect=1)

    assert result.errors == {"publish-name-held"}
    assert not index.uploads


def test_other_bytes_behind_a_stale_page_are_never_taken_for_ours(project, index):
    (index.folder / names(project)[0]).write_bytes(b"an earlier release")
    index.page_faults += [answers(404)] * 2

    assert publish(project, *index.options, expect=1).errors == {"publish-name-held"}
    assert SDIST not in index.held


def test_a_file_changed_after_its_smoke_test_is_refused(project, index):
    add_comment(project / "dist" / names(project)[1])

    result = publish(project, *index.options, "--allow-not-run", expect=1)

    assert result.errors == {"publish-changed"}
    assert not index.uploads


def test_a_file_changed_during_the_uploads_is_not_sent(project, index):
    def tampers(exchange):
        add_comment(project / "dist" / names(project)[1])
        passes(exchange)

    index.upload_faults.append(tampers)

    assert publish(project, *index.options, expect=1).errors == {"publish-changed"}
    assert index.uploads == names(project)[:1]


def test_wheels_that_nobody_ran_need_a_flag(project, index):
    shutil.rmtree(project / ".wheelgate/receipts")

    assert publish(project, *index.options, expect=1).errors == {"publish-not-run"}
    publish(project, *index.options, "--allow-not-run", "--dry-run")
    assert not index.uploads


def test_a_real_release_needs_every_target_and_a_rehearsal_does_not(project, index):
    project.edit("pyproject.toml", "targets = [", 'targets = ["cp312-win_amd64", ')
    project.commit()

    assert "cp312-win_amd64" in publish(project, *index.options, expect=1).stdout
    assert not index.uploads
    publish(project, "--dry-run")
    publish(project, "--dry-run", "--targets", "all", expect=1)


def test_uncommitted_changes_and_a_wrong_tag_are_refused(project, index):
    project.git("tag", "v1.1")
    project.append("src/native.c", "// forgotten")

    result = publish(project, *index.options, expect=1)

    assert result.errors == {"publish-tag", "publish-uncommitted"}
    assert not index.uploads


def test_a_dry_run_writes_the_sums_and_the_manifest(project, index):
    project.git("tag", "v1.0")

    assert publish(project, *index.options, "--dry-run").statuses == ["would upload"] * 3

    assert not index.uploads
    sums = "../.wheelgate/manifest/SHA256SUMS"
    subprocess.run(["sha256sum", "--check", "--strict", sums], cwd=project / "dist", check=True)
    manifest = json.loads((project / ".wheelgate/manifest/manifest.json").read_text())
    assert manifest["commit"] == project.git("rev-parse", "HEAD")
    assert {each["name"]: each["sha256"] for each in manifest["files"]} == project.digests("dist")
    wheel = manifest["files"][0]
    assert wheel["builder"] in ("host", "zig")
    assert {"setuptools", "auditwheel", "python"} <= wheel["tools"].keys()
    assert wheel["smoke"] == "passed"
    assert wheel["ran_on"]
    # What reads a manifest of format 1 finds every field, with its type.
    sample = json.loads(Path(__file__).with_name("samples").joinpath("manifest.json").read_text())
    for old, new in [(sample, manifest), (sample["files"][0], wheel)]:
        assert {key: type(new[key]) for key in old} == {key: type(old[key]) for key in old}


def test_a_near_quota_and_a_late_release_are_warned_of(project, index):
    project.append("pyproject.toml", '[tool.wheelgate.index]\nmax-project-size = "10 MB"')
    project.commit()
    earlier = {
        "filename": "tiny-1.0-cp311-abi3-win_amd64.whl",
        "url": "elsewhere",
        "hashes": {"sha256": hashlib.sha256().hexdigest()},
        "size": 9_500_000,
        "upload-time": (datetime.now(UTC) - timedelta(days=12)).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    page = json.dumps({"meta": {"api-version": "1.1"}, "name": "tiny", "files": [earlier]})
    kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
    index.page_faults.append(answers(200, kind, page.encode()))

    findings = publish(project, *index.options, "--dry-run").report["findings"]

    assert {"publish-quota", "publish-late", "publish-stranger"} <= {f["rule"] for f in findings}


def test_staging_and_reading_back_serve_another_uploader(project, index):
    first, *rest = names(project)
    shutil.copy(project / "dist" / first, index.folder)

    publish(project, *index.options, "--stage", "staged")
    assert sorted(project.digests("staged")) == sorted(rest)
    assert not index.uploads

    early = publish(project, *index.options, "--read-back", "--patience", "0", expect=1)
    assert early.errors == {"publish-not-listed"}

    shutil.copytree(project / "staged", index.folder, dirs_exist_ok=True)
    index.page_faults += [answers(404), fails_with(502), answers(404)]
    assert publish(project, *index.options, "--read-back").statuses == ["verified"] * 3


def test_an_index_that_cannot_be_read_gets_no_upload(project, index):
    index.page_faults.append(fails_with(401))

    assert "Cannot read the index" in publish(project, *index.options, expect=2).stderr
    assert not index.uploads


def test_an_idle_connection_does_not_hold_up_the_index(tmp_path):
    with serving(tmp_path) as port, socket.create_connection((HOST, port)):
        client = http.client.HTTPConnection(HOST, port, timeout=60)
        client.request("GET", "/simple/")
        assert client.getresponse().status == 200
        client.close()
