"""Requests to an index, with its login, certificates and proxy, outwaiting what may pass."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import requests
from requests.adapters import HTTPAdapter

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.secrets import mask
from wheelgate._src.indexes.access import REFUSALS, Access, same_origin
from wheelgate._src.indexes.patience import Patience, asked_pause, may_pass

REPLY_SECONDS = 30
_Answer = TypeVar("_Answer")


class NoAnswer(ToolError):
    """Its text is the cause alone, masked."""

    def __init__(self, cause: str, status: int | None = None, *, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.status, self.may_pass = status, may_pass

    @property
    def advice(self) -> str:
        if self.status in REFUSALS:
            return (
                "Put a login that may read it into TWINE_USERNAME and TWINE_PASSWORD, ~/.pypirc, "
                "the keyring or the index's URL."
            )
        if "SSLError" in str(self) and not self.may_pass:
            return "Name its CA in TWINE_CERT, or `ca_cert` and `client_cert` in ~/.pypirc."
        return "Check --index-url and the connection, then run the same command again."


class Session(requests.Session):
    """The login goes to the origin of `home` alone."""

    def __init__(self, home: str, access: Access) -> None:
        super().__init__()
        self._home, self._access = home, access
        self.secrets: list[str] = []
        self.trust_env = not access.is_direct
        self.cert = access.client_certificate
        self.headers["Cache-Control"] = "max-age=0"
        if access.ca_bundle:
            self.mount("https://", _AlsoTrusting(access.ca_bundle))

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        for header in self._headers() if same_origin(url, self._home) else [None]:
            options["auth"] = partial(_authorized, header) if header else None
            reply = super().request(method, url, *args, **options)
            if reply.status_code not in REFUSALS:
                break
            reply.close()
        return reply

    def _headers(self) -> Iterator[str | None]:
        login = self._access.login
        if not (login and login.headers):
            yield None
            login = self._access.when_asked() if self._access.when_asked else None
        if login:
            self.secrets += login.secrets
            yield from login.headers


def patiently(
    ask: Callable[[Session], _Answer],
    home: str,
    access: Access,
    seconds: float,
    if_asked: float = 0,
) -> _Answer:
    """Raises NoAnswer for a fault that is final, or that lasts so long.

    A server that names a time with Retry-After may take `if_asked` seconds.
    """
    patience, when_asked = Patience(seconds), Patience(max(seconds, if_asked))
    while True:
        with Session(home, access) as session:
            try:
                return ask(session)
            except requests.RequestException as error:
                reply = error.response if isinstance(error, requests.HTTPError) else None
                is_malformed = isinstance(error, ValueError)
                cause = mask(f"{type(error).__name__}: {error}", session.secrets)
        status = None if reply is None else reply.status_code
        pause = 0 if reply is None else asked_pause(reply.headers.get("Retry-After"))
        is_passing = may_pass(status, cause) and not is_malformed
        if not (is_passing and (when_asked if pause else patience).waits(pause)):
            cause = cause.partition("\n")[0] + f"; it asks to wait {pause:.0f} s" * bool(pause)
            raise NoAnswer(cause, status, may_pass=is_passing)


class _AlsoTrusting(HTTPAdapter):
    """A private CA, then the usual ones: such an index may keep its files in a public cloud."""

    def __init__(self, ca_bundle: str) -> None:
        super().__init__()
        self._ca_bundle = ca_bundle

    def send(self, *args: Any, **options: Any) -> requests.Response:
        private: dict[str, Any] = options | {"verify": self._ca_bundle}
        try:
            return super().send(*args, **private)
        except requests.exceptions.SSLError:
            with suppress(requests.exceptions.SSLError):
                return super().send(*args, **options)
            raise


def _authorized(header: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.headers["Authorization"] = header
    return request
