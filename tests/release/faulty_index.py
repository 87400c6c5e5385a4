"""A real pypiserver that wants a login, behind a loopback proxy that plays scripted faults."""

import base64
import hashlib
import http.client
import re
import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from release_kit import digests

from wheelgate._src.indexes.server import serving

TOKEN = "a-secret-that-only-the-index-may-see"
LOGIN = {"TWINE_USERNAME": "__token__", "TWINE_PASSWORD": TOKEN}


class Index:
    """Each request takes the next fault of its list, if any: a function of the exchange."""

    def __init__(self, folder=None, backend_port=None):
        self.folder, self.backend_port = folder, backend_port
        self.url = ""
        self.upload_faults, self.page_faults = [], []
        self.uploads = []  # the file named in each POST
        self.bodies = []
        self.logins = []  # the Authorization of each request

    @property
    def options(self):
        return ["--repository", self.url, "--index-url", f"{self.url}simple/"]

    @property
    def held(self):
        return digests(self.folder)


def passes(exchange):
    exchange.reply(*exchange.forward())


def fails_with(status):
    """The reply echoes the request's login, as careless error pages do."""

    def fault(exchange):
        header = exchange.headers.get("Authorization", "Basic ")
        login = base64.b64decode(header.removeprefix("Basic ")).decode()
        exchange.reply(status, {}, f"{'Sorry. ' * 9}You sent {header}, or {login}".encode())

    return fault


def answers(status, headers=None, body=b""):
    return lambda exchange: exchange.reply(status, headers or {}, body)


def resets(exchange):
    exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    exchange.connection.close()


def arrives_then(fault):
    def both(exchange):
        exchange.forward()
        fault(exchange)

    return both


def stalls(exchange):
    """Until the client hangs up."""
    exchange.rfile.read()


def without_digests(exchange):
    status, headers, body = exchange.forward()
    exchange.reply(status, headers, re.sub(rb"#sha256=\w+", b"", body))


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = None
        self._play(self.server.index.page_faults if "simple/" in self.path else [])

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.index.uploads.append(re.search(rb'filename="(.+?)"', self.body)[1].decode())
        self.server.index.bodies.append(self.body)
        self._play(self.server.index.upload_faults)

    def forward(self):
        backend = http.client.HTTPConnection(
            "127.0.0.1", self.server.index.backend_port, timeout=60
        )
        backend.request(self.command, self.path, self.body, dict(self.headers))
        with backend.getresponse() as reply:
            kept = {name: reply.headers[name] for name in ("Content-Type", "Location")}
            return reply.status, {name: it for name, it in kept.items() if it}, reply.read()

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass

    def _play(self, faults):
        self.server.index.logins.append(self.headers["Authorization"])
        (faults.pop(0) if faults else passes)(self)


@contextmanager
def listening(index, exchange=Exchange, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), exchange) as server:
        server.index = index
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        index.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield index
        finally:
            server.shutdown()


@contextmanager
def faulty_index(folder, *, guarded="update", tls=None):
    files, passwords = folder / "files", folder / "passwords"
    files.mkdir(parents=True)
    hashed = base64.b64encode(hashlib.sha1(TOKEN.encode()).digest()).decode()
    passwords.write_text(f"__token__:{{SHA}}{hashed}\n")
    with (
        serving(files, ["-a", guarded, "-P", str(passwords)]) as backend_port,
        listening(Index(files, backend_port), tls=tls) as index,
    ):
        yield index
