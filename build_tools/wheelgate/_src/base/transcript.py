"""A child's output, passed to its log as it comes, so that a hung or killed run leaves one."""

from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.progress import echo
from wheelgate._src.base.secrets import mask


class Transcript:
    """Follows a file that a child writes. Only whole lines pass, as half a secret has no mask."""

    def __init__(self, file: Path, log: Path | None, secrets: Sequence[str]) -> None:
        self.file, self._log, self._secrets = file, log, secrets
        self._passed = 0
        self._parts: list[str] = []
        file.touch()

    def catch_up(self, *, to_the_end: bool = False) -> None:
        with self.file.open("rb") as stream:
            stream.seek(self._passed)
            new = stream.read()
        whole = new if to_the_end else new[: new.rfind(b"\n") + 1]
        self._passed += len(whole)
        text = mask(whole.decode(errors="replace").replace("\r\n", "\n"), self._secrets)
        self._parts.append(text)
        record(self._log, text)

    @property
    def text(self) -> str:
        return "".join(self._parts)


def record(log: Path | None, text: str) -> None:
    """Append masked text to a log. A child without one only answers a question, and is silent."""
    if log and text:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8", errors="backslashreplace") as stream:
            stream.write(text if text.endswith("\n") else f"{text}\n")
        echo(text)
