"""Waiting for a fault to pass, or for a stale page to catch up."""

import time

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30


class Patience:
    """Pauses that double, until so many seconds from now."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._pause = _FIRST_PAUSE

    def waits(self, asked: float = 0) -> bool:
        """False at once if the time is up, or would be during the pause that a server `asked`."""
        remaining = self._deadline - time.monotonic()
        if remaining <= asked:
            return False
        time.sleep(max(asked, min(self._pause, remaining)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return True


def may_pass(status: int | None, cause: str) -> bool:
    """With no reply there is no status. Of TLS errors, only a broken connection may pass."""
    if status is None:
        return "SSLError" not in cause or "EOF" in cause
    return status >= 500 or status in (408, 429)


def asked_pause(retry_after: str | None) -> float:
    try:
        return Retry().parse_retry_after(retry_after or "0")
    except InvalidHeader:
        return 0
