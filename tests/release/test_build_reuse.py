"""A wheel is reused only when all that went into it is unchanged."""

import os
import shutil
import sys

import pytest

from wheelgate import load_settings
from wheelgate._src.base.cache import cache_folder
from wheelgate._src.build.stage import build_project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only zig's wheels are reused")


def status(project, **variables):
    return project.build(builder="zig", env=variables).statuses[0]


def rewrite(file, text):
    """The same size and time: only the content tells."""
    file.write_text(text)
    os.utime(file, (1, 1))


def test_reuse_follows_the_sources_and_every_variable(tiny):
    macros = 'define_macros=[("ANSWER", os.environ.get("DEBUG", "42"))], py_limited_api=abi3'
    tiny.edit("setup.py", "py_limited_api=abi3", macros)
    assert status(tiny, DEBUG="1") == "built"
    debug = tiny.digests("wheelhouse")

    assert status(tiny) == "built"
    plain = tiny.digests("wheelhouse")
    assert plain != debug

    os.utime(tiny / "src/native.c", (1, 1))
    assert status(tiny, OLDPWD="/elsewhere") == "reused"
    assert tiny.digests("wheelhouse") == plain

    rewrite(tiny / "src/native.c", (tiny / "src/native.c").read_text().replace("42", "43"))
    assert status(tiny) == "built"


@pytest.mark.parametrize(
    ("name", "line"),
    [("src/native.c", '#include "{}"'), ("setup.py", "open({!r}).read()")],
    ids=["compiler", "backend"],
)
def test_reuse_follows_what_the_build_reads_outside_the_sdist(tiny, tmp_path, name, line):
    outside = tmp_path / "outside.h"
    rewrite(outside, "// 1\n")
    tiny.append(name, line.format(str(outside)))
    assert [status(tiny), status(tiny)] == ["built", "reused"]

    rewrite(outside, "// 2\n")
    assert status(tiny) == "built"


def test_a_build_that_asks_another_program_is_never_reused(tiny):
    tiny.append("setup.py", 'import subprocess\nsubprocess.run(["date"])')
    assert [status(tiny), status(tiny)] == ["built", "built"]


def test_the_host_builder_never_reuses(tiny):
    if not shutil.which("cc"):
        pytest.skip("needs the machine's own compiler")
    assert [tiny.build(builder="host").statuses[0] for _ in range(2)] == ["built", "built"]


def test_a_real_release_never_reuses(tiny):
    def built(real):
        report = build_project(load_settings(tiny.folder), tiny / "dist", real=real, builder="zig")
        return report.files[0].status

    tiny.append("src/native.c", "// a source that no other test has built")
    assert [built(False), built(False), built(True)] == ["built", "reused", "built"]


def test_a_damaged_cache_entry_is_built_again(tiny):
    status(tiny)
    first = tiny.digests("wheelhouse")
    for cached in cache_folder().glob("wheels/*/*.whl"):
        cached.write_bytes(cached.read_bytes()[:-9])

    assert status(tiny) == "built"
    assert tiny.digests("wheelhouse") == first
