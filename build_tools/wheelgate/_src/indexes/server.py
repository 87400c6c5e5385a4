"""pypiserver on loopback, in threads of this process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

HOST = "127.0.0.1"
_NO_LOGIN = ("--authenticate", ".", "--passwords", ".")
_POLL_SECONDS = 0.02


class _Server(ThreadingMixIn, WSGIServer):
    """With a thread for each connection, an idle one holds up no other."""

    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(files: Path, login_options: Sequence[str] = _NO_LOGIN) -> Iterator[int]:
    """Serve a folder, and give the port. It is bound once, so nothing else can take it first."""
    # Slow to import, and only a rehearsal needs it.
    import pypiserver  # type: ignore[import-untyped]

    # By default pypiserver sends unknown names on to PyPI.
    config = pypiserver.Config.from_args(["run", "--disable-fallback", *login_options, str(files)])
    with _Server((HOST, 0), _QuietHandler) as server:
        server.set_app(pypiserver.app_from_config(config))
        threading.Thread(target=server.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
