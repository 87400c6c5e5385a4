"""Send files one at a time, and read the index back. Only the index tells what has arrived."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding
from wheelgate._src.indexes.access import REFUSALS
from wheelgate._src.indexes.client import Held, Listing, read_index
from wheelgate._src.indexes.patience import Patience, asked_pause
from wheelgate._src.indexes.repository import Repository
from wheelgate._src.publish import rules
from wheelgate._src.publish.files import File
from wheelgate._src.publish.preflight import judge_names
from wheelgate._src.publish.reply import Reply, post
from wheelgate._src.publish.trusted import NoToken, TrustedPublisher

_SHORTEST_SILENCE = 10  # seconds; a sound index takes a few to store a file
_NEW_JOB = (
    "PyPI's token lasts 15 minutes, and this CI service gave no other. Run the job again: it "
    "sends only what is missing."
)


class Transfer:
    """`patience` is how long one fault, or one stale page, may last."""

    def __init__(self, repository: Repository, patience: float, log: Path) -> None:
        self.repository, self.patience, self.log = repository, patience, log
        self._silence = max(patience / 2, _SHORTEST_SILENCE)  # so that a stall gets a second try
        login = repository.uploading.login
        is_trusted = repository.is_pypi and not login
        self._trusted = TrustedPublisher(repository, patience) if is_trusted else None
        self._headers: Sequence[str | None] = (login.headers if login else []) or [None]

    def held(self, files: Sequence[File], patience: float) -> Listing:
        project, names = files[0].release[0], {each.name for each in files}
        return read_index(self.repository, project, names, patience, if_asked=self.patience)

    def glance(self, files: Sequence[File], seconds: float = _SHORTEST_SILENCE) -> Listing | None:
        """None if the index cannot be read just now."""
        names = {each.name for each in files}
        try:
            return read_index(self.repository, files[0].release[0], names, 0, seconds)
        except ToolError:
            return None

    def send(self, file: File) -> tuple[str, list[Finding]]:
        """What became of the file, with no findings once the index has taken it."""
        if not (self._trusted or self.repository.login_source):
            return "not sent", [_failure(file, "there is no login", rules.NO_LOGIN.fix)]
        patience, may_have_arrived = None, False
        while True:
            if file.has_changed:
                changed = "changed while the release was under way"
                return "not sent", [rules.CHANGED.finding(changed, file.name)]
            progress(f"uploading {file.name}{' again' if patience else ''}")
            try:
                reply = self._post(file)
            except NoToken as error:
                return "not sent", [_failure(file, str(error), rules.NO_LOGIN.fix)]
            if reply.ok:
                return "uploaded", []

            patience = patience or Patience(self.patience - self._silence * reply.is_stall)
            pause = asked_pause(reply.retry_after)
            asks = f"; it asks to wait {pause:.0f} s" if pause else ""
            progress(reply.summary().partition("\n")[0] + asks)
            tries_again = reply.may_pass and patience.waits(pause)
            # Not every index refuses a second copy, and each that does has words of its own.
            may_be_a_copy = may_have_arrived and not reply.may_pass and reply.status != 401
            is_expected = may_be_a_copy or reply.tells_of_a_copy
            held = self._look_for(file, patience if is_expected else Patience(0))
            if held and file.name in held:
                faults = list(judge_names([file], held))
                return "differs" if faults else "uploaded", faults
            may_have_arrived |= reply.may_pass and reply.status != 429
            if not tries_again:
                is_unknown = reply.tells_of_a_copy or (held is None and may_have_arrived)
                cause = f"{reply.summary()}{asks}\nFull log: {self.log}"
                failure = _failure(file, cause, self._advice(reply, pause))
                return "unconfirmed" if is_unknown else "not sent", [failure]

    def read_back(self, files: Sequence[File]) -> Iterator[Finding]:
        """A page may be stale, so a missing name is asked for again. Other bytes are final."""
        progress(f"reading {self.repository.index_url} back")
        held: dict[str, Held] = {}
        patience = Patience(self.patience)
        while True:
            held |= self.held(files, self.patience)
            missing = [each for each in files if each.name not in held]
            if not missing or any(judge_names(files, held)) or not patience.waits():
                break
            progress(f"waiting for the index to list {len(missing)} more")
        yield from judge_names(files, held)
        for file in missing:
            yield rules.NOT_LISTED.finding(f"not listed at {self.repository.index_url}", file.name)

    def _look_for(self, file: File, patience: Patience) -> Listing | None:
        while file.name not in ((held := self.glance([file])) or {}) and patience.waits():
            progress(f"waiting for the index to list {file.name}")
        return held

    def _post(self, file: File) -> Reply:
        """Of several refusals, the first tells most."""
        refusals = []
        for header in self._trusted.headers() if self._trusted else self._headers:
            holder = self._trusted or self.repository.uploading.login
            secrets = holder.secrets if holder else []
            reply = post(self.repository, file, header, secrets, self._silence, self.log)
            if reply.ok:
                self._headers = [header]
            if reply.status not in REFUSALS or reply.tells_of_a_copy:
                return reply
            refusals.append(reply)
        return refusals[0]

    def _advice(self, reply: Reply, pause: float) -> str | None:
        if reply.tells_of_a_copy:
            return f"The index has this name, but does not list it. {rules.NOT_LISTED.fix}"
        if reply.status in REFUSALS:
            return _NEW_JOB if self._trusted and self._trusted.is_old else rules.NO_LOGIN.fix
        if reply.location:
            return "Name the repository by that address, if you trust it."
        if pause:
            return f"Wait that long, or allow it with --patience. {rules.UPLOAD.fix}"
        return None


def _failure(file: File, cause: str, fix: str | None) -> Finding:
    return rules.UPLOAD.finding(cause, file.name, fix=fix)
