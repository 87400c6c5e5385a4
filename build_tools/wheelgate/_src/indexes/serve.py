"""Run beside pypiserver, with its arguments: serve on loopback until standard input ends."""

import sys
import threading
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

import pypiserver  # type: ignore[import-untyped]


class _Server(ThreadingMixIn, WSGIServer):
    """With a thread for each connection, an idle one holds up no other."""

    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    host, *arguments = sys.argv[1:]
    with _Server((host, 0), _QuietHandler) as server:
        server.set_app(pypiserver.app_from_config(pypiserver.Config.from_args(arguments)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.server_port, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
