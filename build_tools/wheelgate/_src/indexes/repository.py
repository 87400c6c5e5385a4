"""Where a release goes: twine's repository, and the index that shows what it holds."""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from pypi_simple import PYPI_SIMPLE_ENDPOINT
from twine.exceptions import TwineException
from twine.repository import TEST_WAREHOUSE
from twine.utils import (
    DEFAULT_CONFIG_FILE,
    DEFAULT_REPOSITORY,
    TEST_REPOSITORY,
    get_repository_from_config,
)

from wheelgate._src.base.errors import InputError

_KNOWN_INDEXES = {
    DEFAULT_REPOSITORY: PYPI_SIMPLE_ENDPOINT,
    TEST_REPOSITORY: f"{TEST_WAREHOUSE}simple/",
}


@dataclass(frozen=True, kw_only=True)
class Repository:
    """The two URLs hold no credentials, so they can be shown."""

    upload_url: str
    index_url: str
    twine_variables: Mapping[str, str | None] = field(repr=False)
    index_login: tuple[str, str] | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    ca_bundle: str | None = None
    client_certificate: str | None = None
    on_loopback: bool = False

    @property
    def is_pypi(self) -> bool:
        """Whether it is PyPI or TestPyPI, which have the same limits."""
        return _known_index(self.upload_url) is not None


def find_repository(name: str, index_url: str | None = None) -> Repository:
    """`name` is pypi, testpypi, a section of ~/.pypirc or an upload URL. Contacts nobody."""
    is_url = "://" in name
    if name.lower() in ("pypi", "testpypi"):
        name = name.lower()
    try:
        config = get_repository_from_config(DEFAULT_CONFIG_FILE, name, name if is_url else None)
    except (TwineException, KeyError) as error:
        cause = str(error).partition("\n")[0] if isinstance(error, TwineException) else "No URL."
        raise InputError(
            f"Cannot use the repository. {cause} Name pypi, testpypi, an upload URL, or a "
            f"section of {DEFAULT_CONFIG_FILE} that has `repository` and is in `index-servers`."
        ) from error
    upload_url, in_upload_url = _split_login(config["repository"] or "")
    index_url = index_url or _known_index(upload_url)
    if not index_url:
        raise InputError(
            f"Pass --index-url, the address from which pip installs what goes to {upload_url}. "
            "Without it nothing can be compared or read back."
        )
    index_url, index_login = _split_login(index_url)

    user, password = (
        os.environ.get(f"TWINE_{key.upper()}") or config.get(key) or ""
        for key in ("username", "password")
    )
    login = (user or "__token__", password) if password else in_upload_url
    # A private index wants the same login for reading, but it must reach no other host.
    if not index_login and not _known_index(upload_url) and same_origin(upload_url, index_url):
        index_login = login
    logins = [each for each in (login, index_login) if each]
    return Repository(
        upload_url=upload_url,
        index_url=index_url,
        # In variables, since other users can read a command line. Inherited ones must not win.
        twine_variables={
            "TWINE_REPOSITORY": None if is_url else name,
            "TWINE_REPOSITORY_URL": name if is_url else None,
        },
        index_login=index_login,
        secrets=tuple(secret for each in logins for secret in _secret_forms(each)),
        ca_bundle=os.environ.get("TWINE_CERT") or config.get("ca_cert"),
        client_certificate=config.get("client_cert"),
    )


def _known_index(upload_url: str) -> str | None:
    return _KNOWN_INDEXES.get(f"{upload_url.rstrip('/')}/")


def _split_login(url: str) -> tuple[str, tuple[str, str] | None]:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:  # not shown, as a login in a malformed URL cannot be masked
        raise InputError("The repository and its index each need a whole http or https URL.")
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return bare, login


def same_origin(first: str, second: str) -> bool:
    return urlsplit(first)[:2] == urlsplit(second)[:2]


def _secret_forms(login: tuple[str, str]) -> list[str]:
    """A server's error page may echo the header that carries the login."""
    return [login[1], base64.b64encode(":".join(login).encode()).decode()]
