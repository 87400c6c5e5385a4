"""What twine would use: its variables, ~/.pypirc and the keyring."""

import os
import posixpath
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.secrets import mask
from wheelgate._src.base.tools import ask_tool
from wheelgate._src.indexes.access import TOKEN_USER, Access, Login, same_origin

_SCRIPT = Path(__file__).with_name("ask_twine.py")
_SECONDS = 300  # somebody may have to unlock the keyring


@dataclass(frozen=True)
class Section:
    """A repository of ~/.pypirc, or one that was named by its URL."""

    repository: str = field(default="", repr=False)
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_cert: str | None = None
    client_cert: str | None = None

    def access(self, login: Login | None) -> Access:
        return Access(
            login=login,
            ca_bundle=_existing(os.environ.get("TWINE_CERT") or self.ca_cert, "CA bundle"),
            client_certificate=_existing(self.client_cert, "client certificate"),
        )


def ask_twine(question: str, *arguments: object) -> dict[str, Any]:
    """A keyring's plugins and the search for an OIDC token need the whole environment."""
    everything = dict(os.environ)
    asked = [question, arguments]
    return dict(ask_tool("twine", _SCRIPT, asked, credentials=everything, timeout=_SECONDS))


def named_section(name: str) -> tuple[Section, dict[str, str]]:
    """With the indexes of PyPI and TestPyPI, by their upload URLs."""
    reply = ask_twine("settings", name.lower() if name.lower() in ("pypi", "testpypi") else name)
    if "error" in reply:
        raise InputError(
            f"Cannot use the repository. {mask(reply['error'])} Name pypi, testpypi, an upload "
            "URL, or a section of ~/.pypirc that has `repository` and is in `index-servers`."
        )
    known = {reply["pypi"]: PYPI_SIMPLE_ENDPOINT, reply["testpypi"]: reply["testpypi_index"]}
    return Section(**reply["config"]), known


def section_of(index_url: str) -> Section | None:
    """Of those on the index's own host, the one whose URL is most like the index's."""
    pypirc = Path(os.path.expanduser("~/.pypirc"))  # noqa: PTH111 (there may be no home)
    host = urlsplit(index_url).hostname or ""
    if not pypirc.is_file() or host.encode() not in pypirc.read_bytes().lower():
        return None  # without fetching twine
    reply = ask_twine("sections")
    if "error" in reply:
        raise InputError(f"Cannot look for the index's login. {reply['error']}")
    sections = [Section(**each) for each in reply["sections"]]

    def likeness(section: Section) -> int:
        return len(posixpath.commonpath([section.repository, index_url]))

    own = [each for each in sections if same_origin(each.repository, index_url)]
    return max(own, key=likeness, default=None)


def upload_login(section: Section, source: str, *, is_pypi: bool) -> Login | None:
    """In twine's order. An empty variable is what a CI service makes of a missing secret."""
    user = os.environ.get("TWINE_USERNAME") or section.username or (TOKEN_USER if is_pypi else None)
    if password := os.environ.get("TWINE_PASSWORD"):
        return Login(user or TOKEN_USER, password, "TWINE_PASSWORD")
    if section.password:
        return Login(user or TOKEN_USER, section.password, source)
    if not is_pypi and "" in (os.environ.get("TWINE_PASSWORD"), section.password):
        return Login(user or "", "", "no password")  # the user is a token, or the index is open
    return keyring_login([section.repository], user)


def keyring_login(services: Sequence[str], user: str | None) -> Login | None:
    found = ask_twine("keyring", services, user, sysconfig.get_path("scripts"))["login"]
    return Login(found[0], found[1], "the keyring") if found else None


def _existing(name: str | None, what: str) -> str | None:
    path = Path(os.path.expanduser(name)).absolute() if name else None  # noqa: PTH111
    if path and not path.exists():
        raise InputError(f"There is no {what} {path}. Mend TWINE_CERT or ~/.pypirc.")
    return str(path) if path else None
