"""Packages from conda-forge."""

from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.cache import cache_folder
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import heartbeat, progress
from wheelgate._src.base.tools import ask_tool

_SCRIPT = Path(__file__).with_name("ask_rattler.py")
_ERROR_LINES_SHOWN = 4


def install_packages(what: str, specs: Sequence[str], folder: Path, prefix: Path) -> None:
    """Fill `folder` with this machine's packages, which work once it has become `prefix`."""
    progress(f"fetching {what} from conda-forge into {prefix}")
    places = {"folder": folder, "prefix": prefix, "cache": cache_folder() / "conda"}
    question = {"specs": specs, **{name: str(each) for name, each in places.items()}}
    with heartbeat(lambda: f"still fetching {what}"):
        error = ask_tool("py-rattler", _SCRIPT, question)["error"]
    if error:
        cause = "\n".join(error.strip().splitlines()[:_ERROR_LINES_SHOWN])
        raise ToolError(
            f"Cannot fetch {what} from conda-forge:\n{cause}\n"
            "Install it yourself, and put it on PATH."
        )
