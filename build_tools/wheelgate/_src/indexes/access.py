"""What it takes to be let into an index: a login, and certificates."""

import base64
import html
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from wheelgate._src.base.errors import InputError

TOKEN_USER = "__token__"
REFUSALS = (401, 403)
_SHORTEST_TOKEN = 12
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Login:
    user: str = field(repr=False)
    password: str = field(repr=False)
    source: str  # where it was found

    @property
    def headers(self) -> list[str]:
        """Values of Authorization, to try in turn. twine sends Latin-1; many servers read UTF-8."""
        if not (self.user or self.password):  # for an index that is open to all
            return []
        pair, spellings = f"{self.user}:{self.password}", []
        for encoding in ("latin-1", "utf-8"):
            with suppress(UnicodeEncodeError):
                spellings.append(pair.encode(encoding, "surrogateescape"))
        return [f"Basic {base64.b64encode(each).decode()}" for each in dict.fromkeys(spellings)]

    @property
    def secrets(self) -> list[str]:
        """Each form in which an error page may echo it. Some indexes take a token as the user."""
        is_token = len(self.user) >= _SHORTEST_TOKEN or not self.password
        texts = [self.password, self.user] if is_token else [self.password]
        forms = [header.removeprefix("Basic ") for header in self.headers]
        for text in texts:
            quoted = quote(text, safe="", errors="surrogateescape")
            forms += [text, quoted, html.escape(text), json.dumps(text)[1:-1]]
        return forms


@dataclass(frozen=True, kw_only=True)
class Access:
    """`when_asked` looks for a login, once a server has refused to go without."""

    login: Login | None = None
    when_asked: Callable[[], Login | None] | None = None
    ca_bundle: str | None = None
    client_certificate: str | None = None
    is_direct: bool = False  # no proxy stands before a rehearsal's index


def split_login(url: str) -> tuple[str, Login | None]:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in _PORTS and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:  # not shown, as a login in a malformed URL cannot be masked
        raise InputError("The repository and its index each need a whole http or https URL.")
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if not parts.username:
        return bare, None
    return bare, Login(unquote(parts.username), unquote(parts.password or ""), "the URL")


def same_origin(first: str, second: str) -> bool:
    def origin(url: str) -> tuple[str, str | None, int | None]:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)

    try:
        return origin(first) == origin(second)
    except ValueError:
        return False
