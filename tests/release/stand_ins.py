"""Indexes that cannot run here, in memory. Each answers as its documentation or its source says."""

import base64
import hashlib
import json
import re
import time
from dataclasses import dataclass
from email import message_from_bytes

from faulty_index import TOKEN, Exchange, Index, listening


@dataclass(frozen=True)
class Kind:
    upload_path: str
    simple_path: str
    second_copy: tuple[int, str] = (409, "Conflict")
    stored: int = 200


KINDS = {
    "GitLab": Kind(
        "/api/v4/projects/7/packages/pypi",
        "/api/v4/projects/7/packages/pypi/simple/",
        (400, '{"message": "Validation failed: File name has already been taken"}'),
        stored=201,
    ),
    "Nexus": Kind(
        "/repository/ours/",
        "/repository/ours/simple/",
        (400, "<html><head><title>400</title></head><body>ours/x cannot be updated</body></html>"),
    ),
    "Artifactory": Kind(
        "/artifactory/api/pypi/ours",
        "/artifactory/api/pypi/ours/simple/",
        (403, '{"errors": [{"message": "Not enough permissions to delete/overwrite all"}]}'),
    ),
    "Artifactory that hides what is forbidden": Kind(
        "/artifactory/api/pypi/ours",
        "/artifactory/api/pypi/ours/simple/",
        (404, '{"errors": [{"status": 404, "message": "Could not locate artifact"}]}'),
    ),
    "CodeArtifact": Kind("/pypi/ours/", "/pypi/ours/simple/"),
    "Azure": Kind("/org/_packaging/ours/pypi/upload/", "/org/_packaging/ours/pypi/simple/"),
    "Gitea": Kind("/api/packages/us/pypi", "/api/packages/us/pypi/simple/", stored=201),
}
PYPI = Kind("/legacy/", "/simple/", (400, "File already exists"))


class Registry(Index):
    """It has no list of its projects, as CodeArtifact has none."""

    def __init__(self, kind, login=f"__token__:{TOKEN}"):
        super().__init__()
        self.kind, self.login, self.files = kind, login, {}

    @property
    def repository(self):
        return self.url.rstrip("/") + self.kind.upload_path

    @property
    def simple(self):
        return self.url.rstrip("/") + self.kind.simple_path

    def admits(self, method, login):
        return login == self.login

    def answer(self, method, path, login, form):
        if not self.admits(method, login):
            return 401, "Unauthorized"
        if method == "POST" and path == self.kind.upload_path:
            [part] = [each for each in form.get_payload() if each.get_filename()]
            if part.get_filename() in self.files:
                return self.kind.second_copy
            self.files[part.get_filename()] = part.get_payload(decode=True)
            return self.kind.stored, "OK"
        if path == f"{self.kind.simple_path}pebble-math/" and self.files:
            digests = {name: hashlib.sha256(it).hexdigest() for name, it in self.files.items()}
            links = (f'<a href="/files/{it}#sha256={digests[it]}">{it}</a>' for it in digests)
            return 200, "".join(links)
        content = self.files.get(path.removeprefix("/files/"))
        return (404, "Not Found") if content is None else (200, content)


class Warehouse(Registry):
    """PyPI's Trusted Publishing, and the service of GitHub's runner that hands out OIDC tokens."""

    def __init__(self):
        super().__init__(PYPI)
        self.exchanged, self.tokens, self.life = [], [], 900

    def admits(self, method, login):
        return True

    def answer(self, method, path, login, form):
        if path == "/_/oidc/audience":
            return 200, '{"audience": "pypi"}'
        if path == "/runner?audience=pypi":
            return 200, json.dumps({"value": oidc_token(len(self.exchanged))})
        if method == "POST" and login not in [f"__token__:{each}" for each in self.tokens]:
            return 403, f"Invalid or non-existent authentication information: {login}"
        return super().answer(method, path, login, form)

    def mint(self, identity):
        is_reused = identity in self.exchanged
        self.exchanged.append(identity)
        if is_reused:
            error = {"code": "invalid-reuse-token", "description": "invalid token: already used"}
            return 422, json.dumps({"message": "Token request failed", "errors": [error]})
        self.tokens.append(f"minted-secret-{len(self.exchanged)}")
        expires = int(time.time()) + self.life
        return 200, json.dumps({"success": True, "token": self.tokens[-1], "expires": expires})


def oidc_token(number):
    claims = json.dumps({"aud": "pypi", "jti": number}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


class _InMemory(Exchange):
    def do_POST(self):
        if self.path != "/_/oidc/mint-token":
            return super().do_POST()
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, text = self.server.index.mint(asked["token"])
        return self.reply(status, {"Content-Type": "application/json"}, text.encode())

    def forward(self):
        scheme, _, encoded = self.headers.get("Authorization", "").partition(" ")
        login = base64.b64decode(encoded).decode(errors="replace") if scheme == "Basic" else None
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = message_from_bytes(head + (self.body or b""))
        path = re.sub(r"^http://[^/]+", "", self.path)  # as a proxy is asked
        status, body = self.server.index.answer(self.command, path, login, form)
        content = body.encode() if isinstance(body, str) else body
        return status, {"Content-Type": "text/html"}, content


def running(registry, tls=None):
    return listening(registry, _InMemory, tls)
