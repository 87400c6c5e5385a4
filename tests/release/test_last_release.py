"""A real release compares itself with the last one on its index."""

import sys

import pytest
from faulty_index import LOGIN, answers
from release_kit import BUILDER, HERE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux wheels")

QUICK = ["--builder", BUILDER, "--python", sys.executable]
REPLY = '{"reply", answer, METH_NOARGS, NULL}, '


def real(project, index, command, *arguments, **options):
    return project.wheelgate(command, "--json", *index.options, *arguments, env=LOGIN, **options)


def rules(result):
    return {each["rule"] for each in result.report["findings"]}


def test_a_function_removed_from_an_extension_needs_a_major_release(tiny, index):
    tiny.append("pyproject.toml", f'targets = ["{HERE}"]')
    (tiny / "src/tiny/__init__.py").write_text("from tiny._native import *\n")
    tiny.edit("src/native.c", '{"answer"', REPLY + '{"answer"')
    real(tiny, index, "release", *QUICK)

    tiny.edit("src/native.c", REPLY, "")
    tiny.edit("pyproject.toml", '"1.0"', '"1.0.1"')
    patch = real(tiny, index, "release", *QUICK, expect=1)
    [error] = [each for each in patch.report["findings"] if each["severity"] == "error"]
    assert "tiny.reply was removed" in error["message"]
    assert error["fix"].endswith("release this as 2.0.")
    assert real(tiny, index, "publish", expect=1).errors == {"publish-smoke-failed"}
    assert len(index.held) == 2

    tiny.edit("pyproject.toml", '"1.0.1"', '"2.0"')
    real(tiny, index, "release", *QUICK)
    assert len(index.held) == 4

    reading = ["--json", "--index-url", f"{index.url}simple/"]
    diff = tiny.wheelgate("api", "diff", "1.0", "latest", *reading).report
    assert [(each["name"], each["change"]) for each in diff["changes"]] == [
        ("tiny.reply", "removed")
    ]


def test_publish_compares_with_the_last_final_release_below_it(tiny, index):
    def rehearse(**options):
        return real(tiny, index, "publish", "out", "--dry-run", "--allow-not-run", **options)

    def put(*names):
        for name in names:
            (index.folder / name).write_bytes(b"damaged")

    tiny.make_pure()
    tiny.append("src/tiny/__init__.py", "def reply(): ...")
    tiny.build("--into", "old", builder="pure")
    tiny.edit("src/tiny/__init__.py", "def reply(): ...", "")
    tiny.edit("pyproject.toml", '"1.0"', '"1.1rc2"')
    tiny.build("--into", "out", builder="pure")

    put("tiny-2.0-py3-none-any.whl", "tiny-2.0-cp312-cp312-win32.whl")
    assert rules(rehearse()) == {"publish-not-run"}  # nothing is below it
    put("tiny-0.9-py3-none-any.whl")
    assert rules(rehearse()) == {"publish-not-run", "api-not-compared"}
    put("tiny-1.1rc1-py3-none-any.whl")
    [wheel] = tiny.folder.glob("old/*.whl")
    (index.folder / wheel.name).write_bytes(wheel.read_bytes())
    assert rehearse(expect=1).errors == {"api-break"}
    tiny.append("pyproject.toml", 'ignore = ["api-break:tiny.reply"]')
    assert rules(rehearse()) == {"publish-not-run"}


def test_a_project_in_quarantine_lists_no_files_and_takes_none(tiny, index):
    page = b'<meta name="pypi:project-status" content="quarantined">'
    index.page_faults += [answers(200, {"Content-Type": "text/html"}, page)] * 3
    tiny.make_pure()
    tiny.build("--into", "dist", builder="pure")

    assert real(tiny, index, "plan", expect=1).errors == {"project-closed"}
    assert real(tiny, index, "publish", "--allow-not-run", expect=1).errors == {"project-closed"}
    rehearsal = tiny.wheelgate("plan", "--json", "--index-url", f"{index.url}simple/")
    assert "project-closed" in rules(rehearsal)
    assert not index.uploads
