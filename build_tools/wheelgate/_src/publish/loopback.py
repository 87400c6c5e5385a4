"""The rehearsal's index: pypiserver on loopback, for as long as the run lasts."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from wheelgate._src.base.process import run
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding
from wheelgate._src.base.tools import tool_python
from wheelgate._src.indexes.access import Access, Login
from wheelgate._src.indexes.repository import Repository
from wheelgate._src.indexes.server import HOST, serving
from wheelgate._src.publish import rules
from wheelgate._src.publish.files import File

_NO_PROXY = {"NO_PROXY": HOST, "no_proxy": HOST}


@contextmanager
def loopback_index() -> Iterator[Repository]:
    with tempfile.TemporaryDirectory() as files, serving(Path(files)) as port:
        url = f"http://{HOST}:{port}/"
        access = Access(login=Login("", "", "none is needed"), is_direct=True)
        yield Repository(
            index_url=f"{url}simple/",
            reading=access,
            upload_url=url,
            uploading=access,
            on_loopback=True,
        )


def installable(files: Sequence[File]) -> File | None:
    """The wheel whose tags suit the running Python best."""
    wheels = {
        tag: each for each in files if each.is_wheel for tag in parse_wheel_filename(each.name)[3]
    }
    return next((wheels[tag] for tag in sys_tags() if tag in wheels), None)


def install_from(repository: Repository, wheel: File, log: Path) -> Iterator[Finding]:
    """Install as a user would, by name and with pip, from this index and no other."""
    project, version = wheel.release
    progress(f"installing {project} {version} from {repository.index_url} with pip")
    command = [
        *tool_python("pip"),
        "-m",
        "pip",
        "--isolated",
        "install",
        "--no-deps",
        "--no-compile",
    ]
    command += ["--no-cache-dir", "--disable-pip-version-check", "--only-binary=:all:"]
    command += ["--ignore-requires-python"]  # smoke has run it under a Python that fits
    with tempfile.TemporaryDirectory() as target:
        pip = run(
            [
                *command,
                "--index-url",
                repository.index_url,
                "--target",
                target,
                f"{project}=={version}",
            ],
            env={"PIP_CONFIG_FILE": os.devnull, **_NO_PROXY},
            log=log,
            check=False,
        )
    if not pip.ok:
        yield rules.INSTALL.finding(
            f"pip {pip.ending}:\n{pip.tail(4)}\nFull log: {log}", wheel.name
        )
