"""Send files with twine, one at a time, and read the index back."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import Completed, run
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding
from wheelgate._src.base.tools import tool_python
from wheelgate._src.indexes.client import Held, Listing, read_index
from wheelgate._src.indexes.patience import attempts, is_transient
from wheelgate._src.indexes.repository import Repository
from wheelgate._src.publish import rules
from wheelgate._src.publish.files import File
from wheelgate._src.publish.preflight import judge_names

_STYLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
_STATUS = re.compile(r"HTTPError: (\d{3}) ")
_LOST_CONNECTION = re.compile(
    r"^requests\.exceptions\.(?!SSL)\w*(Connection|Timeout|Chunked|Proxy)", re.M
)
# Lines that are never folded, or a secret split over two would escape the mask.
_UNFOLDED = {"COLUMNS": "100000", "TERM": "xterm"}


@dataclass(frozen=True)
class Transfer:
    """`patience` is how long one fault, or one stale page, may last."""

    repository: Repository
    patience: float
    log: Path

    def held(self, files: Sequence[File], patience: float = 0) -> Listing:
        names = {each.name for each in files}
        return read_index(self.repository, files[0].release[0], names, patience)

    def send(self, file: File) -> list[Finding]:
        """No findings once the index has taken the file."""
        for attempt in attempts(self.patience):
            if file.has_changed:
                return [rules.CHANGED.finding("changed while the release was under way", file.name)]
            progress(f"uploading {file.name}{f', try {attempt + 1}' if attempt else ''}")
            twine = self._twine(file)
            if twine.ok:
                return []
            said = _STYLE.sub("", twine.output)
            status = int(found[1]) if (found := _STATUS.search(said)) else None
            if status == 409 or (status == 400 and "already exist" in said.lower()):
                # An earlier try may have arrived, though its reply did not. The digest tells.
                return list(self.read_back([file]))
            lost = twine.timed_out_after or _LOST_CONNECTION.search(said)
            if not (is_transient(status) if status else lost):
                break
            # Not every index refuses a second copy, and PyPI counts it against the quota.
            if file.name in (held := self._glance([file])):
                return list(judge_names([file], held))
        no_login = status in (401, 403) or "Credential not found" in said
        cause = f"{_cause(twine)}\nFull log: {self.log}"
        return [
            rules.UPLOAD.finding(cause, file.name, fix=rules.NO_LOGIN.fix if no_login else None)
        ]

    def read_back(self, files: Sequence[File]) -> Iterator[Finding]:
        """A page may be stale, so a missing name is asked for again. Other bytes are final."""
        progress(f"reading {self.repository.index_url} back")
        held: dict[str, Held] = {}
        for attempt in attempts(self.patience):
            held |= self.held(files, self.patience)
            missing = [each for each in files if each.name not in held]
            if not missing or any(judge_names(files, held)):
                break
            if attempt >= 3:
                progress(f"waiting for the index to list {len(missing)} more")
        yield from judge_names(files, held)
        for file in missing:
            yield rules.NOT_LISTED.finding(f"not listed at {self.repository.index_url}", file.name)

    def _glance(self, files: Sequence[File]) -> dict[str, Held]:
        try:
            return self.held(files)
        except ToolError:  # the fault that stopped the upload, most likely
            return {}

    def _twine(self, file: File) -> Completed:
        # Never --skip-existing, which compares names alone and hides other bytes.
        command = [*tool_python("twine"), "-m", "twine", "--no-color", "upload", "--verbose"]
        command += ["--non-interactive", "--disable-progress-bar"]
        command += ["--attestations"] if file.attestations else []
        return run(
            [*command, *(each.absolute() for each in [file.path, *file.attestations])],
            credentials={**os.environ, **self.repository.twine_variables, **_UNFOLDED},
            secrets=self.repository.secrets,
            log=self.log,
            check=False,
        )


def _cause(twine: Completed) -> str:
    """twine's verdict, after what the index replied if that is plain text."""
    lines = [line.strip() for line in _STYLE.sub("", twine.tail(4)).splitlines()]
    wanted = (re.sub(r"^(INFO|WARNING|ERROR) +", "", line) for line in lines)
    return "\n".join([f"twine {twine.ending}:", *(line[:300] for line in wanted if line)])
