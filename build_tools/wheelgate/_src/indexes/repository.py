"""Where a release goes: twine's repository, and the index that shows what it holds."""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.secrets import mask
from wheelgate._src.base.tools import ask_tool

_SCRIPT = Path(__file__).with_name("ask_twine.py")
# Where a CI service shows that it can mint an OIDC token for Trusted Publishing.
_OIDC_VARIABLES = (
    *("ACTIONS_ID_TOKEN_REQUEST_URL", "PYPI_ID_TOKEN", "TESTPYPI_ID_TOKEN"),
    *("BUILDKITE", "CIRCLECI", "GOOGLE_SERVICE_ACCOUNT_NAME"),
)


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
    is_pypi: bool = False  # or TestPyPI, which has the same limits


def find_repository(name: str, index_url: str | None = None) -> Repository:
    """`name` is pypi, testpypi, a section of ~/.pypirc or an upload URL. Contacts nobody."""
    is_url, name = "://" in name, _spelt(name)
    reply = _ask_twine(name, ask_keyring=False)
    if "error" in reply:
        raise InputError(
            f"Cannot use the repository. {mask(reply['error'])} Name pypi, testpypi, an upload "
            "URL, or a section of ~/.pypirc that has `repository` and is in `index-servers`."
        )
    config = reply["config"]
    upload_url, in_upload_url = _split_login(config["repository"] or "")
    known = {reply["pypi"]: PYPI_SIMPLE_ENDPOINT, reply["testpypi"]: reply["testpypi_index"]}
    known_index = known.get(f"{upload_url.rstrip('/')}/")
    index_url = index_url or known_index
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
    if not index_login and not known_index and same_origin(upload_url, index_url):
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
        is_pypi=bool(known_index),
    )


def index_to_read(index_url: str | None) -> Repository:
    """One that takes no uploads; by default PyPI."""
    url, login = _split_login(index_url or PYPI_SIMPLE_ENDPOINT)
    secrets = tuple(_secret_forms(login)) if login else ()
    return Repository(
        upload_url="", index_url=url, twine_variables={}, index_login=login, secrets=secrets
    )


def login_source(name: str) -> str | None:
    """Where twine would find credentials for a repository. It does not try them."""
    if os.environ.get("TWINE_PASSWORD"):
        return "TWINE_PASSWORD"
    reply = _ask_twine(_spelt(name), ask_keyring=True)
    config = reply.get("config", {})
    if config.get("password") or config.get("client_cert"):
        return "the repository's URL" if "://" in name else "~/.pypirc"
    if reply.get("in_keyring"):
        return "the keyring"
    is_pypi = config and config["repository"].startswith((reply["pypi"], reply["testpypi"]))
    return "Trusted Publishing" if is_pypi and any(map(os.getenv, _OIDC_VARIABLES)) else None


def _spelt(name: str) -> str:
    return name.lower() if name.lower() in ("pypi", "testpypi") else name


def _ask_twine(name: str, *, ask_keyring: bool) -> dict[str, Any]:
    question = {"name": name, "ask_keyring": ask_keyring, "user": os.environ.get("TWINE_USERNAME")}
    return dict(ask_tool("twine", _SCRIPT, question))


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
