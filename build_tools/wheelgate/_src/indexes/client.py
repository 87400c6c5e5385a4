"""What an index holds of a project, read through the simple repository API."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import requests
from packaging.version import InvalidVersion, Version
from pypi_simple import (
    PYPI_SIMPLE_ENDPOINT,
    DistributionPackage,
    NoSuchProjectError,
    ProjectStatus,
    PyPISimple,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.secrets import mask
from wheelgate._src.indexes.patience import attempts, is_transient
from wheelgate._src.indexes.repository import Repository, same_origin

_REPLY_SECONDS = 30


@dataclass(frozen=True)
class Held:
    """A file on the index. What the index does not tell is None."""

    sha256: str | None
    version: Version | None
    size: int | None
    uploaded: datetime | None
    is_yanked: bool = False
    url: str = field(default="", repr=False)


class Listing(dict[str, Held]):
    """A project's files by name. One in quarantine lists none."""

    is_closed = False  # the project is archived or in quarantine, and takes no upload


def read_index(
    repository: Repository,
    project: str,
    ours: Collection[str],
    patience: float,
    reply_seconds: float = _REPLY_SECONDS,
) -> Listing:
    """The files among `ours` always have a digest."""
    for _ in attempts(patience):
        try:
            return _read(repository, project, ours, reply_seconds)
        except requests.RequestException as error:
            failure: Exception = error
            if not _may_pass(error):
                break
        except (UnsupportedContentTypeError, UnsupportedRepoVersionError, ValueError) as error:
            failure = error
            break
    cause = mask(str(failure).partition("\n")[0], repository.secrets)
    raise ToolError(
        f"Cannot read the index at {repository.index_url}: {cause}\n"
        "Check --index-url and the credentials, then run the same command again."
    ) from failure


def download(repository: Repository, file: Held, path: Path, patience: float) -> None:
    """Raises InputError if the file is not to be had, and ToolError if a later try may get it."""
    for _ in attempts(patience):
        try:
            with path.open("wb") as stream:
                stream.writelines(_chunks(repository, file.url))
        except requests.RequestException as error:
            cause = mask(str(error).partition("\n")[0], repository.secrets)
            if not _may_pass(error):
                raise InputError(f"Cannot download {path.name}: {cause}") from error
            continue
        if file.sha256 and file.sha256 != file_digest(path):
            raise InputError(f"The download of {path.name} lacks the hash that the index gives.")
        return
    raise ToolError(f"Cannot download {path.name}: {cause}\nRun the same command again.")


class _Session(requests.Session):
    def __init__(self, repository: Repository) -> None:
        super().__init__()
        self.trust_env = not repository.on_loopback  # no proxy stands before loopback
        self.verify = repository.ca_bundle or True
        self.cert = repository.client_certificate
        self.headers["Cache-Control"] = "max-age=0"
        self._is_pypi = repository.index_url == PYPI_SIMPLE_ENDPOINT

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        target: str | None = super().get_redirect_target(resp)
        if target and target.startswith(PYPI_SIMPLE_ENDPOINT) and not self._is_pypi:
            # A private index's way to say "not here". PyPI's files are not the ones it holds.
            raise NoSuchProjectError("", resp.url)
        return target


def _read(
    repository: Repository, project: str, ours: Collection[str], reply_seconds: float
) -> Listing:
    with _Session(repository) as session:
        client = PyPISimple(repository.index_url, repository.index_login, session)
        try:
            page = client.get_project_page(project, timeout=reply_seconds)
        except NoSuchProjectError:
            return Listing()
        held = Listing()
        held.is_closed = page.status in (ProjectStatus.ARCHIVED, ProjectStatus.QUARANTINED)
        for each in page.packages:
            digest = each.digests.get("sha256", "").lower() or None
            if not digest and each.filename in ours:
                digest = _download_digest(repository, each.url)
            held[each.filename] = Held(
                digest, _version(each), each.size, each.upload_time, each.is_yanked, each.url
            )
        return held


def _download_digest(repository: Repository, url: str) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(repository, url):
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(repository: Repository, url: str) -> Iterator[bytes]:
    login = repository.index_login if same_origin(url, repository.index_url) else None
    with (
        _Session(repository) as session,
        session.get(url, auth=login, stream=True, timeout=_REPLY_SECONDS) as reply,
    ):
        reply.raise_for_status()
        yield from reply.iter_content(2**20)


def _version(package: DistributionPackage) -> Version | None:
    try:
        return Version(package.version or "")
    except InvalidVersion:
        return None


def _may_pass(error: requests.RequestException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return is_transient(error.response.status_code)
    return not isinstance(error, requests.exceptions.SSLError | ValueError)
