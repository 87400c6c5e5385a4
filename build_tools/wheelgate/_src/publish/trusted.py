"""Trusted Publishing: PyPI gives a short-lived upload token for a CI job's OIDC token, once."""

import os
import time
from collections.abc import Iterator
from functools import partial
from urllib.parse import urljoin

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress
from wheelgate._src.base.secrets import mask
from wheelgate._src.indexes.access import TOKEN_USER, Login
from wheelgate._src.indexes.repository import Repository
from wheelgate._src.indexes.session import REPLY_SECONDS, Session, patiently
from wheelgate._src.indexes.twine_settings import ask_twine

_LIFE_SECONDS = 900
_MARGIN_SECONDS = 300


class NoToken(ToolError):
    """The job has no OIDC token, or PyPI gave nothing for it."""


class TrustedPublisher:
    def __init__(self, repository: Repository, patience: float) -> None:
        self._repository, self._patience = repository, patience
        self._login: Login | None = None
        self._due = 0.0
        self._spent = ""
        self.secrets: list[str] = []

    @property
    def is_old(self) -> bool:
        return self._login is not None and time.monotonic() >= self._due

    def headers(self) -> Iterator[str]:
        """The second is for a token that ran out while a file was on its way."""
        first = self._current()
        yield from first.headers
        if (second := self._current()) is not first:
            yield from second.headers

    def _current(self) -> Login:
        if self._login and not self.is_old:
            return self._login
        url, access = self._repository.upload_url, self._repository.uploading
        patience = 0 if self._login else self._patience  # the next file brings another try
        try:
            return patiently(partial(self._exchange, url), url, access, patience)
        except ToolError as error:
            cause = mask(str(error), self.secrets)
            if self._login is None:
                raise NoToken(f"no login, and no Trusted Publishing: {cause}") from None
            progress(f"going on with the old upload token: {cause}")
            return self._login

    def _exchange(self, url: str, session: Session) -> Login:
        reply = session.get(urljoin(url, "/_/oidc/audience"), timeout=REPLY_SECONDS)
        reply.raise_for_status()
        identity = _oidc_token(reply.json()["audience"])
        if self._login and identity == self._spent:  # GitLab gives a job only one
            return self._login
        self.secrets.append(identity)
        progress("exchanging the job's OIDC token for an upload token")
        reply = session.post(
            urljoin(url, "/_/oidc/mint-token"),
            json={"token": identity},
            allow_redirects=False,
            timeout=REPLY_SECONDS,
        )
        if reply.status_code == 422:
            reasons = (f"{each['code']}: {each['description']}" for each in reply.json()["errors"])
            raise NoToken("; ".join(reasons))
        reply.raise_for_status()
        minted = reply.json()
        self._spent = identity
        self._login = Login(TOKEN_USER, minted["token"], "Trusted Publishing")
        self.secrets += self._login.secrets
        life = minted["expires"] - time.time() if minted.get("expires") else _LIFE_SECONDS
        self._due = time.monotonic() + min(life, _LIFE_SECONDS) - _MARGIN_SECONDS
        return self._login


def _oidc_token(audience: str) -> str:
    # twine's search would first ask the cloud that a GitLab runner stands in for its identity.
    if os.environ.get("GITLAB_CI"):
        variable = f"{audience.upper()}_ID_TOKEN"
        if token := os.environ.get(variable):
            return token
        raise NoToken(f"the job needs `id_tokens: {{{variable}: {{aud: {audience}}}}}`")
    reply = ask_twine("oidc_token", audience)
    if not reply.get("token"):
        raise NoToken(reply.get("error", "this is no CI job with an OIDC token"))
    return str(reply["token"])
