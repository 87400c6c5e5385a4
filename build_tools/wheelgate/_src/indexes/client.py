"""What an index holds of a project, read through the simple repository API."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import requests
from packaging.version import InvalidVersion, Version
from pypi_simple import (
    DistributionPackage,
    NoSuchProjectError,
    ProjectStatus,
    PyPISimple,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.indexes.access import same_origin
from wheelgate._src.indexes.repository import Repository, is_at_pypi
from wheelgate._src.indexes.session import REPLY_SECONDS, NoAnswer, Session, patiently

_DEVPIS_MIRROR = "/root/pypi/+"
_PYPIS_STORAGE = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/")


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
    reply_seconds: float = REPLY_SECONDS,
    if_asked: float = 0,
) -> Listing:
    """The files among `ours` always have a digest."""
    url, read = repository.index_url, partial(_read, repository, project, ours, reply_seconds)
    try:
        return patiently(read, url, repository.reading, patience, if_asked)
    except NoAnswer as error:
        raise ToolError(f"Cannot read the index at {url}: {error}\n{error.advice}") from error


def download(repository: Repository, file: Held, path: Path, patience: float) -> None:
    """Raises InputError if the file is not to be had, and ToolError if a later try may get it."""

    def fetch(session: Session) -> None:
        with path.open("wb") as stream:
            stream.writelines(_chunks(session, file.url))

    try:
        patiently(fetch, repository.index_url, repository.reading, patience)
    except NoAnswer as error:
        kind = ToolError if error.may_pass else InputError
        raise kind(f"Cannot download {path.name}: {error}\n{error.advice}") from error
    if file.sha256 and file.sha256 != file_digest(path):
        raise InputError(f"The download of {path.name} lacks the hash that the index gives.")


def _read(
    repository: Repository,
    project: str,
    ours: Collection[str],
    reply_seconds: float,
    session: Session,
) -> Listing:
    is_private = not (repository.is_pypi or is_at_pypi(repository.index_url))
    session.hooks["response"] = [_stop_before_pypi] if is_private else []
    try:
        client = PyPISimple(repository.index_url, session=session)
        page = client.get_project_page(project, timeout=reply_seconds)
    except NoSuchProjectError:
        return Listing()
    except requests.RequestException:
        raise
    except (UnsupportedContentTypeError, UnsupportedRepoVersionError, ValueError) as error:
        raise NoAnswer(f"it is no simple index: {error}".partition("\n")[0]) from error
    session.hooks["response"] = []

    held = Listing()
    held.is_closed = page.status in (ProjectStatus.ARCHIVED, ProjectStatus.QUARANTINED)
    for each in page.packages:
        if is_private and repository.upload_url and _is_from_pypi(each.url, repository.index_url):
            continue  # a namesake's, which the index shows until it has the project itself
        digest = each.digests.get("sha256", "").lower() or None
        if not digest and each.filename in ours:
            digest = _download_digest(session, each.url)
        held[each.filename] = Held(
            digest, _version(each), each.size, each.upload_time, each.is_yanked, each.url
        )
    return held


def _stop_before_pypi(reply: requests.Response, **_: object) -> None:
    """A redirect there is a private index's way to say "not here"."""
    if reply.is_redirect and is_at_pypi(urljoin(reply.url, reply.headers["Location"])):
        reply.close()
        raise NoSuchProjectError("", reply.url)


def _is_from_pypi(url: str, index_url: str) -> bool:
    is_in_its_storage = _PYPIS_STORAGE.match(urlsplit(url).path) and not same_origin(url, index_url)
    return bool(is_in_its_storage) or is_at_pypi(url) or _DEVPIS_MIRROR in url


def _download_digest(session: Session, url: str) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(session, url):
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(session: Session, url: str) -> Iterator[bytes]:
    with session.get(url, stream=True, timeout=REPLY_SECONDS) as reply:
        reply.raise_for_status()
        yield from reply.iter_content(2**20)


def _version(package: DistributionPackage) -> Version | None:
    try:
        return Version(package.version or "")
    except InvalidVersion:
        return None
