"""pypiserver on loopback, for as long as a block lasts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wheelgate._src.base.process import in_background
from wheelgate._src.base.tools import tool_python

HOST = "127.0.0.1"
_NO_LOGIN = ("--authenticate", ".", "--passwords", ".")
_SCRIPT = Path(__file__).with_name("serve.py")


@contextmanager
def serving(files: Path, login_options: Sequence[str] = _NO_LOGIN) -> Iterator[int]:
    """Serve a folder, and give the port. It is bound once, so nothing else can take it first."""
    # By default pypiserver sends unknown names on to PyPI.
    arguments = [HOST, "run", "--disable-fallback", *login_options, str(files)]
    with in_background([*tool_python("pypiserver"), str(_SCRIPT), *arguments]) as port:
        yield int(port)
