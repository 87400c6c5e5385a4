"""One try at uploading one file, and what the index said to it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgate._src.base.secrets import mask
from wheelgate._src.base.tools import ask_tool
from wheelgate._src.base.transcript import record
from wheelgate._src.indexes.patience import may_pass
from wheelgate._src.indexes.repository import Repository
from wheelgate._src.publish.files import File

_SCRIPT = Path(__file__).with_name("post_file.py")
_START_SECONDS = 60
_SLOWEST_BYTES_A_SECOND = 2000
_SHOWN = 400  # characters
# How PyPI and Google, GitLab, Nexus and Artifactory refuse a second copy. Others answer 409.
_SECOND_COPY = re.compile(
    "already exist|already been taken|allow updating|cannot be updated|overwrite", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """With no `status` there was none, and `reason` tells why."""

    reason: str
    status: int | None = None
    text: str = ""
    retry_after: str | None = None
    location: str | None = None
    is_unsendable: bool = False

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def may_pass(self) -> bool:
        return not self.is_unsendable and may_pass(self.status, self.reason)

    @property
    def is_stall(self) -> bool:
        return self.status is None and "timed out" in self.reason

    @property
    def tells_of_a_copy(self) -> bool:
        """Only a hint that the index's page is worth waiting for: these words change."""
        is_refusal = self.status in (400, 403)
        return self.status == 409 or (is_refusal and bool(_SECOND_COPY.search(self.summary(None))))

    def summary(self, length: int | None = _SHOWN) -> str:
        if self.status is None:
            return self.reason
        page = re.sub(r"(?is)<(head|script|style)\b.*?</\1>|<[^<>]*>", " ", self.text)
        words = f"It redirects to {self.location}" if self.location else " ".join(page.split())
        return f"HTTP {self.status} {self.reason}\n{words[:length]}".strip()


def post(
    repository: Repository,
    file: File,
    header: str | None,
    secrets: Sequence[str],
    silence: float,
    log: Path,
) -> Reply:
    """It gives up after `silence` seconds in which no byte moves. The reply is masked."""
    access = repository.uploading
    question = {
        "url": repository.upload_url,
        "file": str(file.path.absolute()),
        "attestations": [str(each.absolute()) for each in file.attestations],
        "ca_bundle": access.ca_bundle,
        "client_certificate": access.client_certificate,
        "is_direct": access.is_direct,
        "silence": silence,
    }
    record(log, f"POST {repository.upload_url} {file.name}")
    answer = ask_tool(
        "twine",
        _SCRIPT,
        question,
        # In a variable, since other users can read a command line.
        credentials={**os.environ, "WHEELGATE_AUTHORIZATION": header},
        timeout=_START_SECONDS + 2 * silence + file.size / _SLOWEST_BYTES_A_SECOND,
    )
    reply = Reply(**answer)
    reply = replace(
        reply,
        reason=mask(reply.reason, secrets),
        text=mask(reply.text, secrets)[:100_000],
        location=reply.location and mask(reply.location, secrets),
    )
    record(log, f"{reply.summary(None)}\n\n")
    return reply
