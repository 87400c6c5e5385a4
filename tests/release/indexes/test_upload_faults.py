"""Whatever goes wrong, the index is the judge of what arrived, and the user sees a table of it."""

import os
import shutil
import signal
import sys
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from factory import contents, write
from faulty_index import LOGIN, answers, arrives_then, fails_with, passes, resets, stalls
from stand_ins import KINDS, Registry

from wheelgate._src.indexes.patience import asked_pause

FIRST_READ = [passes]


@pytest.fixture(autouse=True)
def logged_in(variables):
    variables(**LOGIN)


@pytest.fixture
def pauses(monkeypatch):
    """Those of `Patience`, on a clock that nothing else moves."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    monkeypatch.setattr("wheelgate._src.indexes.patience.time", clock := Clock())
    return clock


@pytest.mark.parametrize("kind", list(KINDS)[:4])
def test_the_refusal_of_a_second_copy_is_no_failure(start, publish, files, kind):
    index = start(Registry(KINDS[kind]))
    index.upload_faults.append(arrives_then(fails_with(502)))
    index.page_faults += [*FIRST_READ, answers(404), answers(404)]  # the page is stale

    assert publish(index.repository).statuses == ["uploaded"] * 2

    wheel, sdist = files
    assert index.uploads == [wheel, wheel, sdist]
    assert index.files == files


def test_no_second_copy_goes_while_the_index_shows_the_first(nexus, publish, files):
    nexus.upload_faults.append(arrives_then(fails_with(500)))

    publish(nexus.repository)

    assert nexus.uploads == list(files)


def test_a_copy_that_is_never_listed_brings_no_advice_on_the_login(start, publish, files, pauses):
    index = start(Registry(KINDS["Artifactory"]))
    index.files |= files
    index.page_faults += [answers(404)] * 50

    result = publish(index.repository, expect=1)

    assert result.statuses == ["unconfirmed", "not sent"]
    assert "TWINE_PASSWORD" not in result.stdout
    assert sum(pauses) == 660


def test_a_plain_refusal_is_final_and_shows_the_servers_words(nexus, publish, pauses):
    page = b"<html><head><style>p {}</style></head><body><p>Too\nlarge</p></body></html>"
    nexus.upload_faults.append(answers(413, {}, page))

    result = publish(nexus.repository, expect=1)

    assert "\nToo large\n" in result.report["findings"][-1]["message"]
    assert (result.statuses, pauses) == (["not sent"] * 2, [])


def test_a_redirect_is_not_followed_nor_taken_for_success(nexus, publish):
    nexus.upload_faults.append(answers(307, {"Location": nexus.repository}))

    assert "It redirects to" in publish(nexus.repository, expect=1).stdout
    assert not nexus.files


def test_a_stalled_upload_ends_with_the_patience(nexus, publish, files, monkeypatch, pauses):
    monkeypatch.setattr("wheelgate._src.publish.transfer._SHORTEST_SILENCE", 1)
    nexus.upload_faults += [arrives_then(stalls), stalls]

    result = publish(nexus.repository, "--patience", "1", expect=1)

    assert result.statuses == ["uploaded", "not sent"]
    assert "timed out" in result.report["findings"][-1]["message"]
    assert nexus.uploads == list(files)


def test_retry_after_is_obeyed_in_uploads_and_reads(nexus, publish, files, pauses):
    nexus.page_faults.append(answers(503, {"Retry-After": "70"}))
    nexus.upload_faults.append(answers(429, {"Retry-After": "120"}))

    publish(nexus.repository)

    assert (pauses, nexus.files) == ([70, 120], files)


def test_a_pause_longer_than_the_patience_is_not_begun(nexus, publish, pauses):
    nexus.upload_faults.append(answers(429, {"Retry-After": "3600"}))

    assert "asks to wait 3600 s" in publish(nexus.repository, expect=1).stdout
    assert (pauses, len(nexus.uploads)) == ([], 1)


def test_retry_after_may_be_a_date_or_nonsense():
    assert 3000 < asked_pause(formatdate(time.time() + 3600, usegmt=True)) <= 3600
    assert asked_pause(formatdate(0, usegmt=True)) == asked_pause("soon") == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_prints_what_is_live_and_what_to_run(nexus, wheelgate, files):
    def interrupts(exchange):
        os.kill(os.getpid(), signal.SIGINT)
        stalls(exchange)

    nexus.upload_faults.append(arrives_then(interrupts))

    result = wheelgate("publish", "--repository", nexus.repository, "--allow-not-run", expect=130)

    _, wheel, sdist, *_, advice = result.stdout.splitlines()
    assert [wheel.split()[0], sdist.split()[0]] == list(files)
    assert (wheel.endswith("uploaded"), sdist.endswith("not sent")) == (True, True)
    assert advice.startswith("1 of 2 files")
    assert "run the same command again" in advice


def test_a_failed_read_back_still_tells_what_went(nexus, publish):
    nexus.page_faults += [*FIRST_READ, fails_with(403)]
    unreadable = publish(nexus.repository, expect=2)
    assert (unreadable.statuses, unreadable.report["ok"]) == (["uploaded"] * 2, False)
    assert "Cannot read the index" in unreadable.report["error"]
    assert "run the same command again" in unreadable.report["notes"][-1]

    nexus.page_faults += [fails_with(403)] * 2
    assert publish(nexus.repository, "--read-back", expect=2).statuses == ["unconfirmed"] * 2


def test_what_the_index_took_and_never_lists_is_not_called_uploaded(nexus, publish, pauses):
    nexus.upload_faults += [passes, answers(200)]

    result = publish(nexus.repository, expect=1)

    assert result.statuses == ["uploaded", "unconfirmed"]
    assert result.report["notes"][-1].startswith("1 of 2 files")


def test_a_file_is_unconfirmed_if_the_index_goes_down_with_it(nexus, publish):
    nexus.upload_faults.append(arrives_then(resets))
    nexus.page_faults += [*FIRST_READ, resets]

    result = publish(nexus.repository, "--patience", "0", expect=1)

    assert result.statuses == ["unconfirmed", "not sent"]


def test_a_failed_stage_leaves_nothing_to_upload(nexus, publish, files, monkeypatch):
    def copies(source, destination):
        Path(destination).write_bytes(Path(source).read_bytes())
        if Path(source).suffix == ".gz":
            raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copyfile", copies)

    assert "No space" in publish(nexus.repository, "--stage", "staged", expect=2).stderr
    assert contents(Path("staged")) == {}


def test_a_stage_replaces_what_an_earlier_one_left(nexus, publish, files):
    wheel, sdist = files
    nexus.files[wheel] = files[wheel]
    left = {wheel: files[wheel], sdist: b"of an earlier build", f".{sdist}.1.partial": b""}
    write(Path("staged"), left)

    publish(nexus.repository, "--stage", "staged")

    assert contents(Path("staged")) == {sdist: files[sdist]}
    assert list(contents(Path(".wheelgate/earlier")).values()) == [left[sdist]]


@pytest.mark.parametrize(("folder", "cause"), [("dist", "itself"), ("other", "not empty")])
def test_a_stage_removes_nothing_else(nexus, publish, files, folder, cause):
    before = contents(write(Path(folder), {"notes.txt": b""} if folder == "other" else {}))

    assert cause in publish(nexus.repository, "--stage", folder, expect=2).stderr
    assert contents(Path(folder)) == before
