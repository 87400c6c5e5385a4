"""Where a release goes: twine's repository, and the index that shows what it holds."""

import os
import re
from dataclasses import dataclass, field, replace
from functools import cache, partial
from urllib.parse import urlsplit

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelgate._src.base.progress import progress
from wheelgate._src.indexes.access import TOKEN_USER, Access, Login, same_origin, split_login
from wheelgate._src.indexes.layouts import find_index
from wheelgate._src.indexes.twine_settings import (
    Section,
    keyring_login,
    named_section,
    section_of,
    upload_login,
)

_PYPI_DOMAIN = urlsplit(PYPI_SIMPLE_ENDPOINT).hostname
# Where a CI service shows that it can mint an OIDC token for Trusted Publishing.
_OIDC_VARIABLES = (
    *("ACTIONS_ID_TOKEN_REQUEST_URL", "PYPI_ID_TOKEN", "TESTPYPI_ID_TOKEN"),
    *("BUILDKITE", "CIRCLECI", "GOOGLE_SERVICE_ACCOUNT_NAME"),
)


@dataclass(frozen=True, kw_only=True)
class Repository:
    """The two URLs hold no credentials, so they can be shown."""

    index_url: str
    reading: Access
    upload_url: str = ""  # empty for an index that is only read
    uploading: Access = field(default_factory=Access)
    on_loopback: bool = False
    is_pypi: bool = False  # or TestPyPI, which has the same limits

    @property
    def login_source(self) -> str | None:
        """Where the credentials for an upload are. Nobody has tried them."""
        if self.uploading.login:
            return self.uploading.login.source
        if self.is_pypi and any(map(os.getenv, _OIDC_VARIABLES)):
            return "Trusted Publishing"
        return "~/.pypirc" if self.uploading.client_certificate else None


def find_repository(name: str, index_url: str | None = None) -> Repository:
    """`name` is pypi, testpypi, a section of ~/.pypirc or an upload URL."""
    is_url = "://" in name
    url, in_name = split_login(name) if is_url else (name, None)
    section, known = (Section(url), {}) if is_url and not is_at_pypi(url) else named_section(url)
    upload_url, in_section = split_login(section.repository)
    known_index = known.get(f"{upload_url.rstrip('/')}/")
    if in_url := in_name or in_section:
        user, password = section.username or in_url.user, section.password or in_url.password
        section = replace(section, repository=upload_url, username=user, password=password or None)
    source = "the repository's URL" if is_url else "~/.pypirc"
    uploading = section.access(upload_login(section, source, is_pypi=bool(known_index)) or in_url)

    index_url = index_url or known_index
    if not index_url:
        index_url = find_index(upload_url, uploading)
        progress(f"the index of {upload_url} is {index_url}")
    index_url, index_login = split_login(index_url)
    if index_login or known_index:
        reading = replace(uploading, login=index_login)
    elif same_origin(upload_url, index_url):
        reading = uploading
    else:  # the upload's login must reach no other host
        reading = _access_to(index_url, section, None)
    return Repository(
        index_url=index_url,
        reading=reading,
        upload_url=upload_url,
        uploading=uploading,
        is_pypi=bool(known_index),
    )


def index_to_read(index_url: str | None) -> Repository:
    """One that takes no uploads; by default PyPI."""
    url, login = split_login(index_url or PYPI_SIMPLE_ENDPOINT)
    if is_at_pypi(url):
        return Repository(index_url=url, reading=Access(login=login))
    access = _access_to(url, Section(), _inherited_login(url))
    return Repository(index_url=url, reading=replace(access, login=login or access.login))


def is_at_pypi(url: str) -> bool:
    """TestPyPI and the upload hosts are in its domain, and its older names redirect there."""
    return f".{urlsplit(url).hostname}".endswith(f".{_PYPI_DOMAIN}")


def _access_to(index_url: str, otherwise: Section, inherited: Login | None) -> Access:
    """A login that is known to be the index's goes at once: some answer 404 to strangers."""
    own = section_of(index_url)
    if own and own.password:
        return own.access(Login(own.username or TOKEN_USER, own.password, "~/.pypirc"))
    if own:
        user = own.username or os.environ.get("TWINE_USERNAME")
        return own.access(keyring_login([own.repository], user) or inherited)
    if inherited and same_origin(os.environ.get("TWINE_REPOSITORY_URL", ""), index_url):
        return otherwise.access(inherited)
    return replace(otherwise.access(None), when_asked=cache(partial(_guess, index_url, inherited)))


def _guess(index_url: str, inherited: Login | None) -> Login | None:
    """The keyring knows a repository by its upload URL for twine, and by its index for pip."""
    home = re.sub(r"/\+?simple/?$", "", index_url)
    upload_url = f"{home}/upload" if "/_packaging/" in home else home  # Azure's
    services = [f"{upload_url}/", upload_url, index_url, urlsplit(index_url).netloc]
    return inherited or keyring_login(services, os.environ.get("TWINE_USERNAME"))


def _inherited_login(index_url: str) -> Login | None:
    """That of twine's variables, unless they show that it is for another index."""
    user, password = (os.environ.get(f"TWINE_{each}") for each in ("USERNAME", "PASSWORD"))
    if password is None or not (user or password) or password.startswith("pypi-"):
        return None
    if meant := os.environ.get("TWINE_REPOSITORY_URL") or os.environ.get("TWINE_REPOSITORY"):
        url = meant if "://" in meant else named_section(meant)[0].repository
        if not same_origin(url, index_url):
            return None
    return Login(user or TOKEN_USER, password, "TWINE_PASSWORD")
