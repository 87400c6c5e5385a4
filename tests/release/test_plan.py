"""`wheelgate plan`, and what it stops a release from doing."""

import json

import pytest
from faulty_index import LOGIN
from release_kit import HERE

LAST = "tiny-0.9-cp312-cp312-win_amd64.whl"


@pytest.fixture
def tagged(tiny):
    tiny.append("pyproject.toml", f'targets = ["{HERE}"]')
    tiny.commit()
    tiny.git("tag", "tiny-1.0")
    return tiny


def plan(project, *arguments, **options):
    return project.wheelgate("plan", "--builder", "zig", "--json", *arguments, **options)


def test_it_tells_what_a_release_would_do_and_writes_nothing(tagged, index):
    (index.folder / "tiny-0.9.tar.gz").write_bytes(b"")

    report = plan(tagged, *index.options, env=LOGIN).report

    facts = ["project", "version", "tag", "is_tagged", "is_taken", "last_version", "credentials"]
    assert [report[each] for each in facts] == [
        *("tiny", "1.0", "tiny-1.0", True, False, "0.9", "TWINE_PASSWORD")
    ]
    [target] = report["targets"]
    assert (target["target"], target["builder"], target["runner"]) == (HERE, "zig", "native")
    assert target["tests"].startswith("smoke-command: python")
    assert tagged.git("status", "--porcelain", "--ignored") == ""
    assert LOGIN["TWINE_PASSWORD"] not in json.dumps(report)


def test_what_refuses_a_real_release_is_a_note_in_a_rehearsal(tagged, index, tmp_path):
    for name in (LAST, "tiny-1.0.tar.gz"):
        (index.folder / name).write_bytes(b"")
    expected = {"publish-version-taken", "publish-no-login", "platform-dropped"}
    env = {"HOME": str(tmp_path)}

    assert plan(tagged, *index.options, env=env, expect=1).errors == expected

    rehearsal = plan(tagged, "--index-url", f"{index.url}simple/", env=env).report["findings"]
    assert {(each["rule"], each["severity"]) for each in rehearsal} == {
        (each, "note") for each in expected
    }
    assert not index.uploads


def test_a_rehearsal_needs_no_connection_and_a_real_release_does(tagged, index):
    text = tagged.wheelgate("plan").stdout
    assert all(each in text for each in ("tiny 1.0", "cannot be read", HERE, "plan: passed"))

    index.page_faults.append(lambda exchange: exchange.reply(403, {}, b""))
    assert "Cannot read the index" in plan(tagged, *index.options, env=LOGIN, expect=2).stderr


def test_a_tag_without_a_prefix_is_judged_before_dist_is_touched(tagged, index):
    tagged.git("tag", "--delete", "tiny-1.0")
    tagged.git("tag", "1.4.3")
    (tagged / "dist").mkdir()
    (tagged / "dist/tiny-0.9.tar.gz").write_bytes(b"")

    arguments = ["release", "--builder", "zig", "--json", *index.options]
    assert tagged.wheelgate(*arguments, env=LOGIN, expect=1).errors == {"publish-tag"}
    assert list(tagged.digests("dist")) == ["tiny-0.9.tar.gz"]
